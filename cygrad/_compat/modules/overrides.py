"""`__torch_function__`, for functions of your own. cygrad's operators do not call it."""

from collections.abc import Callable, Iterable
from typing import Any

from cygrad._core.tensor.tensor import Tensor

__all__ = [
    "handle_torch_function", "has_torch_function", "has_torch_function_unary",
    "has_torch_function_variadic", "is_tensor_like",
]  # fmt: skip
__dir__ = __all__.copy


def has_torch_function_unary(value: object) -> bool:
    """Whether the value's class defines `__torch_function__`."""
    return hasattr(type(value), "__torch_function__")


def has_torch_function(values: Iterable[object]) -> bool:
    """Whether the class of any of the values defines `__torch_function__`."""
    return any(map(has_torch_function_unary, values))


def has_torch_function_variadic(*values: object) -> bool:
    """`has_torch_function` of the arguments."""
    return has_torch_function(values)


def is_tensor_like(inp: object) -> bool:
    """Whether this is a tensor, or stands in for one through `__torch_function__`."""
    return isinstance(inp, Tensor) or has_torch_function_unary(inp)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer a call to each `__torch_function__`: subclasses first, and then from left to right."""
    takers: list[Any] = []
    for value in filter(has_torch_function_unary, relevant_args):
        if type(value) not in map(type, takers):
            bases = (i for i, earlier in enumerate(takers) if isinstance(value, type(earlier)))
            takers.insert(next(bases, len(takers)), value)
    types = tuple(map(type, takers))
    for taker in takers:
        result = taker.__torch_function__(public_api, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(f"no implementation found for {public_api.__name__} on {list(types)}")
