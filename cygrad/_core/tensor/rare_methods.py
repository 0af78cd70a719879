"""Rarer methods of `Tensor`: questions about its memory, and Python functions on its elements."""

import importlib
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

from cygrad._core.tensor.conversion import tensor as tensor_from
from cygrad._core.tensor.geometry import geometry_of
from cygrad._core.tensor.tensor import Tensor, install


def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether both look at the same memory in the same way."""
    return self._storage_id() == tensor._storage_id() and geometry_of(self) == geometry_of(tensor)


def is_pinned(self: Tensor) -> bool:
    """Whether the memory comes from `pin_memory`."""
    return bool(_special_memory().is_pinned(self))


def pin_memory(self: Tensor) -> Tensor:
    """This tensor in page-locked host memory, which a GPU reads faster. It needs CUDA."""
    return _special_memory().pinned(self)


def record_stream(self: Tensor, stream: Any) -> None:
    """Keep the memory from reuse before the stream's work is done, as one queue always does."""
    if not self.is_cuda or getattr(stream, "device", None) != self.device:
        raise RuntimeError("record_stream takes a tensor on a GPU, and a Stream of that GPU")


def is_shared(self: Tensor) -> bool:
    """Whether the memory is shared between processes."""
    return bool(_special_memory().is_shared(self._values() if self._is_sparse() else self))


def share_memory_(self: Tensor) -> Tensor:
    """Move the memory, with every tensor over it, to where other processes can use it too."""
    _special_memory().share([self._values() if self._is_sparse() else self])
    return self


def _special_memory() -> Any:
    return importlib.import_module("cygrad._core.tensor.special_memory")


def _send_as_shared(cls: type[Tensor]) -> None:
    # The pickler of `multiprocessing` looks a class up without its bases.
    ForkingPickler.register(cls, _reduce_for_a_process)


def _reduce_for_a_process(tensor: Tensor) -> Any:
    if tensor._is_sparse():  # Its parts are sent as tensors.
        return tensor.__reduce_ex__(2)
    return _special_memory().reduce_for_a_process(tensor)


def _init_subclass(cls: type[Tensor], **options: Any) -> None:
    super(Tensor, cls).__init_subclass__(**options)
    _send_as_shared(cls)
    importlib.import_module("cygrad._core.dispatch.torch_function").prepare_subclass(cls)


def dim_order(self: Tensor) -> tuple[int, ...]:
    """The dims, from the outermost in memory to the innermost."""
    strides = self.stride()
    if self.is_contiguous():
        return tuple(range(self.ndim))
    return tuple(sorted(range(self.ndim), key=lambda dim: (-abs(strides[dim]), -self.shape[dim])))


def _rewrite(tensor: Tensor, others: tuple[Tensor, ...], function: Callable[..., Any]) -> Tensor:
    if any(each.requires_grad for each in (tensor, *others)):
        raise RuntimeError("a Python function of elements has no gradient; detach() the tensors")
    columns = [each.expand(tensor.shape).reshape(-1).tolist() for each in (tensor, *others)]
    values = tensor_from(list(map(function, *columns)), dtype=tensor.dtype, device="cpu")
    return tensor.copy_(values.view(tensor.shape))


def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with what a Python function makes of it. This is slow."""
    return _rewrite(self, (), callable)


def map_(self: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """`apply_`, where the function also gets the element of `tensor` at the same place."""
    return _rewrite(self, (tensor,), callable)


for _method in (
    is_set_to, is_pinned, pin_memory, is_shared, share_memory_, dim_order, apply_, map_,
    record_stream,
):  # fmt: skip
    install(_method.__name__, _method)
install("__init_subclass__", classmethod(_init_subclass))
_send_as_shared(Tensor)
