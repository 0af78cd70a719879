"""Blocks and decorators that switch how autograd works, for the current thread."""

import functools
import warnings
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from cygrad._core.dispatch.modes import (
    swap_grad_layout_policy,
    swap_grad_mode,
    swap_inference_mode,
    swap_multithreading,
)

__all__ = [
    "enable_grad",
    "enforce_grad_layout_policy",
    "inference_mode",
    "is_view_replay_enabled",
    "no_grad",
    "set_grad_enabled",
    "set_multithreading_enabled",
]

_F = TypeVar("_F", bound=Callable[..., Any])
_CO_GENERATOR = 0x20  # As in `inspect`, which is slow to import.


def _makes_generator(func: Any) -> bool:
    while isinstance(func, functools.partial):
        func = func.func
    return bool(getattr(getattr(func, "__code__", None), "co_flags", 0) & _CO_GENERATOR)


def _require_bool(owner: str, mode: object) -> None:
    if mode is not True and mode is not False:
        raise TypeError(f"{owner}: mode must be a bool, not {type(mode).__name__}")


class _Mode:
    """A context manager that can also decorate a function, a generator or a class."""

    # What to restore, as a linked list, so that a block may be entered inside itself.
    _outer: Any = None

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        enabled, self._outer = self._outer
        swap_grad_mode(enabled)

    def clone(self) -> Self:
        """A block with the same settings, not yet entered."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _outer=None)
        return twin

    def __call__(self, func: _F) -> _F:
        if not callable(func):
            raise TypeError(f"{type(self).__name__} cannot decorate a {type(func).__name__}")
        if isinstance(func, type):
            warnings.warn(
                f"{type(self).__name__} on a class covers only its construction, and turns it "
                "into a function: decorate the methods instead",
                FutureWarning,
                stacklevel=2,
            )

        # Each call gets a block of its own, since calls may come from several threads.
        def call(*args: Any, **kwargs: Any) -> Any:
            with self.clone():
                return func(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _Resumer(func(*args, **kwargs), self.clone()))

        wrapper = generate if _makes_generator(func) else call
        copied = () if isinstance(func, type) else functools.WRAPPER_UPDATES
        return cast(_F, functools.update_wrapper(wrapper, func, updated=copied))


class _Resumer(Generator[Any, Any, Any]):
    """A generator that is in `mode` while it runs, and leaves its caller's mode alone."""

    def __init__(self, generator: Generator[Any, Any, Any], mode: _Mode) -> None:
        self._generator = generator
        self._mode = mode

    def send(self, value: Any) -> Any:
        with self._mode:
            return self._generator.send(value)

    def throw(self, *error: Any) -> Any:
        with self._mode:
            return self._generator.throw(*error)


class _ModeWithoutOptions(_Mode):
    """It also decorates without being called first."""

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, orig_func: _F) -> _F: ...  # type: ignore[misc]
    def __new__(cls, orig_func: Callable[..., Any] | None = None) -> Any:
        return object.__new__(cls) if orig_func is None else cls()(orig_func)


class no_grad(_ModeWithoutOptions):
    """Record no history. Factories still honour `requires_grad=True`.

    Use it as `with no_grad():`, `@no_grad()` or `@no_grad`.
    """

    def __enter__(self) -> None:
        self._outer = swap_grad_mode(False), self._outer


class enable_grad(_ModeWithoutOptions):
    """Record history again inside `no_grad`.

    Use it as `with enable_grad():`, `@enable_grad()` or `@enable_grad`.
    """

    def __enter__(self) -> None:
        self._outer = swap_grad_mode(True), self._outer


class _Switch(_Mode):
    """A setting that a plain call changes for good, and a block or a decorator for a while."""

    _swap: Callable[[bool], bool]

    def __init__(self, mode: bool) -> None:
        _require_bool(type(self).__name__, mode)
        self.mode = mode
        self._before_call: bool | None = self._swap(mode)

    def _undo_call(self) -> None:
        if self._before_call is not None:
            self._swap(self._before_call)
            self._before_call = None

    def __enter__(self) -> None:
        self._undo_call()
        self._outer = self._swap(self.mode), self._outer

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        before, self._outer = self._outer
        self._swap(before)

    def __call__(self, func: _F) -> _F:
        self._undo_call()
        return super().__call__(func)

    def clone(self) -> Self:
        """A block with the same settings, not yet entered."""
        twin = super().clone()
        twin._before_call = None
        return twin

    def __repr__(self) -> str:
        return f"cygrad.autograd.grad_mode.{type(self).__name__}(mode={self.mode})"


class set_grad_enabled(_Switch):
    """Switch recording on or off: for good as a plain call, or for a block or a function."""

    _swap = staticmethod(swap_grad_mode)


class set_multithreading_enabled(_Switch):
    """Allow or forbid `backward` to share its nodes among threads.

    `is_multithreading_enabled` reports the setting. Either is met, since backward always runs on
    the calling thread. Only calls of it nested 48 deep move to a new stack, while the caller waits.
    """

    _swap = staticmethod(swap_multithreading)


class enforce_grad_layout_policy(_Switch):
    """With False, a new `.grad` may keep the strides that it arrives with, which saves a copy."""

    _swap = staticmethod(swap_grad_layout_policy)

    def __init__(self, enable: bool = True) -> None:
        super().__init__(enable)


def is_view_replay_enabled() -> bool:
    """False: after a write, a view's history is always rebuilt from its strides."""
    return False


def _refuse_view_replay(enabled: bool) -> bool:
    if enabled:
        raise NotImplementedError("views are rebuilt from their strides, and cannot be replayed")
    return False


class _force_original_view_tracking(_Switch):
    """PyTorch's switch for view replay, which can only be off."""

    _swap = staticmethod(_refuse_view_replay)


class inference_mode(_Mode):
    """Record no history, and make tensors that can never be saved for backward.

    `inference_mode(False)` leaves the mode and turns recording on. Use it as
    `with inference_mode():`, `@inference_mode()` or `@inference_mode`.
    """

    def __new__(cls, mode: bool | Callable[..., Any] = True) -> Any:
        return cls()(mode) if callable(mode) else object.__new__(cls)

    def __init__(self, mode: bool | Callable[..., Any] = True) -> None:
        _require_bool("inference_mode", mode)
        self.mode = bool(mode)

    def __enter__(self) -> None:
        self._outer = swap_inference_mode(self.mode), swap_grad_mode(not self.mode), self._outer

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        inference, enabled, self._outer = self._outer
        swap_inference_mode(inference)
        swap_grad_mode(enabled)
