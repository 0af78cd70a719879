"""The switch for gradients whose zeros survive an infinite or NaN derivative."""

import threading
from contextlib import ContextDecorator

from cygrad._core.autograd.strong_zeros import swap_strong_zeros


class _Outer(threading.local):
    settings: tuple[bool, ...] = ()


class strong_zeros(ContextDecorator):
    """A block or decorator, inside which this thread's backward passes take `0 * inf` to be 0.

    A zero gradient stays zero through an infinite or NaN derivative, so the branch that `where`
    discards adds no NaN. That also hides a true one: `x.sqrt() ** 2` at 0 gets 0, and not 1.
    """

    def __init__(self, mode: bool = True) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"mode must be a bool, not {type(mode).__name__}")
        self.mode, self._outer = mode, _Outer()

    def __enter__(self) -> None:
        self._outer.settings += (swap_strong_zeros(self.mode),)

    def __exit__(self, *exc_info: object) -> None:
        swap_strong_zeros(self._outer.settings[-1])
        self._outer.settings = self._outer.settings[:-1]
