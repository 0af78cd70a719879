"""The stand-in for `cupy.cuda`: devices, and memory at addresses that the host cannot follow."""

import threading
from contextlib import nullcontext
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

    def __init__(self, size):
        self.size = 0
        if Memory.in_use + size > CAPACITY:
            raise MemoryError(f"Out of memory allocating {size} bytes")
        # These bytes read as NaN, so a result that depends on them shows it.
        buffer = np.full(size + 2 * ALIGNMENT, 0xFF, np.uint8)
        address = -(-buffer.ctypes.data // ALIGNMENT) * ALIGNMENT
        super().__init__(address | TAG, size, buffer)
        Memory.in_use += size

    def __del__(self):
        type(self).in_use -= self.size


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id


def alloc(size):
    return MemoryPointer(Memory(size), 0)


class Stream:
    null = nullcontext()
    ptr = 0
    is_non_blocking = False

    def __init__(self, non_blocking=False):
        self.ptr, self.is_non_blocking = id(self), non_blocking

    def __enter__(self):
        streams.append(self)

    def __exit__(self, *error):
        streams.pop()


streams = [Stream]


def members():
    return {
        "Device": Device,
        "MemoryPointer": MemoryPointer,
        "UnownedMemory": UnownedMemory,
        "Stream": Stream,
        "get_current_stream": lambda: streams[-1],
        "alloc": alloc,
        "alloc_pinned_memory": bytearray,
        "runtime": SimpleNamespace(getDeviceCount=lambda: 2, getDevice=current_device),
    }
