"""`Tensor.__array_ufunc__`: calls with their keywords, and ufuncs that have no counterpart."""

import sys
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy import folds
from cygrad._numpy.operands import (
    Unsupported,
    adopted,
    among,
    apart_from,
    cast,
    is_inexact,
    is_pandas,
    is_tracked,
    leaves,
    operand,
    promote,
    require,
    shared,
    write,
)
from cygrad._numpy.special import SCIPY
from cygrad._numpy.ufunc_table import NUMPY, Rule


def _product(*factors: Any) -> Tensor:
    a, b = (conversion.tensor(x, device="cpu") if type(x) is np.ndarray else x for x in factors)
    return ops.matmul(a, b)


# `np.float64(2) * x`, `array @ x` and `np.exp(x)` arrive here, and go straight to their operators.
_SAME_NAMES = ("add", "exp", "log", "sqrt", "sin", "cos", "tanh")
_DIRECT: dict[Any, Any] = {
    **{getattr(np, name): getattr(ops, name) for name in _SAME_NAMES},
    np.subtract: ops.sub,
    np.multiply: ops.mul,
    np.divide: ops.div,
    np.power: ops.pow,
    np.matmul: _product,
}
_SIMPLE = frozenset({float, int, np.float64, np.float32, np.int64, np.ndarray})
_OWN = (None, np.ndarray.__array_ufunc__)


def rule_for(ufunc: Any) -> Rule | None:
    name = ufunc.__name__
    # With SCIPY_ARRAY_API set, the public names are wrappers around these.
    for module, rules in ((np, NUMPY), (sys.modules.get("scipy.special._ufuncs"), SCIPY)):
        if name in rules and getattr(module, name, None) is ufunc:
            return rules[name]
    return None


def _call(
    rule: Rule,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: str = "K",
    subok: bool = True,
    **core: Any,
) -> Any:
    require(order in "KC" and subok, "order='F' or subok=False")
    require(not core or rule is NUMPY["vecdot"], f"the argument {', '.join(core)}")
    tensors = promote(*inputs)
    # The dtype of a comparison is that of its result alone.
    if dtype is not None and dtype not in (bool, np.bool_):
        tensors = [cast(each, dtype, casting) for each in tensors]
    elif casting in ("no", "equiv"):
        tensors = [cast(operand(each), tensors[0].dtype, casting) for each in inputs]
    mask = None if where is True else cast(operand(where), bool, "safe")
    if mask is not None:
        # Elements that are left out may be outside the domain, and must not make gradients NaN.
        tensors = [ops.where(mask, each, each.new_ones(())) for each in tensors]
    found = rule(*tensors, **core)
    results = found if isinstance(found, tuple) else (found,)
    written = []
    for result, target in zip(results, out or (None,) * len(results), strict=True):
        result = cast(result, dtype, casting)
        if target is not None:
            result = result.expand(np.broadcast_shapes(tuple(result.shape), tuple(target.shape)))
        if mask is not None:
            old = result.new_zeros(()) if target is None else operand(target)
            result = ops.where(mask, cast(result, old.dtype, casting), old)
        written.append(write(result, target, casting))
    return tuple(written) if isinstance(found, tuple) else written[0]


def on_tensors(ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    rule = rule_for(ufunc)
    if rule is None:
        raise Unsupported(
            "it has no counterpart for tensors, and an array cannot carry a gradient, a tangent "
            "or a vmap batch, or be on a GPU. Give it tensor.detach().cpu() if no gradient is "
            "wanted."
        )
    if method == "at":
        return folds.at(ufunc, rule, *inputs)
    for target in kwargs.get("out", ()):
        inputs = apart_from(inputs, target)
    if method == "outer":
        first, second = promote(*inputs)
        inputs = (first.reshape((*first.shape, *(1,) * second.ndim)), second)
    elif method != "__call__":
        # NumPy 2.0 also leaves an array that was given by keyword among the keywords.
        options = {key: each for key, each in kwargs.items() if key not in ("array", "indices")}
        (out,) = options.pop("out", (None,))
        result = getattr(folds, method)(ufunc, rule, operand(inputs[0]), *inputs[1:], **options)
        return write(result, out)
    return _call(rule, *inputs, **kwargs)


def _on_arrays(ufunc: Any, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy computes. A tensor is written with `copy_`, so that its version counts the write."""
    targets = inputs[:1] if method == "at" else kwargs.get("out", ())
    scratch = tuple(each.numpy().copy() if isinstance(each, Tensor) else each for each in targets)
    inputs, kwargs = shared(inputs), {name: shared(each) for name, each in kwargs.items()}
    if method == "at":
        inputs = scratch + inputs[1:]
    elif targets:
        kwargs["out"] = scratch
    found = getattr(ufunc, method)(*inputs, **kwargs)
    for target, array in zip(targets, scratch, strict=True):
        if target is not array:
            target.copy_(adopted(array))
    if method == "at" or not targets:
        return adopted(found)
    if len(targets) == 1:
        return targets[0]
    pairs = zip(targets, found, strict=True)
    return tuple(adopted(result) if target is None else target for target, result in pairs)


def array_ufunc(self: Tensor, ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    """Run a ufunc of NumPy or SciPy on tensors."""
    if not kwargs and method == "__call__" and ufunc in _DIRECT:
        other = inputs[-1] if inputs[0] is self else inputs[0]
        # Integers follow NumPy, but not in `np.float64(2) * x`, which is the tensor's operator.
        is_simple = is_inexact(other) if isinstance(other, Tensor) else type(other) in _SIMPLE
        if is_simple and (is_inexact(self) or isinstance(inputs[0], np.generic)):
            try:
                return _DIRECT[ufunc](*inputs)
            except (TypeError, RuntimeError):
                pass  # The operands need promoting or moving, or the error comes again below.
    company = list(leaves((inputs, tuple(kwargs.values()))))
    tracked = any(map(is_tracked, company))
    if tracked:
        inputs = tuple(np.asarray(each) if is_pandas(each) else each for each in inputs)
    foreign = any(
        not isinstance(each, Tensor) and getattr(type(each), "__array_ufunc__", None) not in _OWN
        for each in (*inputs, *kwargs.get("out", ()))
    )
    if foreign and tracked:
        return NotImplemented
    if method == "outer" and not (tracked or "out" in kwargs):  # An array, as with PyTorch.
        return ufunc.outer(*shared(inputs), **{key: shared(each) for key, each in kwargs.items()})
    writes = inputs[:1] if method == "at" else kwargs.get("out", ())
    # `array += tensor` leaves an array, so it may as well be all NumPy's work.
    if tracked or not (foreign or any(isinstance(each, np.ndarray) for each in writes)):
        try:
            return among(company, on_tensors, ufunc, method, inputs, kwargs)
        except Unsupported as error:
            if tracked:
                raise TypeError(f"the ufunc {ufunc.__name__}: {error}") from None
        except (RuntimeError, ZeroDivisionError):  # Such as a dtype that the operator lacks.
            if tracked:
                raise
    return among(company, _on_arrays, ufunc, method, inputs, kwargs)
