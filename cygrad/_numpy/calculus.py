"""Differences, integrals, interpolation and convolution of sampled values."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.joining import concatenate
from cygrad._numpy.operands import (
    axes_of,
    cast,
    inexact,
    is_inexact,
    operand,
    promote,
    promote_exactly,
    span,
)
from cygrad._numpy.table import implements


@implements("diff")
def diff(a: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    if n < 0 or a.ndim == 0:
        raise ValueError("diff needs an order that is not negative, and at least one dimension")
    (axis,) = axes_of(a, axis)
    if n and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = promote(*(each for each in (prepend, a, append) if each is not None))
        a = concatenate([each if each.ndim else each.expand(edge) for each in parts], axis)
    for _ in range(n):
        later, earlier = span(a, axis, 1, None), span(a, axis, -1)
        a = later != earlier if a.dtype._name == "bool" else later - earlier
    return a


@implements("ediff1d")
def ediff1d(ary: Tensor, to_end: Any = None, to_begin: Any = None) -> Tensor:
    parts = (each for each in (to_begin, diff(ary.reshape(-1)), to_end) if each is not None)
    return concatenate([cast(operand(each), ary.dtype, "same_kind") for each in parts], None)


@implements("gradient")
def gradient(f: Tensor, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f, dims = inexact(f), axes_of(f, axis)
    spacings = [promote_exactly(x)[0] if np.ndim(x) else operand(x) for x in varargs or (1,)]
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(dims)
    if len(spacings) != len(dims):
        raise TypeError(f"gradient takes one spacing, or one for each of {len(dims)} axes")
    found = []
    for dim, spacing in zip(dims, spacings, strict=True):
        if edge_order > 2 or f.shape[dim] <= edge_order:
            raise ValueError("edge_order is 1 or 2, and each axis needs more elements than that")
        if spacing.ndim == 0:
            found.append(ops.gradient(f, dim=dim, edge_order=edge_order)[0] / spacing)
        elif spacing.shape == (f.shape[dim],):
            places = [spacing if is_inexact(spacing) else spacing.double()]
            slope = ops.gradient(f, spacing=places, dim=[dim], edge_order=edge_order)[0]
            found.append(slope.to(promote(f, varargs[len(found)])[0].dtype))
        else:
            raise ValueError("a spacing is a number, or a vector with the length of its axis")
    return found[0] if len(found) == 1 else tuple(found)


@implements("trapezoid")
def trapezoid(y: Tensor, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    (dim,) = axes_of(y, axis)
    if x is not None:
        dtype, (x,) = operand(x).dtype, promote_exactly(x)
        dx = diff(x).reshape((-1,) + (1,) * (y.ndim - dim - 1)) if x.ndim == 1 else diff(x, 1, axis)
        dx = dx.to(dtype)
    y = inexact(y)
    return (operand(dx) * (span(y, dim, 1, None) + span(y, dim, -1)) / 2).sum(axis)


@implements("unwrap")
def unwrap(p: Tensor, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Tensor:
    (axis,) = axes_of(p, axis)
    p, period = promote(p, period)
    steps, whole = diff(p.detach(), 1, axis), period.detach()
    half = whole / 2 if is_inexact(p) else whole // 2
    wrapped = (steps + half) % whole - half
    wrapped = ops.where((2 * wrapped == -whole) & (steps > 0), half, wrapped)
    turns = inexact((wrapped - steps) / whole).round().to(p.dtype)
    turns = ops.where(steps.abs() < (whole / 2 if discont is None else operand(discont)), 0, turns)
    return ops.cat([span(p, axis, 1), span(p, axis, 1, None) + turns.cumsum(axis) * period], axis)


@implements("interp")
def interp(
    x: Any, xp: Any, fp: Tensor, left: Any = None, right: Any = None, period: Any = None
) -> Tensor:
    precision, fp = inexact(promote(x, xp)[0]).dtype, inexact(fp)
    x, xp = (each if is_inexact(each) else each.double() for each in promote_exactly(x, xp))
    if xp.ndim != 1 or xp.shape != fp.shape or not len(xp):
        raise ValueError("xp and fp must be vectors of one length, and not empty")
    if period is not None:
        period = promote_exactly(period)[0].abs()
        if period == 0:
            raise ValueError("the period must not be zero")
        x, (xp, order), left, right = x % period, (xp % period).sort(), None, None
        xp, fp = ops.cat([xp[-1:] - period, xp, xp[:1] + period]), fp[order]
        fp = ops.cat([fp[-1:], fp, fp[:1]])
    flat, last = x.reshape(-1), len(xp) - 1
    after = ops.searchsorted(xp.detach(), flat.detach(), right=True)
    # The last point belongs to the interval before it, so that it has a slope.
    low = (after - 1).clamp(0, max(last - 1, 0))
    high = (low + 1).clamp_max(last)
    width, before, beyond = xp[high] - xp[low], flat < xp[0], flat > xp[-1]
    share = ops.where(before | beyond, 0, flat - xp[low]) / ops.where(width == 0, 1, width)
    first, second = fp[low], fp[high]
    # On a sample, a neighbour that is not finite has no part in the result.
    first = ops.where((share == 1) & ~first.isfinite(), 0, first)
    second = ops.where((share == 0) & ~second.isfinite(), 0, second)
    found = first * (1 - share).to(precision) + second * share.to(precision)
    found = ops.where(width == 0, fp[high], found)
    found = ops.where(before, *promote(fp[0] if left is None else left, found))
    found = ops.where(beyond, *promote(fp[-1] if right is None else right, found))
    return found.reshape(x.shape)


def _sliding_products(a: Any, v: Any, mode: str, correlation: bool) -> Tensor:
    a, v = map(ops.atleast_1d, promote(a, v))
    if a.ndim != 1 or v.ndim != 1 or not (len(a) and len(v)):
        raise ValueError("both arguments must be vectors that are not empty")
    v, swapped = v.conj().flip(0) if correlation else v, len(v) > len(a)
    long, short = (v, a) if swapped else (a, v)
    extra = len(short) - 1
    # With an even kernel, the odd element goes to the side that NumPy gives it.
    front = extra // 2 if correlation and swapped else extra - extra // 2
    margins = {"full": (extra, extra), "same": (front, extra - front), "valid": (0, 0)}
    if mode not in margins:
        raise ValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    if is_inexact(a):
        long, short = long.reshape(1, 1, -1), short.reshape(1, 1, -1)
        if mode == "valid":
            return ops.conv1d(long, short.flip(2)).reshape(-1)
        # Zeros of padding would carry a NaN of the shorter vector to every result.
        full, (before, after) = ops.conv_transpose1d(long, short).reshape(-1), margins[mode]
        return full[extra - before : len(full) - extra + after]
    padded, kernel = ops.constant_pad_nd(long, margins[mode]), short.flip(0)
    return (padded.unfold(0, len(kernel), 1) * kernel).sum(-1, dtype=a.dtype)


@implements("convolve")
def convolve(a: Any, v: Any, mode: str = "full") -> Tensor:
    return _sliding_products(a, v, mode, False)


@implements("correlate")
def correlate(a: Any, v: Any, mode: str = "valid") -> Tensor:
    return _sliding_products(a, v, mode, True)
