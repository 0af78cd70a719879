"""The whole block of memory behind a tensor, for programs that measure or compare it."""

import math
from typing import Any, Self

import numpy as np

from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import named
from cygrad._core.tensor.geometry import all_bytes
from cygrad._core.tensor.tensor import Tensor

__all__ = ["TypedStorage", "UntypedStorage"]
__dir__ = __all__.copy


class _Storage:
    _elements: Tensor

    def __init__(self) -> None:
        raise NotImplementedError("cygrad lacks storages of their own: get one from a tensor")

    @classmethod
    def _behind(cls, tensor: Tensor, dtype: DType) -> Self:
        if tensor._is_batched():
            raise RuntimeError("vmap: a batched tensor has no storage of its own")
        memory = all_bytes(tensor)
        return cls._over(memory[: len(memory) - len(memory) % dtype.itemsize].view(dtype))

    @classmethod
    def _over(cls, elements: Tensor) -> Self:
        made = object.__new__(cls)
        made._elements = elements
        return made

    def _as(self, dtype: DType) -> Tensor:
        """The same memory as a vector of another dtype."""
        return self._elements.view(dtype)

    @property
    def device(self) -> Device:
        """Where the memory is."""
        return self._elements.device

    @property
    def is_cuda(self) -> bool:
        """Whether the memory is on a GPU."""
        return self._elements.is_cuda

    def to(self, device: Any, non_blocking: bool = False) -> Self:
        """This storage if it is on the device, or else a copy there."""
        moved = self._elements.to(device=device, non_blocking=non_blocking)
        return self if moved is self._elements else self._over(moved)

    def cpu(self) -> Self:
        """This storage on the CPU."""
        return self.to("cpu")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Self:
        """This storage on a GPU, as a `map_location` of `load` may ask."""
        return self.to("cuda" if device is None else device, non_blocking)

    def clone(self) -> Self:
        """A copy in memory of its own."""
        return self._over(self._elements.clone())

    def pin_memory(self) -> Self:
        """As `Tensor.pin_memory`."""
        return self._over(self._elements.pin_memory())

    def data_ptr(self) -> int:
        """The address of the first byte, which all views of a tensor agree on."""
        return self._elements.data_ptr()

    def nbytes(self) -> int:
        """The length in bytes."""
        return self._elements.nbytes

    def size(self) -> int:
        """The length in elements."""
        return len(self._elements)

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._elements.element_size()

    def tolist(self) -> list[Any]:
        """The elements as Python numbers."""
        return list(self._elements.tolist())

    def untyped(self) -> "UntypedStorage":
        """The same memory as bytes."""
        if isinstance(self, UntypedStorage):
            return self
        return UntypedStorage._over(self._as(named("uint8")))

    def is_shared(self) -> bool:
        """Whether the memory is shared between processes."""
        return self._elements.is_shared()

    def share_memory_(self) -> Self:
        """As `Tensor.share_memory_`."""
        self._elements.share_memory_()
        return self

    def __len__(self) -> int:
        return self.size()

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._elements[index].item()
        if index.step not in (None, 1):
            raise RuntimeError(f"a slice of a storage has the step 1, not {index.step}")
        return self._over(self._elements[index])

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.nbytes()} bytes on {self.device}>"


class UntypedStorage(_Storage):
    """What `Tensor.untyped_storage` gives: the memory as bytes."""

    _is_safetensors = False

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, nbytes: int = 0) -> Self:
        """The first `nbytes` of a file, as `safetensors` asks for them. Writes stay in memory."""
        if shared:
            raise NotImplementedError("cygrad lacks storages whose writes reach a file")
        # Reading, unlike mapping, cannot crash the process if the file shrinks later.
        data = np.fromfile(filename, np.uint8, nbytes)
        if len(data) != nbytes:
            raise RuntimeError(f"{filename} has {len(data)} bytes, but {nbytes} were asked for")
        storage = cls._over(from_numpy(data))
        storage._is_safetensors = data[8:9].tobytes() == b"{"
        return storage

    def __getitem__(self, index: int | slice) -> Any:
        part = super().__getitem__(index)
        # `safetensors` cuts out each tensor and gives it a dtype, which needs aligned memory.
        if self._is_safetensors and isinstance(index, slice):
            return part.clone() if part.data_ptr() % math.gcd(len(part), 8) else part
        return part


class TypedStorage(_Storage):
    """What `Tensor.storage` gives: the memory as elements of the tensor's dtype."""

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._elements.dtype
