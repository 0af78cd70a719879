"""Polynomials as vectors of coefficients, the highest power first."""

import warnings
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy import linalg
from cygrad._numpy.calculus import convolve
from cygrad._numpy.joining import concatenate, trim_zeros
from cygrad._numpy.operands import constant, detached, inexact, operand, promote, promote_exactly
from cygrad._numpy.table import implements


@implements("polyval")
def polyval(p: Any, x: Any) -> Tensor:
    p, x = promote(p, x)
    value = ops.zeros_like(x)
    for coefficient in p:
        value = value * x + coefficient
    return value


@implements("polyadd")
def polyadd(a1: Any, a2: Any) -> Tensor:
    terms = [ops.atleast_1d(each) for each in promote(a1, a2)]
    length = max(map(len, terms))
    return ops.add(*(ops.constant_pad_nd(each, (length - len(each), 0)) for each in terms))


@implements("polysub")
def polysub(a1: Any, a2: Any) -> Tensor:
    first, second = promote(a1, a2)
    return polyadd(first, -second)


def _significant(p: Tensor) -> Tensor:
    """Without leading zeros. Under vmap they stay, since the shape cannot depend on values."""
    p = ops.atleast_1d(p)
    return p if p._is_batched() else trim_zeros(p, "f") if p.any() else p[-1:]


@implements("polymul")
def polymul(a1: Tensor, a2: Tensor) -> Tensor:
    return convolve(_significant(a1), _significant(a2))


@implements("polydiv")
def polydiv(u: Any, v: Any) -> tuple[Tensor, Tensor]:
    rest, v = (ops.atleast_1d(inexact(each)) for each in promote(u, v))
    quotient = []
    for i in range(len(rest) - len(v) + 1):
        quotient.append(rest[i] / v[0])
        rest = rest - ops.constant_pad_nd(quotient[-1] * v, (i, len(rest) - len(v) - i))
    while len(rest) > 1 and rest[0].abs() <= 1e-8:
        rest = rest[1:]
    return ops.stack(quotient) if quotient else rest.new_zeros(1), rest


def _check_order(m: int) -> None:
    if m < 0:
        raise ValueError(f"the order must not be negative, but is {m}")


@implements("polyder")
def polyder(p: Tensor, m: int = 1) -> Tensor:
    _check_order(m)
    for _ in range(m):
        p = p[:-1] * constant(np.arange(len(p) - 1, 0, -1))
    return p


@implements("polyint")
def polyint(p: Tensor, m: int = 1, k: Any = None) -> Tensor:
    _check_order(m)
    constants = ops.atleast_1d(operand(0 if k is None else k))
    if 1 != len(constants) < m:
        raise ValueError(f"k must be one number, or at least {m}")
    for i in range(m):
        scaled = inexact(p) / constant(np.arange(len(p), 0, -1))
        p = concatenate([scaled, constants[i % len(constants)]], None)
    return p


@implements("poly")
def poly(seq_of_zeros: Tensor) -> Tensor:
    zeros = inexact(ops.atleast_1d(seq_of_zeros))
    if zeros.ndim == 2 and zeros.shape[0] == zeros.shape[1]:
        zeros = linalg.eigvals(zeros)
    elif zeros.ndim != 1:
        raise ValueError("poly takes a vector of roots or a square matrix")
    found = zeros.new_ones(1)
    for zero in zeros:
        found = ops.constant_pad_nd(found, (0, 1)) - ops.constant_pad_nd(zero * found, (1, 0))
    if zeros.is_complex() and not zeros._is_batched():
        values = detached(zeros)
        if np.array_equal(np.sort(values), np.sort(values.conj())):
            return found.real
    return found


@implements("roots")
def roots(p: Tensor) -> Tensor:
    if p.ndim > 1:
        raise ValueError("the coefficients must be a vector")
    p = inexact(_significant(p))
    if len(p) < 2:
        return p.new_zeros(0)
    below = constant(np.eye(len(p) - 2, len(p) - 1)).to(p.dtype)
    return linalg.eigvals(ops.cat([(-p[1:] / p[0]).unsqueeze(0), below]))


@implements("vander")
def vander(x: Tensor, N: Any = None, increasing: Any = False) -> Tensor:
    if x.ndim != 1:
        raise ValueError(f"vander takes a vector, not {x.ndim} dimensions")
    return ops.vander(x, N, bool(increasing))


@implements("polyfit")
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    _check_order(deg)
    x, y = map(inexact, promote_exactly(x, y))
    if x.ndim != 1 or y.ndim not in (1, 2) or not 0 < len(x) == len(y):
        raise TypeError("polyfit needs a vector x that is not empty, and a row of y for each")
    terms, to_rows = int(deg) + 1, (-1,) + (1,) * (y.ndim - 1)
    rcond = len(x) * np.finfo(x.dtype._numpy).eps if rcond is None else rcond
    powers = vander(x, terms)
    if w is not None:
        w = operand(w).to(x.dtype)
        powers, y = powers * w.unsqueeze(-1), y * w.reshape(to_rows)
    # Columns of equal length keep the system well conditioned.
    lengths = ops.linalg_vector_norm(powers, 2, 0)
    scaled = powers / lengths
    solution, residuals, rank, values = linalg.lstsq(scaled, y, rcond)
    solution = solution / lengths.reshape(to_rows)
    if full:
        return solution, residuals, rank, values, rcond
    if rank != terms:
        warnings.warn("the fit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return solution
    if cov != "unscaled" and len(x) <= terms:
        raise ValueError("scaling the covariance needs more points than coefficients")
    spread = ops.linalg_inv(scaled.t() @ scaled) / ops.outer(lengths, lengths)
    spread = spread if y.ndim == 1 else spread.unsqueeze(-1)
    return solution, spread if cov == "unscaled" else spread * residuals / (len(x) - terms)
