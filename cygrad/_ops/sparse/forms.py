"""What each operator does with a sparse argument. One that is not listed here refuses it.

A form gets the operator's arguments by position, and calls operators, which record their history.
"""

from collections.abc import Callable
from typing import Any

from cygrad._core.dispatch.binding import call_overload
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import sparse_arithmetic as arithmetic
from cygrad._ops.sparse import sparse_products as products
from cygrad._ops.sparse import sparse_reductions as reductions
from cygrad._ops.sparse import sparse_shapes as shapes
from cygrad._ops.sparse.headers import is_sparse
from cygrad._ops.sparse.sparse_writes import overwrite

# These map zero to zero, and so apply to the values alone.
ON_VALUES = frozenset((
    "abs", "angle", "asin", "asinh", "atan", "atanh", "ceil", "conj_physical", "_conj", "deg2rad",
    "erf", "erfinv", "expm1", "floor", "frac", "isinf", "isnan", "isneginf", "isposinf", "log1p",
    "nan_to_num", "neg", "positive", "rad2deg", "relu", "round", "sgn", "sign", "signbit", "sin",
    "sinh", "sqrt", "square", "tan", "tanh", "trunc",
))  # fmt: skip
# The composites that are written for sparse tensors, or call only what has a form.
AS_THEY_ARE = frozenset((
    "to_dense", "to_sparse", "to_sparse_coo", "to_sparse_csr", "to_sparse_csc", "coalesce",
    "is_coalesced", "sparse_mask", "values", "indices", "crow_indices", "col_indices",
    "ccol_indices", "row_indices", "sparse_dim", "dense_dim", "_values", "_indices", "_nnz", "spmm",
))  # fmt: skip


def _fill(tensor: Tensor, value: Any) -> Tensor:
    if isinstance(value, Tensor) or value != 0:
        raise arithmetic.would_fill("fill_")
    return ops.zeros_like(tensor)


def _copy(target: Tensor, source: Tensor, non_blocking: bool) -> Tensor:
    if not (is_sparse(target) and is_sparse(source)):
        raise NotImplementedError(
            "copy_ takes two sparse tensors or two dense ones. Use to_sparse() or to_dense()."
        )
    return ops._to_copy(source, target.dtype, target.device)


def _part(name: str) -> Callable[[Tensor], Tensor]:
    def part(tensor: Tensor) -> Tensor:
        if not tensor.is_complex() and name != "imag":
            return tensor
        return arithmetic.mapped(tensor, lambda values: getattr(ops, name)(values).clone())

    return part


FORMS: dict[str, Callable[..., Tensor]] = {
    "add": arithmetic.add,
    "sub": arithmetic.sub,
    "rsub": arithmetic.rsub,
    "mul": arithmetic.mul,
    "_scale_": arithmetic.mul,
    "div": arithmetic.div,
    "pow": arithmetic.power,
    "clamp": arithmetic.clamp,
    "masked_fill": arithmetic.masked_fill,
    "clone": arithmetic.clone,
    "alias": arithmetic.alias,
    "_same_memory": arithmetic.alias,
    "_to_copy": arithmetic.to_copy,
    **{name: _part(name) for name in ("real", "imag", "conj")},
    "resolve_conj": lambda tensor: tensor,
    "adjoint": lambda tensor: tensor.mH,
    "zero_": ops.zeros_like,
    "fill_": _fill,
    "copy_": _copy,
    "sum": reductions.total,
    "norm": reductions.norm,
    "linalg_vector_norm": reductions.norm,
    "any": reductions.any_of,
    "count_nonzero": reductions.count_nonzero,
    "matmul": products.matmul,
    "mm": products.mm,
    "mv": products.mv,
    "bmm": products.bmm,
    "addmm": products.addmm,
    "addmv": products.addmv,
    "linear": products.linear,
    "permute": shapes.permute,
    "transpose": shapes.transpose,
    "t": shapes.t,
    "index_select": shapes.index_select,
    "index": shapes.index,
    "slice": shapes.sliced,
    "narrow": shapes.narrow,
    "narrow_copy": shapes.narrow,
    "select": shapes.select,
    "unsqueeze": shapes.unsqueeze,
    "cat": shapes.cat,
    "stack": shapes.stack,
    "_unbatch": shapes.unbatch,
}
_WRITE_ENTRIES = frozenset((*ON_VALUES, *(
    "add", "sub", "mul", "div", "pow", "clamp", "masked_fill", "_scale_", "zero_", "fill_", "copy_",
)))  # fmt: skip
_ADVICE = {
    "softmax": "sparse.softmax",
    "log_softmax": "sparse.log_softmax",
    "linalg_solve": "sparse.spsolve",
}


def _refusal(name: str) -> NotImplementedError:
    advice = _ADVICE.get(name, "its values()")
    return NotImplementedError(
        f"{name.lstrip('_')} has no form for sparse tensors. Use {advice}, or to_dense()."
    )


def _result(operator: Any, args: tuple[Any, ...]) -> Any:
    name = operator.name
    if name in FORMS:
        if not is_sparse(args[0]) and name in ("index", "index_select", "clamp", "masked_fill"):
            raise _refusal(name)
        return FORMS[name](*args)
    if name in ON_VALUES:
        return arithmetic.mapped(args[0], lambda x: call_overload(operator, (x, *args[1:])))
    if name in AS_THEY_ARE:
        return operator.declaration.kernel(*args)
    raise _refusal(name)


def run(operator: Any, args: tuple[Any, ...], in_place: bool) -> Any:
    name, target = operator.name, args[0]
    if not (in_place or operator.declaration.mutates):
        return _result(operator, args)
    if not is_sparse(target) and name in ("add", "sub"):
        arithmetic.check_alike(target, args[1])
        return arithmetic.add_into(target, args[1], args[2] if name == "add" else -args[2])
    if name == "copy_" or (is_sparse(target) and name in _WRITE_ENTRIES):
        return overwrite(target, _result(operator, args))
    raise _refusal(name.rstrip("_") + "_")
