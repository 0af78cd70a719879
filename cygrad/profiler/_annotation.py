"""Blocks of the user's own in a profile."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, Self, TypeVar

from cygrad.profiler._recorder import Span, annotate

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class record_function:
    """Show a block, or each call of a decorated function, as an event called `name`.

    `args` is text for the event in the trace. With no profiler recording, this does nothing.
    """

    def __init__(self, name: str, args: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, but got {type(name).__name__}")
        if not isinstance(args, str | None):
            raise TypeError(f"args must be a str or None, but got {type(args).__name__}")
        self.name = str.__str__(name)
        self.args = args
        # By thread, because a model may hold one block that several threads enter.
        self._open: dict[int, list[Span | None]] = {}

    def __enter__(self) -> Self:
        self._open.setdefault(threading.get_ident(), []).append(annotate(self.name, self.args))
        return self

    def __exit__(self, *exc_info: object) -> None:
        thread = threading.get_ident()
        if thread not in self._open:  # A generator may be resumed by another thread.
            thread = next(iter(self._open), thread)
        spans = self._open.pop(thread, [None])
        span = spans.pop()
        if spans:
            self._open[thread] = spans
        if span is not None:
            span.close()

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        """Decorate `function`."""

        @functools.wraps(function)
        def recorded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            with self:
                return function(*args, **kwargs)

        return recorded
