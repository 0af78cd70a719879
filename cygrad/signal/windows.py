"""Windows, computed by SciPy in float64.

One that is not `sym` is periodic: the symmetric one that is a point longer, without its last point.
"""

import operator
from collections.abc import Sequence
from typing import Any

from scipy.signal import windows as _scipy

from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.fourier.window_functions import _deliver

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine",
    "general_hamming", "hamming", "hann", "kaiser", "nuttall",
]  # fmt: skip
__dir__ = __all__.copy


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _window(
    name: str, length: int, sym: bool, options: tuple[Any, Any, Any, bool], *shape: Any
) -> Tensor:
    _require(operator.index(length) >= 0, f"{name} needs a length of 0 or more, but got {length}")
    return _deliver(name, getattr(_scipy, name)(length, *shape, sym=sym), (*options, False))


def bartlett(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A triangle, from zero to zero."""
    return _window("bartlett", M, sym, (dtype, layout, device, requires_grad))


def blackman(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A raised cosine with a second harmonic, which lowers the side lobes."""
    return _window("blackman", M, sym, (dtype, layout, device, requires_grad))


def cosine(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """Half a period of a sine."""
    return _window("cosine", M, sym, (dtype, layout, device, requires_grad))


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A decay to both sides of `center`, by a factor of e in `tau` points."""
    _require(tau > 0, f"tau must be positive, but got {tau}")
    _require(center is None or not sym, "a symmetric window takes no center")
    return _window("exponential", M, sym, (dtype, layout, device, requires_grad), center, tau)


def gaussian(
    M: int, *, std: float = 1.0, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A bell curve, whose standard deviation is `std` points."""
    _require(std > 0, f"std must be positive, but got {std}")
    return _window("gaussian", M, sym, (dtype, layout, device, requires_grad), std)


def general_cosine(
    M: int, *, a: Sequence[float], sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A sum of harmonics with the amplitudes `a`."""
    _require(len(a) > 0, "there must be at least one coefficient")
    return _window("general_cosine", M, sym, (dtype, layout, device, requires_grad), a)


def general_hamming(
    M: int, *, alpha: float = 0.54, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """One period of a cosine around `alpha`, with its peak at 1."""
    return _window("general_hamming", M, sym, (dtype, layout, device, requires_grad), alpha)


def hamming(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """`general_hamming` at 0.54, which cancels the nearest side lobe."""
    return _window("hamming", M, sym, (dtype, layout, device, requires_grad))


def hann(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """One period of a raised cosine, from zero to zero."""
    return _window("hann", M, sym, (dtype, layout, device, requires_grad))


def kaiser(
    M: int, *, beta: float = 12.0, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A window from the Bessel function `i0`, which gets narrower as `beta` grows."""
    _require(beta >= 0, f"beta must not be negative, but got {beta}")
    return _window("kaiser", M, sym, (dtype, layout, device, requires_grad), beta)


def nuttall(
    M: int, *, sym: bool = True,
    dtype: DType | None = None, layout: Any = None, device: Any = None, requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """Four harmonics, chosen for the lowest side lobes."""
    return _window("nuttall", M, sym, (dtype, layout, device, requires_grad))
