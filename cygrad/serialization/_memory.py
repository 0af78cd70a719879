"""From a file's bytes to tensors on their devices, for every format."""

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.geometry import Geometry
from cygrad._core.registry import ops

DTYPES: dict[str, Any] = ops.dtypes


class CheckpointError(RuntimeError, pickle.UnpicklingError):
    """A file is truncated or corrupt, or holds something that cygrad does not load."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise CheckpointError(fault)


def element_size(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def array_from(data: Any, dtype: str, byte_order: Any = "<") -> Any:
    """A flat array in the machine's form, over the writable buffer `data` if possible."""
    if dtype == "bool":  # Kernels rely on its bytes being 0 or 1.
        return np.frombuffer(data, np.uint8) != 0
    if dtype == "bfloat16":  # The upper half of a float32.
        wide = np.frombuffer(data, byte_order + "u2").astype(np.uint32)
        return np.left_shift(wide, 16, out=wide).view(np.float32)
    stored = np.frombuffer(data, np.dtype(dtype).newbyteorder(byte_order))
    return np.require(stored, np.dtype(dtype), ["ALIGNED", "WRITEABLE"])


def view_of(memory: Tensor, shape: Any, strides: Any, offset: Any, dtype: Any) -> Tensor:
    """A tensor inside `memory`. Strides and offset count elements of `dtype`."""
    require(
        all(isinstance(each, (list, tuple)) and len(each) <= 64 for each in (shape, strides))
        and all(type(each) is int for each in (*shape, *strides, offset))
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


class Placer:
    """Applies `map_location`."""

    def __init__(self, map_location: Any) -> None:
        self._rule = map_location
        if not (
            map_location is None or callable(map_location) or isinstance(map_location, Mapping)
        ):
            self._rule = cygrad.device(map_location)
        self.failure: Exception | None = None  # An error that is no fault of the file.

    def place(self, array: Any, location: str) -> Tensor:
        require(array.dtype.name in DTYPES, f"cygrad has no tensors of {array.dtype.name}")
        require(type(location) is str, "a device's name is not a string")
        tensor = cygrad.from_numpy(array)
        try:
            return self._moved(tensor, location)
        except Exception as error:
            self.failure = error
            raise

    def _moved(self, tensor: Tensor, location: str) -> Tensor:
        target: Any = location
        if callable(self._rule):
            moved = self._rule(tensor, location)
            if moved is not None:
                if not isinstance(moved, Tensor) or moved.nbytes != tensor.nbytes:
                    raise TypeError("map_location must return its block on some device, or None")
                return moved
        elif isinstance(self._rule, Mapping):
            target = self._rule.get(location, location)
        elif self._rule is not None:
            target = self._rule
        kind = str(target).partition(":")[0]
        if kind != "cpu" and not (kind == "cuda" and cygrad.cuda.is_available()):
            raise CheckpointError(
                f"a tensor belongs on the device {str(target)[:40]!r}, which is not available; "
                "pass map_location='cpu'"
            )
        return tensor if kind == "cpu" else tensor.to(target)
