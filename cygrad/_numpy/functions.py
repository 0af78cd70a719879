"""`Tensor.__array_function__`: whether a counterpart runs, or NumPy on plain arrays."""

from typing import Any

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy import (  # noqa: F401  They fill the table.
    calculus,
    creation,
    discrete,
    elementwise,
    fourier,
    joining,
    linalg,
    ordering,
    padding,
    polynomials,
    products,
    reductions,
    selecting,
    shapes,
    statistics,
)
from cygrad._numpy.operands import (
    Unsupported,
    adopted,
    among,
    is_tracked,
    leaves,
    shared,
)
from cygrad._numpy.table import FUNCTIONS
from cygrad._ops.decompositions.matrices import LinAlgError

# On plain tensors NumPy's own code gives some of their results as tensors, as it does for PyTorch.
_WRAPPING = frozenset({
    np.apply_along_axis, np.delete, np.diagflat, np.ediff1d, np.histogramdd, np.insert,
    np.linspace, np.logspace, np.ptp, np.trapezoid, np.linalg.eig, np.linalg.eigh, np.linalg.lstsq,
    np.linalg.svd,
})  # fmt: skip
# Where plain tensors give a tensor, the first argument decides that, except in these.
_LED_BY_SECOND = frozenset({np.compress, np.linalg.solve})
_LED_BY_ANY = frozenset({np.clip, np.linalg.matmul, np.linalg.vecdot})


def _is_led_by_array(func: Any, args: Any) -> bool:
    """As in `np.take(array, tensor)`, whose result stays an array."""
    place = int(func in _LED_BY_SECOND)
    return func not in _LED_BY_ANY and len(args) > place and not isinstance(args[place], Tensor)


def _on_arrays(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return function(*map(shared, args), **{name: shared(each) for name, each in kwargs.items()})


def array_function(self: Tensor, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Run a function of NumPy on tensors."""
    company = [self, *leaves((args, tuple(kwargs.values())))]
    tracked = any(map(is_tracked, company))
    if not all(issubclass(each, (Tensor, np.ndarray)) for each in types):
        return NotImplemented if tracked else _on_arrays(func, args, kwargs)
    # Calling `func` again would come back here for a tensor in a container of an unknown kind.
    original = getattr(func, "_implementation", func)
    counterpart = FUNCTIONS.get(func)
    if counterpart is None:
        if tracked:
            raise TypeError(
                f"{func.__module__}.{func.__name__} has no counterpart for tensors, and an array "
                "cannot carry a gradient, a tangent or a vmap batch, or be on a GPU. Give it "
                "tensor.detach().cpu() if no gradient is wanted."
            )
        return _on_arrays(original, args, kwargs)
    target = counterpart.written(args, kwargs)
    # A write through an array would get past the tensor's version counter.
    essential = tracked or isinstance(target, Tensor)
    if not essential:
        if func in _WRAPPING:
            return original(*args, **kwargs)
        # Only for `like=tensor` does NumPy pass a function that it would not dispatch otherwise.
        is_like = original is func
        if not counterpart.always or (not is_like and _is_led_by_array(func, args)):
            return _on_arrays(original, args, kwargs)
    args, kwargs = counterpart.apart_from_out(args, kwargs)
    try:
        return among(company, counterpart, args, kwargs)
    except LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)) from None
    except Unsupported as error:
        if essential:
            raise TypeError(f"{func.__module__}.{func.__name__}: {error}") from None
    except RuntimeError:  # An operator lacks this dtype, or NumPy has an error of its own to give.
        if essential:
            raise
    result = _on_arrays(original, args, kwargs)
    return result if target is not None else among(company, adopted, result)
