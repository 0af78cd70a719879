"""Discrete Fourier transforms.

`norm` says which direction is divided by the number of points: "backward" (the default), "forward",
or with "ortho" both by its square root.
"""

from typing import Any as _Any

from cygrad._api.windows import frequencies as _frequencies
from cygrad._core.tensor import Tensor as _Tensor
from cygrad._generated.exports_fft import *  # noqa: F403


def fftfreq(n: int, d: float = 1.0, *, out: _Tensor | None = None, **options: _Any) -> _Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, False, out, options)


def rfftfreq(n: int, d: float = 1.0, *, out: _Tensor | None = None, **options: _Any) -> _Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, True, out, options)
