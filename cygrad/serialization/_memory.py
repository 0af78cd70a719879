"""From a file's bytes to tensors on their devices, for every format."""

import sys
from collections.abc import Mapping
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import Geometry
from cygrad.serialization._errors import CheckpointError, require
from cygrad.storage import TypedStorage, UntypedStorage

DTYPES: dict[str, Any] = ops.dtypes


def element_size(dtype: str) -> int:
    return int(DTYPES[dtype].itemsize)


def has_storage_class(dtype: Any) -> bool:
    """PyTorch keeps the wider unsigned dtypes in untyped storages."""
    return bool(dtype.is_signed or dtype.itemsize == 1)


def elements(memory: Tensor, dtype: str, byte_order: str = "little") -> Tensor:
    """A file's bytes as a vector in the machine's form, in the same memory if possible."""
    if byte_order != sys.byteorder:
        memory.numpy().view(f"u{DTYPES[dtype].to_real().itemsize}").byteswap(inplace=True)
    if dtype == "bool" and memory.numpy().max(initial=0) > 1:  # Kernels rely on 0 and 1.
        return memory != 0
    return view_of(memory, [len(memory) // element_size(dtype)], [1], 0, DTYPES[dtype])


def view_of(memory: Tensor, shape: Any, strides: Any, offset: Any, dtype: Any) -> Tensor:
    """A tensor inside `memory`. Strides and offset count elements of `dtype`."""
    require(
        all(isinstance(each, (list, tuple)) and len(each) <= 64 for each in (shape, strides))
        and all(type(each) is int and each.bit_length() < 63 for each in (*shape, *strides, offset))
        and all(length >= 0 for length in shape),
        "a tensor's shape, strides or offset is not valid",
    )
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    first = offset + sum(reach for reach in reaches if reach < 0)
    end = (offset + sum(reach for reach in reaches if reach > 0) + 1) * dtype.itemsize
    require(
        0 in shape or (first >= 0 and end <= memory.nbytes),
        "a tensor claims more bytes than its storage has",
    )
    start = memory.storage_offset() * memory.element_size() + offset * dtype.itemsize
    return ops._strided_view(memory, Geometry(tuple(shape), tuple(strides), start, dtype)).detach()


def plain(tensor: Tensor) -> Tensor:
    """The same memory, without history, subclass or attributes."""
    if tensor._is_batched():
        raise RuntimeError("vmap: a batched tensor cannot be saved")
    return Tensor._make_subclass(Tensor, tensor, False)


class Placer:
    """Applies `map_location`."""

    def __init__(self, map_location: Any) -> None:
        self._rule = map_location
        if not (
            map_location is None or callable(map_location) or isinstance(map_location, Mapping)
        ):
            self._rule = cygrad.device(map_location)
        self.failure: Exception | None = None  # An error that is no fault of the file.

    def place(self, vector: Tensor, location: str) -> Tensor:
        require(type(location) is str and len(location) < 100, "a device's name is not valid")
        try:
            return self._moved(vector, location)
        except Exception as error:
            self.failure = error
            raise

    def _moved(self, vector: Tensor, location: str) -> Tensor:
        target: Any = location
        if callable(self._rule):
            moved = self._rule(UntypedStorage._over(vector.view(cygrad.uint8)), location)
            if moved is not None:
                is_storage = isinstance(moved, (TypedStorage, UntypedStorage))
                if not is_storage or moved.nbytes() != vector.nbytes:
                    raise TypeError("map_location must return its storage on some device, or None")
                return view_of(moved._elements, vector.shape, [1], 0, vector.dtype)
        elif isinstance(self._rule, Mapping):
            target = self._rule.get(location, location)
        elif self._rule is not None:
            target = self._rule
        kind = "cuda" if isinstance(target, int) else str(target).partition(":")[0]
        if kind == "cpu":
            return vector
        if kind != "meta" and not (
            kind == "cuda"
            and cygrad.cuda.is_available()
            and (cygrad.device(target).index or 0) < cygrad.cuda.device_count()
        ):
            raise CheckpointError(
                f"a tensor belongs on the device {str(target)[:40]!r}, which is not available; "
                "pass map_location='cpu'"
            )
        return vector.to(target)
