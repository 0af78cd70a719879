"""What each ufunc of NumPy computes, from tensors of one dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy.operands import adopted, detached, inexact, is_inexact, require

Rule = Callable[..., Any]


def _operator(name: str, floats: bool) -> Rule:
    if floats:
        return lambda *tensors: getattr(ops, name)(*map(inexact, tensors))
    return lambda *tensors: getattr(ops, name)(*tensors)


def operators(names: str, floats: bool = False) -> dict[str, Rule]:
    """Each word is a name that both libraries use, or theirs and ours around an equals sign."""
    pairs = (word.partition("=") for word in names.split())
    return {theirs: _operator(ours or theirs, floats) for theirs, _, ours in pairs}


def _sign(x: Tensor) -> Tensor:
    return ops.sgn(x) if x.is_complex() else ops.where(x.isnan(), x.detach(), ops.sign(x))


def _rounding(name: str) -> Rule:
    return lambda x: getattr(ops, name)(x) if is_inexact(x) else x.clone()


def by_parts(function: Rule, x: Tensor) -> Tensor:
    return ops.complex(function(x.real), function(x.imag)) if x.is_complex() else function(x)


def cube_root(x: Tensor) -> Tensor:
    x = inexact(x)
    root = ops.copysign(x.abs() ** (1 / 3), x)
    # The exponent is rounded, so 64 would miss 4. One step of Newton's method mends the value.
    rough = root.detach()
    return root - ops.nan_to_num((rough - x.detach() / (rough * rough)) / 3, 0.0, 0.0, 0.0)


def _fraction_and_whole(x: Tensor) -> tuple[Tensor, Tensor]:
    x = inexact(x)
    return ops.where(x.isinf(), 0, x - x.trunc()), x.trunc()


def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype._name == "bool":
        return ops.matmul(a.long(), b.long()) != 0
    return ops.matmul(a, b)


def vecdot(a: Tensor, b: Tensor, axis: int = -1, keepdims: bool = False, **others: Any) -> Tensor:
    require(not others, f"the argument {', '.join(others)}")
    if a.shape[axis] != b.shape[axis]:
        raise ValueError(f"vecdot: the lengths {a.shape[axis]} and {b.shape[axis]} differ")
    found = (a.conj().movedim(axis, -1) * b.movedim(axis, -1)).sum(-1, dtype=a.dtype)
    return found.unsqueeze(axis) if keepdims else found


NUMPY: dict[str, Rule] = {
    **operators(
        "add subtract=sub multiply=mul floor_divide remainder fmod power=pow "
        "float_power negative=neg absolute=abs square maximum minimum fmax fmin gcd lcm "
        "equal=eq not_equal=ne less=lt less_equal=le greater=gt greater_equal=ge "
        "isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not "
        "bitwise_and bitwise_or bitwise_xor invert=bitwise_not "
        "left_shift=bitwise_left_shift right_shift=bitwise_right_shift"
    ),
    **operators(
        "sqrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot copysign nextafter "
        "sin cos tan arcsin=asin arccos=acos arctan=atan arctan2=atan2 fabs=abs reciprocal "
        "sinh cosh tanh arcsinh=asinh arccosh=acosh arctanh=atanh "
        "divide=div deg2rad radians=deg2rad rad2deg degrees=rad2deg",
        floats=True,
    ),
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    "rint": lambda x: by_parts(ops.round, inexact(x)),
    "positive": lambda x: x.clone(),
    "conjugate": lambda x: x.conj().clone(),
    "sign": _sign,
    "cbrt": cube_root,
    "heaviside": lambda x, at_zero: ops.where(x.isnan(), x.detach(), ops.heaviside(x, at_zero)),
    "ldexp": lambda x, exponent: ops.ldexp(inexact(x), exponent.detach().long()),
    "frexp": lambda x: tuple(ops.frexp(inexact(x))),
    "modf": _fraction_and_whole,
    "divmod": lambda a, b: (ops.floor_divide(a, b), ops.remainder(a, b)),
    "spacing": lambda x: adopted(np.spacing(detached(x))),
    "bitwise_count": lambda x: adopted(np.bitwise_count(detached(x))),
    "matmul": matmul,
    "vecdot": vecdot,
    "matvec": lambda a, x: matmul(a, x.unsqueeze(-1)).squeeze(-1),
    "vecmat": lambda x, a: matmul(x.conj().unsqueeze(-2), a).squeeze(-2),
}
