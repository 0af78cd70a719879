"""Checks of derivatives against central finite differences."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import cygrad
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import is_sparse
from cygrad.autograd._gradcheck.differences import Check
from cygrad.autograd._gradcheck.differences import GradcheckError as GradcheckError
from cygrad.autograd._gradcheck.forward import ForwardCheck
from cygrad.autograd._gradcheck.reals import (
    as_tuple,
    from_reals,
    is_tracked,
    random_direction,
    real_count,
)
from cygrad.autograd._gradcheck.reverse import ReverseCheck
from cygrad.autograd.grad_mode import enable_grad


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise AssertionError(rule)


def _on_entries(
    func: Callable[..., Any], inputs: Any, masked: bool | None
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The function and its arguments, with the values of each sparse tensor in its place."""
    given = tuple(as_tuple(inputs))
    found = {i: stored.parts(x) for i, x in enumerate(given) if is_sparse(x) and is_tracked(x)}
    if found and not masked:
        raise NotImplementedError(
            "a sparse input has a gradient only at its entries; pass masked=True"
        )

    def on_values(*values: Any) -> Any:
        outputs = func(*(found[i].holding(x) if i in found else x for i, x in enumerate(values)))
        if not any(map(is_sparse, as_tuple(outputs))):
            return outputs
        return tuple(stored.parts(y).values if is_sparse(y) else y for y in as_tuple(outputs))

    leaves = {i: each.values.detach().clone().requires_grad_() for i, each in found.items()}
    return on_values, tuple(leaves.get(i, x) for i, x in enumerate(given))


def _check_arguments(arguments: Sequence[Any], eps: float) -> None:
    if not eps > 0:
        raise ValueError(f"eps must be positive, but got {eps}")
    if not any(map(is_tracked, arguments)):
        raise ValueError("gradcheck needs at least one input tensor with requires_grad=True")
    for position, x in enumerate(arguments):
        if not is_tracked(x):
            continue
        if x.dtype not in (cygrad.float64, cygrad.complex128):
            warnings.warn(
                f"Input #{position} is {x.dtype}: finite differences need double precision",
                UserWarning,
                stacklevel=4,
            )
        dims = zip(x.shape, x.stride(), strict=True)
        if x.numel() and any(step == 0 and size > 1 for size, step in dims):
            raise RuntimeError(
                f"input {position} has a dimension with stride 0, so its elements cannot be "
                "moved one at a time: pass a contiguous copy"
            )


def _passes(
    checks: Sequence[tuple[ReverseCheck | ForwardCheck, bool]],
    fast_mode: bool,
    undefined: bool,
    raise_exception: bool,
) -> bool:
    """Each check comes with whether to batch it too."""
    try:
        for check, batched in checks:
            check.run(fast_mode, undefined, batched)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Check the gradients of `func(*inputs)` for each input that requires one.

    Each entry of the Jacobian must be within `atol + rtol * abs(numerical)` of a central
    difference with step `eps`; `fast_mode` compares one random projection instead. Backward must
    also repeat within `nondet_tol`, and give zeros for a zero or undefined gradient.

    `check_forward_ad` checks tangents in the same way. The batched options also compare a batch of
    gradients, or of tangents, under `vmap` with a loop. A sparse input is checked at its entries,
    which `masked` has to allow.

    Returns True, or else raises `GradcheckError`, or returns False if not `raise_exception`.
    """
    _require(
        check_forward_ad or check_backward_ad, "check_forward_ad or check_backward_ad must be True"
    )
    _require(
        check_backward_ad or not check_batched_grad, "check_batched_grad needs check_backward_ad"
    )
    _require(
        check_forward_ad or not check_batched_forward_grad,
        "check_batched_forward_grad needs check_forward_ad",
    )
    func, arguments = _on_entries(func, inputs, masked)
    _check_arguments(arguments, eps)
    check = Check(func, arguments, eps, atol, rtol, check_constant_outputs=False)
    checks: list[tuple[ReverseCheck | ForwardCheck, bool]] = []
    if check_backward_ad:
        checks.append((ReverseCheck(check, nondet_tol, check_grad_dtypes), check_batched_grad))
    if check_forward_ad:
        checks.append((ForwardCheck(check), check_batched_forward_grad))
    return _passes(checks, fast_mode, check_undefined_grad, raise_exception)


vars(gradcheck)["GradcheckError"] = GradcheckError  # The function hides the module of its name.


def _random_seed(generator: np.random.Generator, like: Tensor, strided: bool) -> Tensor:
    seed = from_reals(random_direction(generator, real_count(like)), like)
    if strided:
        seed = cygrad.stack([seed, seed], -1)[..., 0].detach()
    return seed.requires_grad_()


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the backward pass of `func`, as a function of `inputs` and `grad_outputs`.

    `grad_outputs` has one tensor for each output that requires a gradient, and is random by
    default. In a report, these follow the inputs in numbering. `check_fwd_over_rev` checks the
    tangents of the backward pass too.
    """
    _require(
        check_fwd_over_rev or check_rev_over_rev,
        "check_fwd_over_rev or check_rev_over_rev must be True",
    )
    _require(
        check_rev_over_rev or not (check_undefined_grad or check_batched_grad),
        "check_undefined_grad and check_batched_grad need check_rev_over_rev",
    )
    func, arguments = _on_entries(func, inputs, masked)
    _check_arguments(arguments, eps)

    def tracked_outputs(values: Sequence[Any]) -> list[Tensor]:
        return [y for y in as_tuple(func(*values)) if is_tracked(y)]

    def backward(*values: Any) -> list[Tensor]:
        point, given = values[: len(arguments)], values[len(arguments) :]
        outputs, variables = tracked_outputs(point), [x for x in point if is_tracked(x)]
        if not outputs:
            return []
        grads = cygrad.autograd.grad(
            outputs, variables, given, create_graph=True, allow_unused=True
        )
        pairs = zip(grads, variables, strict=True)
        return [cygrad.zeros_like(x) if grad is None else grad for grad, x in pairs]

    if grad_outputs is None:
        generator = np.random.default_rng(1)
        grad_outputs = [
            _random_seed(generator, y, gen_non_contig_grad_outputs)
            for y in tracked_outputs(arguments)
        ]
    point = (*arguments, *as_tuple(grad_outputs))
    check = Check(backward, point, eps, atol, rtol, check_constant_outputs=True)
    checks: list[tuple[ReverseCheck | ForwardCheck, bool]] = []
    if check_rev_over_rev:
        checks.append((ReverseCheck(check, nondet_tol, check_grad_dtypes), check_batched_grad))
    if check_fwd_over_rev:
        checks.append((ForwardCheck(check), False))
    return _passes(checks, fast_mode, check_undefined_grad, raise_exception)
