"""The functions of the Array API that NumPy 2.0 lacks."""

from functools import partial
from typing import Any

import numpy as np

from cygrad.numpy._creation import asarray


def _cumulative(
    scan: Any, initial: int, x: Any, /, *, axis: int | None = None, dtype: Any = None,
    include_initial: bool = False,
) -> Any:  # fmt: skip
    x = np.atleast_1d(asarray(x))
    if axis is None and x.ndim > 1:
        raise ValueError("an array of more than one dim needs an `axis`")
    totals = scan(x, axis or 0, dtype)
    return np.insert(totals, 0, initial, axis or 0) if include_initial else totals


def _unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
    x = asarray(x)
    return tuple(np.moveaxis(x, axis, 0))


FUNCTIONS = {
    "cumulative_sum": partial(_cumulative, np.cumsum, 0),
    "cumulative_prod": partial(_cumulative, np.cumprod, 1),
    "unstack": _unstack,
}
