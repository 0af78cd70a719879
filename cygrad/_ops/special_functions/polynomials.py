"""The classical orthogonal polynomials, from their recurrences. They are differentiable in `x`."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import on_exact_arrays, runs
from cygrad._ops.combinations.elementwise import as_operand, broadcast_pair, result_type

__all__ = [
    "chebyshev_polynomial_t", "chebyshev_polynomial_u", "chebyshev_polynomial_v",
    "chebyshev_polynomial_w", "hermite_polynomial_h", "hermite_polynomial_he",
    "laguerre_polynomial_l", "legendre_polynomial_p", "shifted_chebyshev_polynomial_t",
    "shifted_chebyshev_polynomial_u", "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w",
]  # fmt: skip

# For a degree k, the (a, b, c) in P[k + 1] = (a * x + b) * P[k] - c * P[k - 1], where P[0] = 1.
_Recurrence = Callable[[int], tuple[float, float, float]]
_RECURRENCES: dict[str, _Recurrence] = {}
_MAX_DEGREE = 1 << 20  # Each degree takes a few passes over the tensor.


class _Polynomial(Protocol):
    def __call__(self, x: Tensor | float, n: Tensor | float) -> Tensor: ...


def _evaluate(xp: Any, out: Any, points: Any, degrees: Any, family: str, order: int) -> None:
    recurrence = _RECURRENCES[family]
    for part, x, n in runs(xp, out, (points, degrees), [np.float64] * 3):
        highest = float(n.max()) if n.size else 0
        if math.isnan(highest) or highest > _MAX_DEGREE:
            raise RuntimeError(f"{family} takes degrees up to {_MAX_DEGREE}, but got {highest:.0f}")
        # Each list holds the polynomial of one degree, and then its derivatives.
        previous = [xp.zeros(x.shape)] * (order + 1)
        current = [(n > -1).astype(np.float64), *previous[1:]]
        for k in range(int(max(highest, 0))):
            a, b, c = recurrence(k)
            factor, goes_on, following = a * x + b, n >= k + 1, []
            for m in range(order + 1):
                value = factor * current[m] - c * previous[m]
                value = value + m * a * current[m - 1] if m else value
                following.append(xp.where(goes_on, value, current[m]))
            previous, current = current, following
        part[...] = current[order]


def derivative(x: Tensor, degrees: Tensor, family: str, order: int) -> Tensor:
    """That of order 0 is the polynomial itself."""
    if family not in _RECURRENCES or order < 0:
        raise RuntimeError(f"there is no derivative of order {order} of {family!r}")
    out = x.new_empty(x.shape)
    on_exact_arrays(_evaluate, (out,), (x, degrees), family, order)
    return out


def _polynomial(name: str, title: str, recurrence: _Recurrence) -> _Polynomial:
    _RECURRENCES[name] = recurrence

    def polynomial(x: Tensor | float, n: Tensor | float) -> Tensor:
        dtype = result_type(x, n)
        if dtype.is_complex:
            raise NotImplementedError(f"{name} is not implemented for {dtype}")
        if not isinstance(x, Tensor):
            if not isinstance(n, Tensor):
                raise TypeError(f"{name} takes at least one tensor")
            x = as_operand(x, n)
        degrees = n.detach() if isinstance(n, Tensor) else ops.full((), n, device=x.device)
        dtype = dtype if dtype.is_floating_point else get_default_dtype()
        x = x if x.dtype is dtype else x.double()
        return ops._polynomial(*broadcast_pair(x, degrees), name, 0).to(dtype)

    polynomial.__name__ = polynomial.__qualname__ = name
    polynomial.__doc__ = f"The {title} of degree `n` at `x`. A negative degree gives zero."
    return polynomial


def _chebyshev(letter: str, slope: int, offset: int, shifted: bool = False) -> _Polynomial:
    """The four kinds differ only in their first step, `slope * x + offset`."""

    def recurrence(k: int) -> tuple[float, float, float]:
        a, b = (2, 0) if k else (slope, offset)
        return (2 * a, b - a, 1) if shifted else (a, b, 1)

    name = f"{'shifted_' * shifted}chebyshev_polynomial_{letter}"
    title = f"Chebyshev polynomial {letter.upper()}{' on [0, 1]' * shifted}"
    return _polynomial(name, title, recurrence)


chebyshev_polynomial_t = _chebyshev("t", 1, 0)
chebyshev_polynomial_u = _chebyshev("u", 2, 0)
chebyshev_polynomial_v = _chebyshev("v", 2, -1)
chebyshev_polynomial_w = _chebyshev("w", 2, 1)
shifted_chebyshev_polynomial_t = _chebyshev("t", 1, 0, shifted=True)
shifted_chebyshev_polynomial_u = _chebyshev("u", 2, 0, shifted=True)
shifted_chebyshev_polynomial_v = _chebyshev("v", 2, -1, shifted=True)
shifted_chebyshev_polynomial_w = _chebyshev("w", 2, 1, shifted=True)
hermite_polynomial_h = _polynomial(
    "hermite_polynomial_h", "physicists' Hermite polynomial", lambda k: (2, 0, 2 * k)
)
hermite_polynomial_he = _polynomial(
    "hermite_polynomial_he", "probabilists' Hermite polynomial", lambda k: (1, 0, k)
)
laguerre_polynomial_l = _polynomial(
    "laguerre_polynomial_l",
    "Laguerre polynomial",
    lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)),
)
legendre_polynomial_p = _polynomial(
    "legendre_polynomial_p",
    "Legendre polynomial",
    lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1)),
)
