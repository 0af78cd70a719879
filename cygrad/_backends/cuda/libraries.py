"""Finds CuPy and NVIDIA's libraries, and says how to install any that is missing."""

import ctypes
import functools
import importlib
from types import ModuleType
from typing import NamedTuple

_INSTALL = "pip install 'cygrad[cuda]', or 'cygrad[cuda12]' for CUDA 12"
_DRIVER = "an NVIDIA driver: version 580 or later for CUDA 13, or 550 or later for CUDA 12"


class Probe(NamedTuple):
    device_count: int
    problem: str | None


def cupy() -> ModuleType:
    try:
        return importlib.import_module("cupy")
    except ImportError as error:
        raise RuntimeError(
            f"CUDA needs CuPy, which cannot be imported. Install it with: {_INSTALL}\n({error})"
        ) from error


def nvrtc() -> ModuleType:
    module: ModuleType = cupy().cuda.nvrtc
    try:
        module.getVersion()
    except (RuntimeError, OSError) as error:
        raise RuntimeError(
            f"CUDA needs NVRTC, which cannot be loaded. Install it with: {_INSTALL}\n({error})"
        ) from error
    return module


def driver_handle() -> int:
    try:
        return open_driver()._handle
    except OSError as error:
        raise RuntimeError(
            f"CUDA needs the NVIDIA driver, which cannot be loaded. Install {_DRIVER}.\n({error})"
        ) from error


def blas_handle() -> int:
    try:
        return open_blas()._handle
    except (ImportError, RuntimeError, OSError) as error:
        raise RuntimeError(
            "Matrix products on CUDA need cuBLAS, which cannot be loaded. "
            f"Install it with: {_INSTALL}\n({error})"
        ) from error


def open_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def open_blas() -> ctypes.CDLL:
    # CuPy depends on this package and searches with it, so both get the same cuBLAS.
    pathfinder = importlib.import_module("cuda.pathfinder")
    return ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)


@functools.cache
def probe() -> Probe:
    try:
        runtime = cupy().cuda.runtime
        driver_handle()
        count = _count_devices(runtime)
        nvrtc()
    except RuntimeError as error:
        return Probe(0, str(error))
    return Probe(count, None)


def _count_devices(runtime: ModuleType) -> int:
    try:
        count: int = runtime.getDeviceCount()
        if count == 0:
            raise RuntimeError("it counts no devices")
    except RuntimeError as error:
        raise RuntimeError(
            "The NVIDIA driver offers no usable GPU. "
            f"Check CUDA_VISIBLE_DEVICES, or install {_DRIVER}.\n({error})"
        ) from error
    return count
