"""Functions whose results have no derivative, so that NumPy may compute them from the values."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import adopted, detached, outline
from cygrad._numpy.table import implements


def _as_outline(value: Any) -> Any:
    return outline(value) if isinstance(value, Tensor) else value


def _by_numpy(
    names: str, given: Callable[[Any], Any], tensors: bool = False, always: bool = False
) -> None:
    """`given` converts each argument, and with `tensors` the results are converted back."""

    def register(name: str, original: Any) -> None:
        @implements(name, always)
        def counterpart(*args: Any, **kwargs: Any) -> Any:
            result = original(*map(given, args), **{key: given(v) for key, v in kwargs.items()})
            return adopted(result) if tensors else result

    for name in names.split():
        register(name, reduce(getattr, name.split("."), np))


_by_numpy(
    "shape ndim size result_type can_cast common_type iscomplexobj isrealobj einsum_path "
    "diag_indices_from tril_indices_from triu_indices_from",
    _as_outline,
)
_by_numpy(
    "allclose array_equal array_equiv min_scalar_type shares_memory may_share_memory "
    "array2string array_repr array_str save savez savez_compressed savetxt",
    detached,
)
_by_numpy(
    "flatnonzero digitize isin lexsort ix_ ravel_multi_index unravel_index packbits unpackbits "
    "linalg.matrix_rank",
    detached,
    tensors=True,
)
_by_numpy("nonzero argwhere argpartition", detached, tensors=True, always=True)
