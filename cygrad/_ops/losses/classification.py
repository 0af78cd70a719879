"""Losses whose targets are classes."""

from cygrad._core.dispatch.modes import is_recording
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.layer_arguments import check_same_dtype
from cygrad._ops.losses.losses import reduced
from cygrad._ops.precision import widened


def _check_weight(input: Tensor, weight: Tensor | None, classes: int) -> None:
    if weight is None:
        return
    if weight.shape != (classes,):
        raise RuntimeError(
            f"weight must hold one value for each of the {classes} classes, but has shape "
            f"{list(weight.shape)}"
        )
    check_same_dtype("the loss", input, weight)


def check_classes(input: Tensor, target: Tensor, weight: Tensor | None) -> None:
    shape, given = input.shape, target.shape
    if target.dtype is not ops.dtypes["int64"]:
        raise RuntimeError(f"expected a target of int64 classes, but found {target.dtype}")
    if len(shape) < 2:
        raise ValueError(f"Expected 2 or more dimensions (got {len(shape)})")
    if given != (shape[0], *shape[2:]):
        if given and given[0] != shape[0]:
            raise ValueError(
                f"Expected input batch_size ({shape[0]}) to match target batch_size ({given[0]})."
            )
        raise RuntimeError(f"Expected target size {[shape[0], *shape[2:]]}, got {list(given)}")
    _check_weight(input, weight, shape[1])


def _wide_dtype(tensor: Tensor) -> DType:
    return ops.promote_types(tensor.dtype, ops.dtypes["float32"])


def _shares(dtype: DType, target: Tensor, weight: Tensor | None, ignored: int) -> list[Tensor]:
    """Which samples count, a class that can be read for each, and its weight."""
    counted = target != ignored
    classes = ops.where(counted, target, 0)
    if weight is None:
        return [counted, classes, counted.to(dtype)]
    weights = ops.gather(weight.to(dtype), 0, classes.reshape(-1)).view(classes.shape)
    return [counted, classes, ops.where(counted, weights, 0)]


def picked_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignored: int, logits: bool
) -> Tensor:
    """The decomposition of `nll_loss`, and with `logits` of `cross_entropy`."""
    scores = ops.log_softmax(widened(input), 1) if logits else input
    counted, classes, shares = _shares(_wide_dtype(scores), target, weight, ignored)
    losses = ops.where(counted, -scores.gather(1, classes.unsqueeze(1)).squeeze(1) * shares, 0)
    if reduction != "none":
        losses = losses.sum() / shares.sum() if reduction == "mean" else losses.sum()
    return losses.to(input.dtype)


def _sample_gradients(
    grad: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignored: int
) -> tuple[Tensor, Tensor]:
    """Each sample's class, and the gradient of its unweighted loss, with a dim for classes."""
    grad = widened(grad)
    counted, classes, shares = _shares(grad.dtype, target, weight, ignored)
    scale = ops.where(counted, shares / shares.sum(), 0) if reduction == "mean" else shares
    return classes.unsqueeze(1), ops.where(counted, grad * scale, 0).unsqueeze(1)


def nll_backward(
    grad: Tensor,
    target: Tensor,
    weight: Tensor | None,
    shape: tuple[int, ...],
    reduction: str,
    ignored: int,
) -> Tensor:
    classes, scale = _sample_gradients(grad, target, weight, reduction, ignored)
    return ops.scatter_add(grad.new_zeros(shape), 1, classes, -scale.to(grad.dtype))


def cross_entropy_backward(
    grad: Tensor, input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignored: int
) -> Tensor:
    classes, scale = _sample_gradients(grad, target, weight, reduction, ignored)
    return ops.scatter_add(ops.softmax(widened(input), 1) * scale, 1, classes, -scale).to(
        input.dtype
    )


def _refuse_weight_gradient(weight: Tensor | None) -> None:
    if weight is not None and weight.requires_grad and is_recording():
        raise RuntimeError("this loss is not differentiable in `weight`, which requires grad")


def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, ignored: int, reduction: str
) -> Tensor:
    if input.ndim == 1:
        loss = nll_loss(input.unsqueeze(0), target.reshape(-1), weight, ignored, reduction)
        return loss.view(())
    _refuse_weight_gradient(weight)
    target = _as_classes(target)
    check_classes(input, target, weight)
    return ops._nll_loss(input, target, weight, reduction, ignored)


def _as_classes(target: Tensor) -> Tensor:
    return target.long() if target.dtype is ops.dtypes["uint8"] else target


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignored: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    if not 0 <= smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {smoothing}")
    if input.ndim == 1:
        target = target.unsqueeze(0) if target.is_floating_point() else target.reshape(-1)
        loss = cross_entropy(input.unsqueeze(0), target, weight, ignored, reduction, smoothing)
        return loss.view(())
    if target.ndim == input.ndim and target.shape == input.shape:
        return _against_probabilities(input, target, weight, ignored, reduction, smoothing)
    target = _as_classes(target)
    if weight is not None:
        _refuse_weight_gradient(weight)
    check_classes(input, target, weight)
    if not smoothing:
        return ops._cross_entropy(input, target, weight, reduction, ignored)
    scores = ops.log_softmax(widened(input), 1)
    weight = None if weight is None else widened(weight)
    counted, _, shares = _shares(scores.dtype, target, weight, ignored)
    uniform = ops.where(counted, -_by_class(scores, weight).mean(1), 0)
    picked = ops._nll_loss(scores, target, weight, "none", ignored)
    losses = (1 - smoothing) * picked + smoothing * uniform
    losses = losses.sum() / shares.sum() if reduction == "mean" else reduced(losses, reduction)
    return losses.to(input.dtype)


def _by_class(values: Tensor, weight: Tensor | None) -> Tensor:
    return values if weight is None else values * weight.view(-1, *[1] * (values.ndim - 2))


def _against_probabilities(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignored: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    if not target.is_floating_point():
        raise RuntimeError(
            f"Expected floating point type for target with class probabilities, got {target.dtype}"
        )
    if ignored >= 0:
        raise RuntimeError("ignore_index is not supported for floating point target")
    _check_weight(input, weight, input.shape[1])
    dtype = ops.promote_types(input.dtype, target.dtype)
    scores, target = ops.log_softmax(widened(input), 1), widened(target)
    if smoothing:
        target = target * (1 - smoothing) + smoothing / input.shape[1]
    return reduced(-_by_class(scores * target, weight).sum(1), reduction).to(dtype)


def one_hot(classes: Tensor, count: int) -> Tensor:
    if classes.dtype is not ops.dtypes["int64"]:
        raise RuntimeError(f"one_hot needs a tensor of int64, but got {classes.dtype}")
    if count == -1 and classes.numel():
        count = max(int(classes.max()) + 1, 1)
    if count <= 0:
        raise RuntimeError("one_hot needs a positive num_classes, or values to infer it from")
    require((classes >= 0) & (classes < count), RuntimeError, f"Classes must be in [0, {count})")
    return (classes.unsqueeze(-1) == ops.arange(count, device=classes.device)).long()


def multilabel_soft_margin(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str
) -> Tensor:
    losses = ops._logistic_loss(input, target, 1 - target)
    return reduced((losses if weight is None else losses * weight).mean(-1), reduction)
