"""State that belongs to one backward pass."""

import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from cygrad._core.autograd import engine

_T = TypeVar("_T")


class TaskLocal(Generic[_T]):
    """One value for each running backward pass, made on demand.

    Only the pass's final callback holds the value, so it dies with the pass, even one that raises.
    """

    def __init__(self, make: Callable[[], _T], finish: Callable[[_T], object] = id) -> None:
        self._make = make
        self._finish = finish
        self._values: weakref.WeakValueDictionary[int, _T] = weakref.WeakValueDictionary()

    def get(self) -> _T:
        """The running pass's value, or a new one when no pass is running."""
        task = engine.current_task_id()
        value = self._values.get(task)
        if value is None:
            made = value = self._make()
            if task != -1:
                self._values[task] = made
                engine.queue_callback(lambda: self._finish(made))
        return value
