"""SciPy's LAPACK, and the thread controls of a BLAS. The back end imports this on first need."""

import ctypes
import importlib
from typing import Any, NamedTuple

import threadpoolctl


class ThreadControls(NamedTuple):
    """The addresses of C functions, since holding BLAS through Python would slow every product."""

    get: int  # Or 0, if `set` returns what restores the limit.
    set: int
    per_thread: bool


def _address(library: ctypes.CDLL, name: str | None) -> int:
    """Of a function in the library or in one that it links to, or 0."""
    function = getattr(library, name, None) if name else None
    return 0 if function is None else ctypes.cast(function, ctypes.c_void_p).value or 0


def _control_names(controller: Any) -> tuple[str | None, str, bool] | None:
    layer = getattr(controller, "threading_layer", None)
    match controller.internal_api:
        case "mkl":
            return None, "MKL_Set_Num_Threads_Local", True
        case "openblas" if layer == "openmp":
            return "omp_get_max_threads", "omp_set_num_threads", True
        case "openblas" if layer == "pthreads":  # Without threads, it may lack locks too.
            get = next(
                name for name in controller.check_symbols if hasattr(controller.dynlib, name)
            )
            return get, get.replace("_get_", "_set_"), False
        case "blis":
            return "bli_thread_get_num_threads", "bli_thread_set_num_threads", False
        case "flexiblas":
            return "flexiblas_get_num_threads", "flexiblas_set_num_threads", False
    return None


def thread_controls(module_name: str) -> ThreadControls | None:
    """Those of the BLAS that a compiled module calls, if it has any."""
    caller = ctypes.CDLL(importlib.import_module(module_name).__file__)
    for controller in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        if names := _control_names(controller):
            get, set_, per_thread = names
            address = _address(controller.dynlib, set_)
            is_called = any(
                _address(caller, name) == _address(controller.dynlib, name) != 0
                for name in controller.check_symbols
            )
            if address and is_called:
                return ThreadControls(_address(controller.dynlib, get), address, per_thread)
    return None


def lapack_capsules() -> dict[str, Any]:
    """Every routine of BLAS and LAPACK, by its name."""
    blas = importlib.import_module("scipy.linalg.cython_blas")
    lapack = importlib.import_module("scipy.linalg.cython_lapack")
    return {**blas.__pyx_capi__, **lapack.__pyx_capi__}
