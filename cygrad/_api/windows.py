"""The factories of spectral analysis: windows and frequencies, computed in float64 on the host.

`options` are those of `empty`. A periodic window is the symmetric one that is a point longer,
without its last point.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.conversion import from_numpy
from cygrad._core.factories import empty
from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor


def _deliver(name: str, values: np.ndarray, options: dict[str, Any]) -> Tensor:
    requires_grad = options.pop("requires_grad", False)
    result = empty(len(values), **options)
    if not (result.is_floating_point() or result.is_complex()):
        raise RuntimeError(f"{name} expects floating point dtypes, got {result.dtype}")
    return result.copy_(from_numpy(values)).requires_grad_(requires_grad)


def _count(name: str, length: int) -> int:
    if operator.index(length) < 0:
        raise RuntimeError(f"{name} requires a non-negative length, got {length}")
    return operator.index(length)


def frequencies(
    length: int, spacing: float, half: bool, out: Tensor | None, options: dict[str, Any]
) -> Tensor:
    name, length = "rfftfreq" if half else "fftfreq", _count("fftfreq", length)
    cycles = np.arange(length // 2 + 1 if half else length)
    if not half:
        cycles[(length + 1) // 2 :] -= length
    with np.errstate(all="ignore"):
        values = cycles / (length * float(spacing))
    if out is None:
        return _deliver(name, values, options)
    options = {"dtype": out.dtype, "device": out.device, **options}
    return ops.clone(_deliver(name, values, options), out=out)


def _window(
    name: str, length: int, periodic: bool, shape: Callable[[Any], Any], options: dict[str, Any]
) -> Tensor:
    """`shape` gives the heights over -1 to 1."""
    length = _count(name, length)
    if length < 2:
        return _deliver(name, np.ones(length), options)
    return _deliver(name, shape(np.linspace(-1, 1, length + bool(periodic))[:length]), options)


def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """One period of a raised cosine, from zero to zero."""
    return _window(
        "hann_window", window_length, periodic, lambda x: 0.5 + 0.5 * np.cos(np.pi * x), options
    )


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    """One period of a cosine of amplitude `beta` around `alpha`."""
    return _window(
        "hamming_window",
        window_length,
        periodic,
        lambda x: alpha + beta * np.cos(np.pi * x),
        options,
    )


def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A raised cosine with a second harmonic, which lowers the side lobes."""

    def shape(x: np.ndarray) -> np.ndarray:
        return 0.42 + 0.5 * np.cos(np.pi * x) + 0.08 * np.cos(2 * np.pi * x)

    return _window("blackman_window", window_length, periodic, shape, options)


def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A triangle, from zero to zero."""
    return _window("bartlett_window", window_length, periodic, lambda x: 1 - abs(x), options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Tensor:
    """A window from the Bessel function `i0`, which gets narrower as `beta` grows."""

    def shape(x: np.ndarray) -> np.ndarray:
        return np.i0(beta * np.sqrt(1 - x * x)) / np.i0(beta)

    return _window("kaiser_window", window_length, periodic, shape, options)
