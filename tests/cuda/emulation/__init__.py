"""Two GPUs emulated on the host, under the real back end.

The driver and cuBLAS are replaced by a small library, NVRTC by the C++ compiler, and CuPy by a
strict stand-in. Everything above them, from the launcher up, is what runs on a GPU.
"""

import ctypes
import ctypes.util
import functools
import os
import sys

from cygrad._backends import cuda
from cygrad._backends.cuda import compiler, libraries

from . import toolchain

nvrtc_compile = compiler.compile_program  # The real one, which `install` replaces.


@functools.cache
def install():
    """Switch this process to the emulation. It must come before the first use of CUDA."""
    if cuda.started():
        raise RuntimeError("A real GPU is already in use")
    from . import namespace

    os.environ.setdefault("CYGRAD_CACHE_DIR", str(toolchain.BUILD / "cache"))
    ctypes.CDLL(ctypes.util.find_library("m"), ctypes.RTLD_GLOBAL)
    sys.modules.update(namespace.modules())
    libraries.open_driver = libraries.open_blas = toolchain.driver
    libraries.probe.cache_clear()
    compiler.compile_program = toolchain.compile_program
    compiler.compiler_version = toolchain.version


def count(event):
    """How many "launches", "waits", cuBLAS "products" or "races" there have been, and so on."""
    return ctypes.c_long.in_dll(toolchain.driver(), event).value
