"""The tensors that a module registers when they are assigned to it."""

import copy
from typing import Any, Self

import cygrad
from cygrad import Tensor
from cygrad._core.dispatch.overriding import disabled, overrides
from cygrad.nn._frozen import watch_gradient

__all__ = [
    "Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter",
    "UninitializedTensorMixin", "is_lazy",
]  # fmt: skip


class _MarkedAsParameter(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(cls, instance) or (
            cls is Parameter and isinstance(instance, Tensor) and "_is_param" in vars(instance)
        )


class Parameter(Tensor, metaclass=_MarkedAsParameter):
    """A leaf that a module trains. It shares the memory of `data`; its results are tensors."""

    __torch_function__ = disabled

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        data = cygrad.empty(0) if data is None else data
        if not isinstance(data, Tensor):
            raise TypeError(f"a Parameter is made from a Tensor, not from {type(data).__name__}")
        if cls is Parameter and overrides(type(data)):  # Its class has to go on taking calls.
            made: Any = data.detach().requires_grad_(requires_grad)
            if made.__class__ != data.__class__:
                raise RuntimeError(
                    f"a Parameter needs {type(data).__name__}.detach() to keep its class, but it "
                    f"gave a {type(made).__name__}"
                )
            vars(made)["_is_param"] = True
            return made  # type: ignore[return-value]
        return Tensor._make_subclass(cls, data, requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        made = Tensor._make_subclass(type(self), self.detach().clone(), self.requires_grad)
        memo[id(self)] = made  # An attribute may lead back here.
        if vars(self):
            Parameter.__setstate__(made, copy.deepcopy(vars(self), memo))
        return made

    def __copy__(self) -> Self:
        made = Tensor._make_subclass(type(self), self, self.requires_grad)
        Parameter.__setstate__(made, vars(self))
        return made

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        watch_gradient(self)


class _MarkedAsBuffer(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and getattr(instance, "_is_buffer", False)


class Buffer(metaclass=_MarkedAsBuffer):
    """`data` as a tensor that a module registers as a buffer when it is assigned."""

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        data = cygrad.empty(0) if data is None else data
        buffer = data.detach().requires_grad_(data.requires_grad)
        vars(buffer).update(_is_buffer=True, persistent=persistent)
        return buffer


class UninitializedTensorMixin:
    """A placeholder, whose shape a lazy module learns from its first input."""

    _becomes: type

    def materialize(self: Any, shape: Any, device: Any = None, dtype: Any = None) -> None:
        """Become an ordinary tensor of this shape, with unset values."""
        self.data = cygrad.empty(shape, device=device or self.device, dtype=dtype or self.dtype)
        self.__class__ = self._becomes

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        """Raises, since there are no elements yet."""
        raise ValueError("Attempted to use an uninitialized tensor; call its module once first")

    # Counting or initialising the elements would otherwise seem to work.
    numel = uniform_ = normal_ = fill_ = zero_ = _refuse

    @property
    def shape(self) -> Any:
        """Raises, since there is no shape yet."""
        raise RuntimeError(
            "an uninitialized parameter or buffer has no shape yet; call its module once first"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):  # type: ignore[override]
    """A parameter of a lazy module, before its first call."""

    _becomes = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> Self:
        data = cygrad.empty(0, device=device, dtype=dtype)
        return Tensor._make_subclass(cls, data, requires_grad)


class _MaterializedBuffer(Tensor):
    # Python cannot turn an instance of a subclass into a plain tensor.
    __torch_function__ = disabled


class UninitializedBuffer(UninitializedTensorMixin, _MaterializedBuffer):  # type: ignore[override]
    """A buffer of a lazy module, before its first call."""

    _becomes = _MaterializedBuffer

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Any = None,
        dtype: Any = None,
        persistent: bool = True,
    ) -> Self:
        data = cygrad.empty(0, device=device, dtype=dtype)
        buffer = Tensor._make_subclass(cls, data, requires_grad)
        vars(buffer).update(_is_buffer=True, persistent=persistent)
        return buffer


def is_lazy(param: object) -> bool:
    """Whether this parameter or buffer still waits for its shape."""
    return isinstance(param, UninitializedTensorMixin)
