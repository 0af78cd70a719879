"""Host memory that is shared between processes, or pinned for a GPU."""

import contextlib
import functools
import mmap
import os
import resource
import tempfile
import weakref
from multiprocessing.reduction import DupFd
from typing import Any

import numpy as np

from cygrad._backends import cuda
from cygrad._core.registry import ops
from cygrad._core.tensor import conversion, geometry
from cygrad._core.tensor.relocation import (
    MemoryInUseError,
    memory_owner,
    memory_range,
    refuse_writes,
    relocate,
)
from cygrad._core.tensor.tensor import Tensor

_ALIGNMENT = 64


class _Block:
    """A mapped file that has no name, so it ends with the last process that holds it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.was_asked_for = False
        weakref.finalize(self, os.close, descriptor).atexit = False
        self.memory = mmap.mmap(descriptor, 0)
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if soft // 2 < descriptor:  # A pool's results alone can use up the usual 1024.
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * soft, hard % 2**63), hard))

    def __reduce__(self) -> tuple[Any, ...]:
        return _received_block, (DupFd(self.descriptor), self.was_asked_for)


def _received_block(handle: Any, was_asked_for: bool) -> _Block | None:
    """The sender's block, or None if it has ended and has sent the values as well."""
    try:
        descriptor = handle.detach()
    except (ConnectionError, EOFError, FileNotFoundError):
        if was_asked_for:
            raise
        return None
    block = _Block(descriptor)
    block.was_asked_for = was_asked_for
    return block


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


def _received_bytes(block: _Block | None, start: int, size: int) -> Tensor | None:
    return None if block is None else conversion.from_numpy(_part_of(block, start, size))


def is_shared(tensor: Tensor) -> bool:
    return isinstance(memory_owner(tensor), _SharedBytes)


def _move_to_a_block(tensors: list[Tensor], insists: bool = True) -> None:
    """One block serves them all, since each block takes two file descriptors."""
    moving = [each for each in tensors if not is_shared(each)]
    starts, end = {}, 0
    for address, size in dict.fromkeys(map(memory_range, moving)):
        starts[address, size] = end
        end += (size // _ALIGNMENT + 1) * _ALIGNMENT
    if moving:
        block = functools.cache(lambda: _new_block(end))
        relocate(moving, lambda key: _part_of(block(), starts[key], key[1]), insists)


def share(tensors: list[Tensor]) -> None:
    if any(each.is_cuda for each in tensors):
        raise NotImplementedError("cygrad cannot share a GPU's memory between processes")
    tensors = [each for each in tensors if not each.is_meta]
    _move_to_a_block(tensors)
    for each in tensors:
        memory_owner(each).block.was_asked_for = True


def reduce_for_a_process(tensor: Tensor) -> tuple[Any, ...]:
    """Send the tensor as the same memory. If that cannot move, send a copy that refuses writes."""
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError("a tensor's history cannot go to another process; detach() it first")
    if tensor.is_cpu:
        with contextlib.suppress(MemoryInUseError):
            _move_to_a_block([tensor], insists=False)
    memory = memory_owner(tensor) if is_shared(tensor) else None
    # The memory is fetched from the sender, which may have ended by then.
    needs_values = memory is None or not memory.block.was_asked_for
    values = conversion.packed(tensor) if needs_values else None
    place = None if memory is None else tuple(geometry.geometry_of(tensor))
    arguments = (type(tensor), memory, place, values, tensor.requires_grad)
    return _received_tensor, arguments, vars(tensor) or None


def _received_tensor(
    cls: type, memory: Tensor | None, place: Any, values: Any, requires_grad: bool
) -> Tensor:
    if memory is not None:
        data = ops._strided_view(memory, geometry.Geometry(*place))
    else:
        data = conversion.unpacked(*values)
        if place is None:
            refuse_writes(data)
    return Tensor._make_subclass(cls, data, requires_grad)


class _PinnedBytes(np.ndarray):
    """Memory from CUDA's allocator of page-locked host memory."""


def _stored(tensor: Tensor) -> Tensor:
    return tensor._values() if tensor._is_sparse() else tensor


def is_pinned(tensor: Tensor) -> bool:
    return isinstance(memory_owner(_stored(tensor)), _PinnedBytes)


def pinned(tensor: Tensor) -> Tensor:
    if not tensor.is_cpu:
        raise RuntimeError("only a tensor on the CPU can be pinned")
    if is_pinned(tensor):
        return tensor
    if reason := cuda.unavailable_reason():
        raise RuntimeError(f"pinned memory comes from CUDA. {reason}")
    copy = tensor.clone()
    values = _stored(copy)
    size = memory_range(values)[1]
    memory = cuda.libraries.cupy().cuda.alloc_pinned_memory(max(size, 1))
    relocate([values], lambda _: np.frombuffer(memory, np.uint8, size).view(_PinnedBytes))
    return copy
