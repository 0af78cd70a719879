"""The functions of `scipy.special` that differentiate, under the same names.

With SCIPY_ARRAY_API set, SciPy sends its calls here. Given tensors and no array of
`cygrad.numpy`, they give tensors.
"""

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import axes_of
from cygrad._numpy.special import SCIPY
from cygrad.numpy._array import as_result, ndarray, values_of
from cygrad.numpy._creation import asarray
from cygrad.numpy._namespace import Ufunc

__all__ = ["log_softmax", "logsumexp", "multigammaln", "polygamma", "sinc", "softmax"]
__dir__ = __all__.copy
# SciPy's own wrappers of these only choose a ufunc.
_WRAPPERS = ("lambertw", "zeta")
_ALIASES = {"digamma": "psi", "jn": "jv"}


def _is_for_tensors(*values: Any) -> bool:
    kinds = [isinstance(each, Tensor) for each in values if isinstance(each, (Tensor, ndarray))]
    return bool(kinds) and all(kinds)


def _floats(value: Any) -> Tensor:
    values = value if isinstance(value, Tensor) else values_of(asarray(value))
    return values if values.is_floating_point() or values.is_complex() else values.double()


def _like(given: Any, values: Tensor) -> Any:
    return values if isinstance(given, Tensor) else as_result(values)


def _log_sum(values: Tensor, axis: Any, keepdims: bool) -> Tensor:
    dims = axes_of(values, axis)
    return values.logsumexp(dims, keepdims) if dims else values.clone()


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    """`log(sum(b * exp(a)))`, without overflow."""
    if b is None:
        return _like(a, _log_sum(_floats(a), axis, keepdims))
    values, weights = as_result(_floats(a)), asarray(b)
    axis = axes_of(values_of(values * weights), axis)
    shift = np.max(np.where(weights == 0, -np.inf, values.detach().real), axis, keepdims=True)
    shift = np.where(np.isfinite(shift), shift, 0)
    # A term with no weight is not to overflow.
    gaps = np.where((weights == 0) & ((values - shift).real > 80), -np.inf, values - shift)
    found = np.log(np.sum(weights * np.exp(gaps), axis, keepdims=True)) + shift
    return _like(a, values_of(found if keepdims else np.squeeze(found, axis)))


def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of `softmax`, accurate where that underflows."""
    values = _floats(x)
    if type(axis) is int:
        return _like(x, values.log_softmax(axis))
    dims = list(axes_of(values, axis))
    ends = list(range(-len(dims), 0))
    moved = values.movedim(dims, ends)
    rows = moved.reshape((*moved.shape[: values.ndim - len(dims)], -1))
    return _like(x, rows.log_softmax(-1).reshape(moved.shape).movedim(ends, dims))


def softmax(x: Any, axis: Any = None) -> Any:
    """The exponentials, scaled so that they sum to one."""
    values = _floats(x)
    return _like(x, values.softmax(axis) if type(axis) is int else log_softmax(values, axis).exp())


def sinc(x: Any) -> Any:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
    return _like(x, _floats(x).sinc())


def polygamma(n: Any, x: Any) -> Any:
    """The derivative of order `n` of `digamma`."""
    orders, values = np.array(asarray(n)), _floats(x)
    if orders.dtype.kind not in "iu" and (orders != orders.round()).any():
        raise ValueError("the order of polygamma must be an integer")
    found = ops.zeros_like(values).expand(np.broadcast_shapes(orders.shape, tuple(values.shape)))
    for order in np.unique(orders):
        mask = values_of(asarray(orders == order)).to(values.device)
        found = ops.where(mask, ops.polygamma(int(order), values), found)
    return _like(x, found)


def multigammaln(a: Any, d: int) -> Any:
    """The logarithm of the multivariate gamma function in `d` dimensions."""
    values = _floats(a)
    if d != int(d) or (not values._is_batched() and (values <= (d - 1) / 2).any()):
        raise ValueError("multigammaln needs an integer d, and a > (d - 1) / 2")
    return _like(a, ops.mvlgamma(values, int(d)))


@cache
def _from_scipy(name: str) -> Callable[..., Any]:
    original = getattr(importlib.import_module("scipy.special"), name)
    original = getattr(original, "__wrapped__", original)
    ours = Ufunc(original) if isinstance(original, np.ufunc) else None

    def function(*args: Any, **kwargs: Any) -> Any:
        if _is_for_tensors(*args):
            return original(*args, **kwargs)
        return ours(*args, **kwargs) if ours else original(asarray(args[0]), *args[1:], **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"SciPy's `{name}`, for cygrad's arrays."
    return function


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in (*SCIPY, *_WRAPPERS, *_ALIASES):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _from_scipy(_ALIASES.get(name, name))
