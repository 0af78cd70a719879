"""A GPU that counts work and does none, so that programs of any size take no time or memory.

It cannot share a process with the emulation.
"""

import ctypes
import itertools
import sys
from dataclasses import dataclass, field
from pathlib import Path

import cygrad as torch
from cygrad._backends.cuda import compiler, libraries, sources
from cygrad._core.dispatch import host
from tests.cuda import emulation
from tests.cuda.emulation import runtime, toolchain

SOURCE = Path(__file__).with_name("driver.cpp")
FACTOR_TYPES = {"0": "float32", "1": "float64", "2": "float16", "14": "bfloat16"}


@dataclass
class Work:
    kernels: list = field(default_factory=list)  # The name of each, and its threads.
    products: list = field(default_factory=list)  # The dtype of the factors of each.
    multiplications: int = 0  # In the products.
    status_checks: int = 0  # Each is a call of CuPy that waits, to raise a solver's error.
    uploads: int = 0
    waits: int = 0
    extra_bytes: int = 0  # The peak, over what was in use before.

    @property
    def launches(self):
        return len(self.kernels) + len(self.products) + self.status_checks


def _refuse_arrays(memory):
    raise RuntimeError("a counted program calls CuPy, whose launches and waits are unknown")


def _build():
    behind = Path(toolchain.driver()._name)
    name = f"counting-{toolchain.digest(SOURCE.read_bytes(), behind)}"
    with toolchain.locked_folder(name) as folder:
        if not (folder / "counting.so").exists():
            flags = [*toolchain.COMMON, "-shared", "-Wl,--no-as-needed"]
            toolchain.run_compiler(*flags, SOURCE, behind, "-o", folder / "new.so")
            (folder / "new.so").replace(folder / "counting.so")
    return ctypes.CDLL(str(folder / "counting.so"))


class CountingGpu:
    """Making one switches the process to it."""

    def __init__(self):
        emulation.install()
        self.sources = []  # Of the kernels that the launchers of layers have asked for.
        self.driver = _build()
        self.driver.take_events.restype = ctypes.c_char_p
        libraries.open_driver = libraries.open_blas = lambda: self.driver
        compiler.image = lambda program, capability: b""
        instance = sources.instance
        sources.instance = lambda *key: self.sources.append(instance(*key)) or self.sources[-1]
        addresses = itertools.count(runtime.TAG + (1 << 36), 1 << 33)

        def alloc(size):
            return runtime.MemoryPointer(runtime.UnownedMemory(next(addresses), size, None), 0)

        sys.modules["cupy"].cuda.alloc = alloc
        runtime.UnownedMemory.__array_interface__ = property(_refuse_arrays)
        host.on_arrays = self._check_statuses  # Only that module's own checks find it there.
        self.checks = 0

    def _check_statuses(self, *arguments):
        self.checks += 1

    def count(self, step):
        """The work of a second call, when states and caches exist."""
        step()
        self.driver.take_events()
        torch.cuda.reset_peak_memory_stats()
        before, self.checks = torch.cuda.memory_allocated(), 0
        step()
        work = Work(
            status_checks=self.checks, extra_bytes=torch.cuda.max_memory_allocated() - before
        )
        for kind, *details in map(str.split, self.driver.take_events().decode().splitlines()):
            if kind == "kernel":
                work.kernels.append((details[0], int(details[1])))
            elif kind == "product":
                work.products.append(FACTOR_TYPES.get(details[0], "complex"))
                work.multiplications += int(details[1])
            work.uploads += kind == "upload"
            work.waits += kind == "wait"
        return work
