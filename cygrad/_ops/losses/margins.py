"""The hinge losses over classes."""

from collections.abc import Iterator

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.layer_arguments import check_floating
from cygrad._ops.losses.classification import check_classes
from cygrad._ops.losses.losses import reduced

_PAIRS_AT_ONCE = 1 << 22


def _check_scores(name: str, input: Tensor) -> None:
    check_floating(name, input)
    if input.ndim > 2 or (input.ndim and not input.shape[-1]):
        raise RuntimeError(
            f"{name} expects a vector or a matrix with at least one class, but got shape "
            f"{list(input.shape)}"
        )


def multi_margin(
    input: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None, reduction: str
) -> Tensor:
    if p not in (1, 2):
        raise ValueError("only p == 1 and p == 2 supported")
    _check_scores("multi_margin_loss", input)
    scores = input if input.ndim == 2 else input.reshape(1, -1)
    classes = target.reshape(1) if target.ndim == 0 else target
    check_classes(scores, classes, weight)
    losses = ops._multi_margin(scores, classes, p == 2, margin)
    if weight is not None:
        losses = losses * weight.gather(0, classes)
    return reduced(losses.view(target.shape), reduction)


def _excess(scores: Tensor, target: Tensor, margin: float) -> Tensor:
    classes = target.unsqueeze(1)
    others = ops.arange(scores.shape[1], device=scores.device) != classes
    return ops.where(others, (margin - scores.gather(1, classes) + scores).relu(), 0)


def single_losses(scores: Tensor, target: Tensor, squared: bool, margin: float) -> Tensor:
    excess = _excess(scores, target, margin)
    return (excess.square() if squared else excess).mean(1)


def single_backward(
    grad: Tensor, scores: Tensor, target: Tensor, squared: bool, margin: float
) -> Tensor:
    excess, scale = _excess(scores, target, margin), grad.unsqueeze(1) / scores.shape[1]
    raised = ops.where(excess <= 0, 0, 2 * excess * scale if squared else scale)
    return ops.scatter_add(raised, 1, target.unsqueeze(1), -raised.sum(1, True))


def multilabel_margin(input: Tensor, target: Tensor, reduction: str) -> Tensor:
    _check_scores("multilabel_margin_loss", input)
    count = input.shape[-1] if input.ndim else 1
    if target.shape != input.shape and (
        max(input.ndim, target.ndim) > 1 or target.numel() != count
    ):
        raise RuntimeError(
            f"inconsistent target size: {list(target.shape)} for input of size: {list(input.shape)}"
        )
    if target.is_floating_point() or target.is_complex():
        raise RuntimeError(f"expected a target of int64 classes, but found {target.dtype}")
    losses = ops._multilabel_margin(input.reshape(-1, count), target.reshape(-1, count).long())
    return reduced(losses.view(input.shape[:-1]), reduction)


def _pairs(scores: Tensor, target: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """For a few labels at a time: their classes, and how far each other is within their margins."""
    count = scores.shape[1]
    require((target >= -1) & (target < count), RuntimeError, "target is out of range")
    listed = (target < 0).cumsum(1) == 0
    classes = ops.where(listed, target, 0)
    others = (ops.scatter_add(ops.zeros_like(classes), 1, classes, listed.long()) == 0).unsqueeze(1)
    step = max(_PAIRS_AT_ONCE // max(scores.numel(), 1), 1)
    for some, counted in zip(classes.split(step, 1), listed.split(step, 1), strict=True):
        excess = (1 - scores.gather(1, some).unsqueeze(2) + scores.unsqueeze(1)).relu()
        yield some, ops.where(counted.unsqueeze(2) & others, excess, 0)


def multilabel_losses(scores: Tensor, target: Tensor) -> Tensor:
    total = scores.new_zeros(len(scores))
    for _, excess in _pairs(scores, target):
        total = total + excess.sum((1, 2))
    return total / scores.shape[1]


def multilabel_slopes(scores: Tensor, target: Tensor) -> Tensor:
    slopes = ops.zeros_like(scores)
    for classes, excess in _pairs(scores, target):
        within = (excess != 0).to(scores.dtype)
        slopes = ops.scatter_add(slopes + within.sum(1), 1, classes, -within.sum(2))
    return slopes
