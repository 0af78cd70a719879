"""Functions that work on each element, but are not ufuncs."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import (
    cast,
    inexact,
    is_inexact,
    operand,
    promote,
    require,
    write,
)
from cygrad._numpy.table import implements
from cygrad._numpy.ufunc_table import NUMPY, by_parts


@implements("clip", always=True)
def clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None,
    max: Any = None, dtype: Any = None, casting: Any = "same_kind", **others: Any,
) -> Any:  # fmt: skip
    require(not others, f"the argument {', '.join(others)}")
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError("give a_min and a_max, or min and max, but not both")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    found = cast(operand(a), dtype, casting)
    if not is_inexact(found) and found.dtype._name != "bool":  # A bound need not fit the dtype.
        limits = np.iinfo(found.dtype._numpy)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    for bound, clamp in ((low, ops.clamp_min), (high, ops.clamp_max)):
        if bound is not None:
            found = clamp(*promote(found, bound))
    return write(found.clone() if found is a else cast(found, dtype, casting), out, casting)


@implements("round around", always=True)
def round_(a: Tensor, decimals: int = 0, out: Any = None) -> Any:
    if is_inexact(a):
        return write(by_parts(lambda part: ops.round(part, decimals=decimals), a), out)
    rounded = a.clone() if decimals >= 0 else ops.round(a.double(), decimals=decimals).to(a.dtype)
    return write(rounded, out)


@implements("fix", always=True)
def fix(x: Tensor, out: Any = None) -> Any:
    return write(NUMPY["trunc"](x), out)


@implements("real", always=True)
def real(val: Tensor) -> Tensor:
    return val.real


@implements("imag", always=True)
def imag(val: Tensor) -> Tensor:
    return val.imag if val.is_complex() else ops.zeros_like(val)


@implements("angle")
def angle(z: Tensor, deg: Any = False) -> Tensor:
    return ops.rad2deg(z.angle()) if deg else z.angle()


@implements("real_if_close")
def real_if_close(a: Tensor, tol: float = 100) -> Tensor:
    if not a.is_complex():
        return a
    bound = tol * float(np.finfo(a.dtype._numpy).eps) if tol > 1 else tol
    return a.real if (a.imag.abs() < bound).all() else a


@implements("sinc")
def sinc(x: Tensor) -> Tensor:
    return ops.sinc(inexact(x))


@implements("i0")
def i0(x: Tensor) -> Tensor:
    return ops.i0(inexact(x))


@implements("nan_to_num")
def nan_to_num(
    x: Tensor, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Tensor:
    if not is_inexact(x):
        return x.clone() if copy else x
    largest = float(np.finfo(x.dtype._numpy).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf

    def finite(part: Tensor) -> Tensor:
        found = part
        for mask, value in ((part.isnan(), nan), (part.isposinf(), high), (part.isneginf(), low)):
            found = ops.where(mask, operand(value).to(part.dtype), found)
        return found

    return write(by_parts(finite, x), None if copy else x)


@implements("isposinf", always=True)
def isposinf(x: Tensor, out: Any = None) -> Any:
    return write(x.isposinf(), out)


@implements("isneginf", always=True)
def isneginf(x: Tensor, out: Any = None) -> Any:
    return write(x.isneginf(), out)


@implements("isreal", always=True)
def isreal(x: Tensor) -> Tensor:
    return x.isreal()


@implements("iscomplex")
def iscomplex(x: Tensor) -> Tensor:
    return ~x.isreal()


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Tensor:
    a, b = (inexact(each.detach()) for each in promote(a, b))
    close = ((a - b).abs() <= operand(atol) + operand(rtol) * b.abs()) & b.isfinite() | (a == b)
    return close | a.isnan() & b.isnan() if equal_nan else close


@implements("where")
def where(condition: Tensor, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return ops.nonzero(condition.detach(), as_tuple=True)
    if x is None or y is None:
        raise ValueError("give both x and y, or neither")
    return ops.where(condition.bool(), *promote(x, y))


@implements("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs as many choices as conditions, and at least one")
    found, *choices = promote(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        found = ops.where(cast(operand(condition), bool, "safe"), choice, found)
    return found


@implements("piecewise")
def piecewise(x: Tensor, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Tensor:
    masks = operand(condlist).bool()
    masks = masks.unsqueeze(0) if masks.ndim == 0 or (masks.ndim == 1 and x.ndim) else masks
    if len(funclist) == len(masks) + 1:
        masks = ops.cat([masks, ~masks.any(0, True)])
    elif len(funclist) != len(masks):
        raise ValueError(f"{len(masks)} conditions need as many functions, or one more")
    flat = x.reshape(-1)
    found = ops.zeros_like(flat)
    for mask, piece in zip(masks.reshape(len(masks), x.numel()), funclist, strict=True):
        if mask.any():
            values = piece(flat[mask], *args, **kw) if callable(piece) else piece
            found[mask] = operand(values).to(x.dtype)
    return found.reshape(x.shape)


def _complex_outside(x: Tensor, low: float, high: float = math.inf) -> Tensor:
    """`np.emath` answers in complex numbers if any element is outside the real domain."""
    x = inexact(x)
    if x.is_complex() or not ((x < low) | (x > high)).any():
        return x
    return x.to(x.dtype.to_complex())


def _continued(name: str, *domain: float) -> None:
    @implements(f"emath.{name}")
    def continued(x: Tensor) -> Tensor:
        return NUMPY[name](_complex_outside(x, *domain))


for _name in ("sqrt", "log", "log2", "log10"):
    _continued(_name, 0)
for _name in ("arcsin", "arccos", "arctanh"):
    _continued(_name, -1, 1)


@implements("emath.logn")
def logn(n: Tensor, x: Tensor) -> Tensor:
    return _complex_outside(x, 0).log() / _complex_outside(n, 0).log()


@implements("emath.power")
def power(x: Tensor, p: Tensor) -> Tensor:
    return ops.pow(*promote(_complex_outside(x, 0), p))
