"""Losses that compare two tensors element by element."""

import math

from cygrad._core.dispatch.host import warn
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.layer_arguments import check_floating, check_same_dtype


def reduction_of(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction, which the two old flags override."""
    if size_average is None and reduce is None:
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f"{reduction} is not a valid value for reduction")
        return reduction
    reduction = "mean" if size_average is None or size_average else "sum"
    reduction = reduction if reduce is None or reduce else "none"
    warn(f"size_average and reduce are deprecated; pass reduction={reduction!r}", stacklevel=3)
    return reduction


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        return ops.mean(losses)
    if reduction == "sum":
        return ops.sum(losses)
    reduction_of(None, None, reduction)
    return losses


def _check_pair(input: Tensor, target: Tensor, weight: Tensor | None = None) -> None:
    if input.shape != target.shape:
        warn(
            f"Using a target size ({target.shape}) that is different to the input size "
            f"({input.shape}). They are broadcast, which is rarely what is meant.",
            stacklevel=3,
        )
    if weight is not None and weight.shape != input.shape:
        raise ValueError("Weights and input must have the same size.")


def _weighted(losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduced(losses, reduction)
    if reduction == "mean":
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


def mse(input: Tensor, target: Tensor, reduction: str, weight: Tensor | None) -> Tensor:
    _check_pair(input, target, weight)
    return _weighted(ops._squared_error(input, target), weight, reduction)


def l1(input: Tensor, target: Tensor, reduction: str, weight: Tensor | None) -> Tensor:
    _check_pair(input, target, weight)
    return _weighted(ops.abs(input - target), weight, reduction)


def smooth_l1(input: Tensor, target: Tensor, reduction: str, beta: float) -> Tensor:
    if beta < 0:
        raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
    if beta == 0:
        return l1(input, target, reduction, None)
    _check_pair(input, target)
    return reduced(ops._huber_error(input, target, beta, 1 / beta), reduction)


def huber(
    input: Tensor, target: Tensor, reduction: str, delta: float, weight: Tensor | None
) -> Tensor:
    if delta <= 0:
        raise RuntimeError("huber_loss does not support non-positive values for delta.")
    _check_pair(input, target, weight)
    losses = ops._huber_error(input, target, delta, 1.0)
    return reduced(losses if weight is None else losses * weight, reduction)


def _check_same_shape(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"Target size ({target.shape}) must be the same as input size ({input.shape})"
        )


def _rescaled(losses: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is not None:
        losses = (losses * weight.expand(losses.shape)).to(losses.dtype)
    return reduced(losses, reduction)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str
) -> Tensor:
    _check_same_shape(input, target)
    check_same_dtype("binary_cross_entropy", input, target)
    for name, tensor in (("input", input), ("target", target)):
        message = f"all elements of {name} should be between 0 and 1"
        require((tensor >= 0) & (tensor <= 1), RuntimeError, message)
    return _rescaled(ops._binary_cross_entropy(input, target), weight, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, pos_weight: Tensor | None
) -> Tensor:
    _check_same_shape(input, target)
    check_floating("binary_cross_entropy_with_logits", target)
    if pos_weight is None:
        losses = ops._logit_cross_entropy(input, target)
    else:
        losses = ops._logistic_loss(input, target * pos_weight.expand(target.shape), 1 - target)
    return _rescaled(losses.to(target.dtype), weight, reduction)


def soft_margin(input: Tensor, target: Tensor, reduction: str) -> Tensor:
    return reduced(ops._logistic_loss(input * target.expand(input.shape), 1.0, 0.0), reduction)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None,
    reduce: bool | None,
    reduction: str,
    log_target: bool,
) -> Tensor:
    check_floating("kl_div", input)
    check_floating("kl_div", target)
    if log_target:
        terms = target.exp() * (target - input)
    else:
        terms = target * (ops.where(target == 0, 1, target).log() - input)
    if size_average is None and reduce is None:
        if reduction == "batchmean":
            return terms.sum() / input.shape[0] if input.ndim else terms.sum()
        if reduction == "mean":
            warn(
                "reduction='mean' divides by the number of elements; the divergence of each "
                "sample is averaged by 'batchmean'",
                stacklevel=2,
            )
    return reduced(terms, reduction_of(size_average, reduce, reduction))


def poisson_nll(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: str
) -> Tensor:
    losses = input.exp() - target * input if log_input else input - target * (input + eps).log()
    if full:
        counts = ops.where(target <= 1, 1, target)
        stirling = counts * counts.log() - counts + 0.5 * (2 * math.pi * counts).log()
        losses = losses + ops.where(target <= 1, 0, stirling)
    return reduced(losses, reduction)


def gaussian_nll(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool, eps: float, reduction: str
) -> Tensor:
    if not isinstance(var, Tensor):
        if var < 0:
            raise ValueError("var has negative entry/entries")
        var = input.new_full((), var)
    else:
        require(~(var < 0), ValueError, "var has negative entry/entries")
        if var.shape != input.shape and var.shape == input.shape[:-1]:
            var = var.unsqueeze(-1)
        elif var.ndim != input.ndim or (
            var.shape != input.shape
            and [a for a, b in zip(var.shape, input.shape, strict=True) if a != b] != [1]
        ):
            raise ValueError(f"var of shape {list(var.shape)} does not fit {list(input.shape)}")
    # The floor moves the value, but does not stop the gradient.
    fixed = var.detach()
    var = ops.where(fixed < eps, (var - fixed) + eps, var)
    losses = 0.5 * (var.log() + (input - target).square() / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


def margin_ranking(
    first: Tensor, second: Tensor, target: Tensor, margin: float, reduction: str
) -> Tensor:
    if not first.ndim == second.ndim == target.ndim:
        raise RuntimeError(
            "margin_ranking_loss: all tensors must have the same number of dims, but the shapes "
            f"are {list(first.shape)}, {list(second.shape)} and {list(target.shape)}"
        )
    return reduced((margin - target * (first - second)).clamp_min(0), reduction)


def hinge_embedding(input: Tensor, target: Tensor, margin: float, reduction: str) -> Tensor:
    apart = ops.where(target != 1, (margin - input).clamp_min(0), 0)
    return reduced(apart + ops.where(target != -1, input, 0), reduction)
