"""One call of a function in forward mode. It has its own level, so nested calls stay apart."""

from collections.abc import Callable
from typing import Any

from cygrad._core.dispatch.modes import swap_inference_mode
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.arguments import split_aux
from cygrad._core.transforms.custom_functions import running
from cygrad._core.transforms.levels import Level
from cygrad._core.transforms.loans import Loans
from cygrad._core.trees import map_tensors, matching_leaves, rebuild, tensor_leaves
from cygrad.autograd.forward_ad import _join, _split

_JVP = "jvp(f, primals, tangents)"


def _savable(tensor: Tensor) -> Tensor:
    return tensor.clone() if tensor.is_inference() else tensor


def run_jvp(
    func: Callable[..., Any],
    primals: tuple[Any, ...],
    tangents: tuple[Any, ...],
    strict: bool = False,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    if not isinstance(primals, tuple):
        raise RuntimeError(f"{_JVP}: Expected primals to be a tuple, for the call f(*primals)")
    values = tensor_leaves(primals, f"{_JVP}: Expected primals")
    directions = matching_leaves(tangents, primals)
    if directions is None:
        raise RuntimeError(f"{_JVP}: Expected primals and tangents to have the same structure")
    tensor_leaves(directions, f"{_JVP}: Expected tangents")
    level = Level()
    inference = swap_inference_mode(False)
    try:
        pairs = zip(values, directions, strict=True)
        duals = [_join(_savable(x), _savable(v), level) for x, v in pairs]
        loans = Loans(values, duals)
        with running, loans:
            tree, aux = split_aux(func(*rebuild(primals, duals)), has_aux, _JVP)
        loans.settle(lambda _, dual: _split(dual, level).primal)
        outputs = tensor_leaves(tree, f"{_JVP}: Expected the output of f")
        parts = [_split(each, level) for each in outputs]
        results = rebuild(tree, map(loans.hand_over, [each.primal for each in parts], outputs))
        aux = map_tensors(lambda each: loans.hand_over(_split(each, level).primal, each), aux)
    finally:
        swap_inference_mode(inference)
        level.close()
    if strict and any(tangent is None for _, tangent in parts):
        raise RuntimeError(f"{_JVP}: an output is independent of the inputs, with strict=True")
    pushed = rebuild(tree, [ops.zeros_like(x) if v is None else v for x, v in parts])
    return (results, pushed, aux) if has_aux else (results, pushed)
