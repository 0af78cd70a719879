"""The stand-in for `cupy.cuda`: devices, streams, and memory that the host cannot follow."""

import ctypes
import threading
import weakref
from collections import deque
from types import SimpleNamespace

import numpy as np

from . import toolchain

TAG = 0x7FF5 << 48  # As in emulator.h.
ALIGNMENT = 512
CAPACITY = 1 << 30


def current_device():
    return toolchain.driver().current_device()


class Device:
    def __init__(self, device=None):
        self.id = current_device() if device is None else int(device)
        self._outer = threading.local()

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __hash__(self):
        return self.id

    def __enter__(self):
        self._outer.id = current_device()
        toolchain.driver().set_device(self.id)
        return self

    def __exit__(self, *error):
        toolchain.driver().set_device(self._outer.id)


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id=-1):
        if size and ptr >> 48 != TAG >> 48:
            raise ValueError(f"{ptr:#x} is not a device address")
        self.ptr, self.size, self._owner = ptr, size, owner
        self.device_id = current_device() if device_id < 0 else device_id

    @property
    def __array_interface__(self):
        data = (self.ptr ^ TAG, False)
        return {"version": 3, "shape": (self.size,), "typestr": "|u1", "data": data}


class Memory(UnownedMemory):
    in_use = 0
    living = weakref.WeakSet()

    def __init__(self, size):
        self.size = 0
        if Memory.in_use + size > CAPACITY:
            raise MemoryError(f"Out of memory allocating {size} bytes")
        buffer = self.fresh(size + 2 * ALIGNMENT)
        address = -(-buffer.ctypes.data // ALIGNMENT) * ALIGNMENT
        super().__init__(address | TAG, size, buffer)
        Memory.in_use += size
        Memory.living.add(self)

    @staticmethod
    def fresh(size):
        """These bytes read as NaN, so a result that depends on them shows it."""
        return np.full(size, 0xFF, np.uint8)

    def __del__(self):
        type(self).in_use -= self.size


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id


def alloc(size):
    return MemoryPointer(Memory(size), 0)


def pointerGetAttributes(ptr):
    (block,) = (each for each in list(Memory.living) if 0 <= ptr - each.ptr < each.size)
    return SimpleNamespace(device=block.device_id)


def alloc_pinned_memory(size):
    """Once it is freed, it holds what its next user wrote."""
    driver, buffer = toolchain.driver(), np.empty(size, np.uint8)
    address = ctypes.c_void_p(buffer.ctypes.data)
    memory = (ctypes.c_char * size).from_address(address.value)
    driver.pin(address, ctypes.c_size_t(size))
    weakref.finalize(
        memory, lambda: (driver.unpin(address), buffer.fill(0xFF), freed.append(buffer))
    )
    return memory


freed = deque(maxlen=4)


def _call(name, *addresses):
    if status := getattr(toolchain.driver(), name)(*map(ctypes.c_void_p, addresses)):
        raise RuntimeError(f"CUDA error {status}")


class Stream:
    def __init__(self, null=False, non_blocking=False):
        handle = ctypes.c_void_p()
        if not null:
            toolchain.driver().set_device(current_device())
            toolchain.driver().cuStreamCreate(ctypes.byref(handle), int(non_blocking))
        self.ptr, self.is_non_blocking = handle.value or 0, non_blocking

    @classmethod
    def from_external(cls, obj):
        stream = cls(null=True)
        version, stream.ptr = obj.__cuda_stream__()
        assert version == 0
        return stream

    def __enter__(self):
        _streams().append(self)
        return self

    def __exit__(self, *error):
        _streams().pop()

    def begin_capture(self):
        toolchain.driver().begin_capture(ctypes.c_void_p(self.ptr))

    def end_capture(self):
        toolchain.driver().end_capture.restype = ctypes.c_void_p
        graph = toolchain.driver().end_capture(ctypes.c_void_p(self.ptr))
        return SimpleNamespace(launch=lambda stream: _call("launch_graph", graph, stream.ptr))


Stream.null = Stream(null=True)
_local = threading.local()


def _streams():
    """Each thread has a stack of them for each device."""
    return vars(_local).setdefault(current_device(), [Stream.null])


def current_stream():
    return _streams()[-1]


def begin_work():
    """Tell the driver that the current stream gets work."""
    _call("begin_array_work", current_stream().ptr)


def members():
    return {
        "Device": Device,
        "MemoryPointer": MemoryPointer,
        "UnownedMemory": UnownedMemory,
        "Stream": Stream,
        "get_current_stream": current_stream,
        "alloc": alloc,
        "alloc_pinned_memory": alloc_pinned_memory,
        "runtime": SimpleNamespace(
            getDeviceCount=lambda: 2,
            getDevice=current_device,
            pointerGetAttributes=pointerGetAttributes,
        ),
    }
