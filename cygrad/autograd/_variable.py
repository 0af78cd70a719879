"""The old way to make a leaf, which is also the way to make a volatile tensor."""

from cygrad._core.autograd import engine
from cygrad._core.autograd.tensor_methods import make_volatile
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor


class _CountsEveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_CountsEveryTensor):
    """A new leaf over the memory of `data`.

    Nothing is recorded for a `volatile` one, nor for what is computed from it or assigned it.
    """

    # Programs reach `queue_callback` through this.
    _execution_engine = engine

    def __new__(  # type: ignore[misc]
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        if volatile and requires_grad:
            raise ValueError("a Variable cannot be volatile and require grad at the same time")
        leaf: Tensor = ops.empty(0) if data is None else data.detach()
        if volatile:
            make_volatile(leaf)
        return leaf.requires_grad_(bool(requires_grad))
