"""Host memory that is shared between processes, or pinned for a GPU."""

import mmap
import os
import tempfile
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

import numpy as np

from cygrad._backends import cuda
from cygrad._core import conversion, geometry
from cygrad._core.registry import ops
from cygrad._core.relocation import memory_owner, memory_range, relocate
from cygrad._core.tensor import Tensor

_ALIGNMENT = 64


class _Block:
    """A mapped file that has no name, so it ends with the last process that holds it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.memory = mmap.mmap(descriptor, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received_block, (DupFd(self.descriptor),)


def _received_block(handle: Any) -> _Block:
    return _Block(handle.detach())


def _new_block(size: int) -> _Block:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("cygrad")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        os.ftruncate(descriptor, size)
    except OSError:
        os.close(descriptor)
        raise
    return _Block(descriptor)


class _SharedBytes(np.ndarray):
    """The part of a block that one storage uses. It is unpickled as a tensor of bytes."""

    block: _Block
    start: int

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _received_bytes, (self.block, self.start, self.size)


def _part_of(block: _Block, start: int, size: int) -> _SharedBytes:
    part = np.frombuffer(block.memory, np.uint8, size, start).view(_SharedBytes)
    part.block, part.start = block, start
    return part


def _received_bytes(block: _Block, start: int, size: int) -> Tensor:
    return conversion.from_numpy(_part_of(block, start, size))


def is_shared(tensor: Tensor) -> bool:
    return isinstance(memory_owner(tensor), _SharedBytes)


def share(tensors: list[Tensor]) -> None:
    """Move the tensors into one block, since each block takes two file descriptors."""
    if any(each.is_cuda for each in tensors):
        raise NotImplementedError("cygrad cannot share a GPU's memory between processes")
    moving = [each for each in tensors if not is_shared(each)]
    starts, end = {}, 0
    for address, size in dict.fromkeys(map(memory_range, moving)):
        starts[address, size] = end
        end += (size // _ALIGNMENT + 1) * _ALIGNMENT
    if moving:
        block = _new_block(end)
        relocate(moving, {key: _part_of(block, start, key[1]) for key, start in starts.items()})
    _send_by_reference(Tensor)


def _send_by_reference(kind: type[Tensor]) -> None:
    """The pickler of `multiprocessing` looks a class up without its bases."""
    ForkingPickler.register(kind, _reduce)
    for subclass in kind.__subclasses__():
        _send_by_reference(subclass)


def _reduce(tensor: Tensor) -> Any:
    if not is_shared(tensor):
        return tensor.__reduce_ex__(4)
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError("a tensor's history cannot go to another process; detach() it first")
    place = geometry.geometry_of(tensor)
    arguments = (type(tensor), memory_owner(tensor), tuple(place), tensor.requires_grad)
    return _received_tensor, arguments, vars(tensor) or None


def _received_tensor(cls: type, memory: Tensor, place: Any, requires_grad: bool) -> Tensor:
    _send_by_reference(Tensor)
    view = ops._strided_view(memory, geometry.Geometry(*place))
    return Tensor._make_subclass(cls, view, requires_grad)


class _PinnedBytes(np.ndarray):
    """Memory from CUDA's allocator of page-locked host memory."""


def is_pinned(tensor: Tensor) -> bool:
    return isinstance(memory_owner(tensor), _PinnedBytes)


def pinned(tensor: Tensor) -> Tensor:
    if tensor.is_cuda:
        raise RuntimeError("only a tensor on the CPU can be pinned")
    if is_pinned(tensor):
        return tensor
    if reason := cuda.unavailable_reason():
        raise RuntimeError(f"pinned memory comes from CUDA. {reason}")
    copy = tensor.clone()
    key = memory_range(copy)
    memory = cuda.libraries.cupy().cuda.alloc_pinned_memory(max(key[1], 1))
    relocate([copy], {key: np.frombuffer(memory, np.uint8, key[1]).view(_PinnedBytes)})
    return copy
