"""What NumPy looks for on a tensor. The work is in `cygrad._numpy`, which loads on first use."""

from typing import Any

import numpy as np

from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor, install


def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """The tensor as a NumPy array. It raises if that would drop a gradient."""
    try:
        array = self.numpy()
    except RuntimeError as error:
        raise RuntimeError(
            f"{error} NumPy asked for an array, which cannot carry a gradient. To keep it, use "
            "np.stack([...]) for np.array([...]), and np.zeros_like(tensor) for an array to fill."
        ) from None
    return np.array(array, dtype=dtype, copy=copy)


def __array_wrap__(self: Tensor, array: Any, context: Any = None, scalar: bool = False) -> Tensor:
    """A result of NumPy's as a tensor."""
    return conversion.as_tensor(array, device="cpu")


def __array_ufunc__(self: Tensor, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    """Run a ufunc of NumPy or SciPy on tensors."""
    from cygrad._numpy.ufuncs import array_ufunc  # noqa: PLC0415

    install("__array_ufunc__", array_ufunc)
    return array_ufunc(self, ufunc, method, *inputs, **kwargs)


def __array_function__(self: Tensor, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Run a function of NumPy on tensors."""
    from cygrad._numpy.functions import array_function  # noqa: PLC0415

    install("__array_function__", array_function)
    return array_function(self, func, types, args, kwargs)


def astype(self: Tensor, dtype: Any, *, copy: bool = True) -> Tensor:
    """This tensor in a dtype of NumPy's or cygrad's, with its history."""
    from cygrad._numpy.operands import cast  # noqa: PLC0415

    converted = cast(self, np.float64 if dtype is None else dtype)
    return self.clone() if copy and converted is self else converted


def copy(self: Tensor) -> Tensor:
    """NumPy's name for `clone`."""
    return self.clone()


for _method in (__array__, __array_wrap__, __array_ufunc__, __array_function__, astype, copy):
    install(_method.__name__, _method)
# NumPy goes by this where it chooses whose `__array_wrap__` gets a result.
install("__array_priority__", 1000)
