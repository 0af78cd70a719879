"""The factories of spectral analysis: windows and frequencies, computed in float64 on the host.

A periodic window is the symmetric one that is a point longer, without its last point.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.factories import empty
from cygrad._core.tensor.generators import finish
from cygrad._core.tensor.tensor import Tensor

_Options = tuple[DType | None, Any, Any, bool, bool]


def _deliver(name: str, values: np.ndarray, options: _Options) -> Tensor:
    dtype, layout, device, requires_grad, pin_memory = options
    result = empty(len(values), dtype=dtype, device=device)
    if not (result.is_floating_point() or result.is_complex()):
        raise RuntimeError(f"{name} expects floating point dtypes, got {result.dtype}")
    return finish(result.copy_(from_numpy(values)), requires_grad, None, layout, pin_memory)


def _count(name: str, length: int) -> int:
    if operator.index(length) < 0:
        raise RuntimeError(f"{name} requires a non-negative length, got {length}")
    return operator.index(length)


def _frequencies(
    length: int, spacing: float, half: bool, out: Tensor | None, options: _Options
) -> Tensor:
    name, length = "rfftfreq" if half else "fftfreq", _count("fftfreq", length)
    cycles = np.arange(length // 2 + 1 if half else length)
    if not half:
        cycles[(length + 1) // 2 :] -= length
    with np.errstate(all="ignore"):
        values = cycles / (length * float(spacing))
    if out is None:
        return _deliver(name, values, options)
    dtype, layout, device = options[:3]
    options = (dtype or out.dtype, layout, out.device if device is None else device, *options[3:])
    return ops.clone(_deliver(name, values, options), out=out)


def _window(
    name: str, length: int, periodic: bool, shape: Callable[[Any], Any], options: _Options
) -> Tensor:
    """`shape` gives the heights over -1 to 1."""
    length = _count(name, length)
    if length < 2:
        return _deliver(name, np.ones(length), options)
    return _deliver(name, shape(np.linspace(-1, 1, length + bool(periodic))[:length]), options)


def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """One period of a raised cosine, from zero to zero."""
    options = dtype, layout, device, requires_grad, pin_memory
    return _window(
        "hann_window", window_length, periodic, lambda x: 0.5 + 0.5 * np.cos(np.pi * x), options
    )


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """One period of a cosine of amplitude `beta` around `alpha`."""
    options = dtype, layout, device, requires_grad, pin_memory
    return _window(
        "hamming_window",
        window_length,
        periodic,
        lambda x: float(alpha) + float(beta) * np.cos(np.pi * x),
        options,
    )


def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A raised cosine with a second harmonic, which lowers the side lobes."""

    def shape(x: np.ndarray) -> np.ndarray:
        return 0.42 + 0.5 * np.cos(np.pi * x) + 0.08 * np.cos(2 * np.pi * x)

    options = dtype, layout, device, requires_grad, pin_memory
    return _window("blackman_window", window_length, periodic, shape, options)


def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A triangle, from zero to zero."""
    options = dtype, layout, device, requires_grad, pin_memory
    return _window("bartlett_window", window_length, periodic, lambda x: 1 - abs(x), options)


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A window from the Bessel function `i0`, which gets narrower as `beta` grows."""

    def shape(x: np.ndarray) -> np.ndarray:
        return np.i0(float(beta) * np.sqrt(1 - x * x)) / np.i0(float(beta))

    options = dtype, layout, device, requires_grad, pin_memory
    return _window("kaiser_window", window_length, periodic, shape, options)


def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, False, out, (dtype, layout, device, requires_grad, pin_memory))


def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, True, out, (dtype, layout, device, requires_grad, pin_memory))
