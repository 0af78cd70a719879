"""`__torch_function__`: classes and modes that take over calls of cygrad's functions."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import GetSetDescriptorType
from typing import Any, Self

import cygrad
from cygrad._core.dispatch import overriding, torch_function
from cygrad._core.dispatch.binding import Function
from cygrad._core.dispatch.torch_function import state as _state
from cygrad._core.tensor.tensor import Tensor

__all__ = [
    "BaseTorchFunctionMode", "TorchFunctionMode", "get_default_nowrap_functions",
    "get_overridable_functions", "handle_torch_function", "has_torch_function",
    "has_torch_function_unary", "has_torch_function_variadic", "is_tensor_like",
    "is_tensor_method_or_property", "resolve_name", "wrap_torch_function",
]  # fmt: skip
__dir__ = __all__.copy

_NAMESPACES = ("", ".nn.functional", ".nn.init", ".linalg", ".fft", ".special", ".autograd")


class TorchFunctionMode:
    """Inside `with`, its `__torch_function__` gets every call of this thread, factories too.

    The mode is off while that method runs, so it can simply call the function.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")

    def __enter__(self) -> Self:
        _push_mode(self)
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        _pop_mode()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return func(*args, **(kwargs or {}))


def _push_mode(mode: Any) -> None:
    overriding.count_modes(1)
    _state.modes += (mode,)


def _pop_mode() -> Any:
    if not _state.modes:
        raise RuntimeError("no TorchFunctionMode is open on this thread")
    *others, mode = _state.modes
    _state.modes = tuple(others)
    overriding.count_modes(-1)
    return mode


def _get_current_function_mode_stack() -> list[Any]:
    return list(_state.modes)


def _get_current_function_mode() -> Any:
    return _state.modes[-1] if _state.modes else None


@contextmanager
def _switched(**settings: bool) -> Iterator[None]:
    before = {name: getattr(_state, name) for name in settings}
    vars(_state).update(settings)
    try:
        yield
    finally:
        vars(_state).update(before)


def has_torch_function(values: Iterable[object]) -> bool:
    """Whether a mode is open, or the class of any of the values takes calls."""
    return _state.enabled and bool(_state.modes or torch_function.takers_among(values))


def has_torch_function_unary(value: object) -> bool:
    """`has_torch_function` of one value."""
    return has_torch_function((value,))


def has_torch_function_variadic(*values: object) -> bool:
    """`has_torch_function` of the arguments."""
    return has_torch_function(values)


def is_tensor_like(inp: object) -> bool:
    """Whether this is a tensor, or stands in for one through `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer a call to the innermost mode, then to subclasses, and then from left to right."""
    takers = torch_function.takers_among(relevant_args)
    return torch_function.dispatch(public_api, takers, args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[..., Any]:
    """A decorator that offers a function's calls to the arguments that `dispatcher` picks."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def offered(*args: Any, **kwargs: Any) -> Any:
            relevant = tuple(dispatcher(*args, **kwargs))
            if has_torch_function(relevant):
                return handle_torch_function(offered, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return offered

    return decorate


def get_default_nowrap_functions() -> set[Any]:
    """The functions whose results `Tensor.__torch_function__` leaves in their own class."""
    return set(torch_function._KEEP_THEIR_CLASS)


@functools.cache
def _listing() -> dict[Any, dict[Any, str]]:
    """For each namespace, its functions with their names."""
    overriding.begin_use()
    found: dict[Any, dict[Any, str]] = {}
    for path in _NAMESPACES:
        module = importlib.import_module(f"cygrad{path}")
        values = {name: getattr(module, name) for name in dir(module)}
        found[module] = {
            value: f"torch{path}.{name}"
            for name, value in values.items()
            if isinstance(value, Function | overriding.Overridable)
        }
    members = found[Tensor] = {}
    for name in [*vars(Tensor)]:
        member = getattr(Tensor, name)
        if isinstance(member, property | GetSetDescriptorType):
            members[member.__get__] = f"torch.Tensor.{name}.__get__"
        elif callable(member) and not isinstance(member, type):
            members.setdefault(member, f"torch.Tensor.{name}")
    return found


def get_overridable_functions() -> dict[Any, list[Any]]:
    """The functions that `__torch_function__` can take, by their module or class."""
    top = sys.modules["torch"] if cygrad._core.registry.printed_name == "torch" else cygrad
    return {top if owner is cygrad else owner: list(each) for owner, each in _listing().items()}


def resolve_name(f: Any) -> str | None:
    """PyTorch's dotted name for a function that `__torch_function__` was given."""
    return next((names[f] for names in _listing().values() if f in names), None)


def is_tensor_method_or_property(func: Any) -> bool:
    """Whether this is a member of `Tensor`, and so has a tensor as its first argument."""
    return func in _listing()[Tensor]
