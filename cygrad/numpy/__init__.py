"""An array with NumPy's meaning, and derivatives of NumPy and SciPy code.

Inside `grad`, NumPy's own functions work on the array. This module has all of their names too, for
code that makes arrays, and is a namespace of the Array API.
"""

from typing import Any

import numpy as _np

from cygrad.numpy import _conversions, _methods, fft, linalg, special  # noqa: F401
from cygrad.numpy._array import ndarray, scalar
from cygrad.numpy._creation import array, asarray, from_dlpack
from cygrad.numpy._derivatives import grad, hessian, jacobian, value_and_grad
from cygrad.numpy._namespace import API_VERSIONS as _API_VERSIONS
from cygrad.numpy._namespace import Info as _Info
from cygrad.numpy._namespace import counterpart_in as _counterpart_in
from cygrad.numpy._standard import FUNCTIONS as _STANDARD

__all__ = [
    "array", "asarray", "fft", "from_dlpack", "grad", "hessian", "jacobian", "linalg", "ndarray",
    "scalar", "special", "value_and_grad",
]  # fmt: skip
__dir__ = __all__.copy
__array_api_version__ = _API_VERSIONS[-1]
__array_namespace_info__ = _Info
asanyarray = asarray


def __getattr__(name: str) -> Any:
    if name in _STANDARD and not hasattr(_np, name):
        return _STANDARD[name]
    return _counterpart_in(_np, globals(), name)
