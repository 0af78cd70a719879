"""The protocol of `__torch_function__`: who is offered a call, and in which order.

`overriding` comes here only when a mode is open or an argument's class overrides the method.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import GetSetDescriptorType
from typing import Any, NoReturn

from cygrad._core.dispatch import overriding
from cygrad._core.dispatch.binding import Function
from cygrad._core.tensor.tensor import Tensor, install

# The calls that these make are parts of one operator, which has had its offer.
_INSIDE = ("cygrad._core.", "cygrad._ops.", "cygrad._generated.", "cygrad.serialization.")
_CALLS_BACK = (
    "cygrad._core.dispatch.callbacks",
    "cygrad._core.transforms.mapping",
    "cygrad._core.autograd.hooks",
)
# The methods under which PyTorch offers Python's operators.
_SPELLINGS = {
    "__abs__": "abs", "__pos__": "positive", "__ne__": "ne", "__lt__": "lt", "__le__": "le",
    "__gt__": "gt", "__ge__": "ge", "__iadd__": "add_", "__isub__": "sub_", "__imul__": "mul_",
    "__itruediv__": "div_", "__ifloordiv__": "floor_divide_", "__imod__": "remainder_",
    "__rand__": "bitwise_and", "__ror__": "bitwise_or", "__rxor__": "bitwise_xor",
}  # fmt: skip
_SPECIAL = (
    "__bool__", "__int__", "__float__", "__complex__", "__index__", "__len__", "__contains__",
    "__reversed__", "__repr__", "__format__", "__array__", "__pos__", "__rlshift__", "__rrshift__",
)  # fmt: skip
_KEEP_THEIR_CLASS = frozenset({Tensor.grad.__get__, Tensor._base.__get__})  # type: ignore[union-attr]


class _State(threading.local):
    modes: tuple[Any, ...] = ()
    observers: tuple[Any, ...] = ()  # Each is told of all calls, those inside operators too.
    classes_enabled = True
    enabled = True


state = _State()


def is_overriding(value: object) -> bool:
    """Whether calls on this value are offered to it. A mere subclass of `Tensor` counts."""
    kind = type(value)
    return overriding.overrides(kind) or (
        kind is not Tensor and isinstance(value, Tensor) and kind._results_take_class  # type: ignore[attr-defined]
    )


def takers_among(values: Iterable[Any]) -> list[Any]:
    """One value of each overriding class: subclasses first, and then from left to right."""
    takers: list[Any] = []
    for value in filter(is_overriding, values) if state.classes_enabled else ():
        if type(value) not in map(type, takers):
            bases = (i for i, earlier in enumerate(takers) if isinstance(value, type(earlier)))
            takers.insert(next(bases, len(takers)), value)
    return takers


def _flattened(args: Iterable[Any]) -> Iterator[Any]:
    for each in args:
        yield each
        if isinstance(each, tuple):
            yield from tuple.__iter__(each)
        elif isinstance(each, list):
            yield from list.__iter__(each)


def offer(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], untaken: object) -> Any:
    """What a mode or a class makes of a call, or `untaken`."""
    for observe in state.observers:
        observe(function, args, kwargs)
    caller = str(sys._getframe(1).f_globals.get("__name__")) if sys._getframe().f_back else ""
    is_wrapper = type(function) is overriding.Overridable
    takers = takers_among(() if is_wrapper and function.converts else _flattened(
        (*args, *kwargs.values())
    ))  # fmt: skip
    if caller.startswith(_INSIDE) and caller not in _CALLS_BACK:
        # An object that is no tensor has got this far unseen, and would only be refused.
        is_taken = not all(isinstance(each, Tensor) for each in takers)
    else:
        is_taken = bool(state.modes) or any(overriding.overrides(type(each)) for each in takers)
    if not (is_taken and state.enabled):
        if is_wrapper and function.differentiates:
            return function.__wrapped__(*args, **kwargs)  # This frame marks formulas as inside.
        return untaken
    if name := _SPELLINGS.get(function.__name__):
        function = getattr(Tensor, name)
    elif is_wrapper and function.__module__ == "cygrad.nn.init":  # Modes read kwargs["tensor"].
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        args, kwargs = (), bound.arguments
    return dispatch(function, takers, args, kwargs)


def dispatch(function: Any, takers: list[Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    types = tuple(map(type, takers))
    modes = state.modes
    if modes:
        state.modes = modes[:-1]
        try:
            result = _ask(modes[-1], function, types, args, kwargs)
        finally:
            state.modes = modes
        if result is not NotImplemented:
            return result
    for taker in takers:
        result = _ask(taker, function, types, args, kwargs)
        if result is not NotImplemented:
            return result
    asked = [*map(type, modes[-1:]), *types]
    raise NoImplementation(
        f"no implementation found for '{getattr(function, '__name__', function)}' on types that "
        f"implement __torch_function__: {asked}"
    )


class NoImplementation(TypeError):
    """Every `__torch_function__` has declined a call."""


def _ask(taker: Any, function: Any, types: tuple[type, ...], args: Any, kwargs: Any) -> Any:
    return taker.__torch_function__(function, types, args, kwargs)


def call_as(
    cls: type | None, func: Callable[..., Any], types: Iterable[type], args: Any, kwargs: Any
) -> Any:
    """`Tensor.__torch_function__`. With no class, the results stay as they are."""
    if cls is not None and not all(issubclass(cls, each) for each in types):
        return NotImplemented
    before, state.classes_enabled = state.classes_enabled, False
    try:
        result = func(*args, **(kwargs or {}))
        return result if cls is None or func in _KEEP_THEIR_CLASS else converted(result, cls)
    finally:
        state.classes_enabled = before


def converted(result: Any, cls: type) -> Any:
    """`result`, with its tensors as instances of a class."""
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else result.as_subclass(cls)
    if isinstance(result, tuple | list) and any(
        isinstance(x, Tensor | tuple | list) for x in result
    ):
        items = [converted(each, cls) for each in result]
        return tuple.__new__(type(result), items) if isinstance(result, tuple) else items
    return result


def wrap_members() -> None:
    """Put the test before the members of `Tensor` that are not operators, which have their own."""
    for name, member in list(vars(Tensor).items()):
        if (name.startswith("_") and name not in _SPECIAL) or name == "as_subclass":
            continue
        if isinstance(member, property | GetSetDescriptorType):
            install(name, overriding.OverridableAttribute(member))
        elif callable(member) and not isinstance(member, Function | type | staticmethod):
            install(name, overriding.Overridable(member, "cygrad", f"Tensor.{name}"))
    rows = Tensor.__iter__

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        found = offer_rows(self) if state.modes or overriding.overrides(type(self)) else None
        return rows(self) if found is None else iter(found)

    install("__iter__", __iter__)


def offer_rows(tensor: Tensor) -> Any:
    takers = takers_among((tensor,))
    if tensor.ndim and state.enabled and (takers or state.modes):
        return dispatch(Tensor.unbind, takers, (tensor, 0), {})
    return None


class _Refusal:
    """Stands where each new instance's class is asked a question."""

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise NotImplementedError(
            f"{owner.__name__} needs __torch_dispatch__, which cygrad lacks; it has "
            "__torch_function__"
        )


def prepare_subclass(cls: type[Tensor]) -> None:
    if cls.__torch_dispatch__ is not Tensor.__torch_dispatch__:  # type: ignore[attr-defined]
        cls._results_take_class = _Refusal()  # type: ignore[assignment]
        return
    # The dispatcher does by itself what the inherited method would.
    method = next(
        vars(c)["__torch_function__"] for c in cls.__mro__ if "__torch_function__" in vars(c)
    )
    cls._results_take_class = method is overriding.default
    if overriding.overrides(cls):
        overriding.begin_use()
