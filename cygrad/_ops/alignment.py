"""Connectionist temporal classification: the likelihood of labels, summed over alignments."""

import math
from typing import Any

import numpy as np

from cygrad._core.conversion import from_numpy
from cygrad._core.registry import ops
from cygrad._core.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating
from cygrad._ops.losses import reduced
from cygrad._ops.precision import widened


def _integers(values: Any, name: str) -> Any:
    array = values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise RuntimeError(f"{name} must be integral")
    return array.astype(np.int64)


def _lengths(values: Any, name: str, samples: int, limit: int) -> Any:
    lengths = _integers(values, name).reshape(-1)
    if len(lengths) != samples or lengths.min() < 0 or lengths.max() > limit:
        raise RuntimeError(
            f"{name} must hold a length in [0, {limit}] for each of {samples} samples, but is "
            f"{lengths.tolist()}"
        )
    return lengths


def _states(targets: Any, lengths: Any, blank: int) -> Any:
    """Each sample's labels, with blanks between and around them."""
    used = np.arange(lengths.max()) < lengths[:, None]
    if targets.ndim == 2 and len(targets) == len(lengths):
        targets = targets[:, : used.shape[1]][used]
    if targets.shape != (lengths.sum(),):
        raise RuntimeError("targets must have a row for each sample, or be all labels in one row")
    states = np.full((len(lengths), 2 * used.shape[1] + 1), blank)
    states[:, 1::2][used] = targets
    return states


def _log_likelihood(log_probs: Tensor, states: Any, frames: Any, labels: Any) -> Tensor:
    def placed(array: Any) -> Tensor:
        return from_numpy(array).to(log_probs.device)

    # A state follows itself, the one before, or the one before that if its label differs.
    moves = np.zeros((*states.shape, 3))
    moves[:, 2:, 0] = np.where(states[:, 2:] == states[:, :-2], -math.inf, 0)
    barred = placed(moves).to(log_probs.dtype)
    emissions = log_probs.gather(2, placed(states).expand(len(log_probs), *states.shape))
    totals = ops.constant_pad_nd(
        emissions.new_zeros(len(states), 1), (0, states.shape[1] - 1), -math.inf
    )
    history = [totals]
    for emission in emissions.unbind(0):
        before = ops.constant_pad_nd(totals, (2, 0), -math.inf).unfold(1, 3, 1)
        totals = (before + barred).logsumexp(-1) + emission
        history.append(totals)
    last = ops.stack(history)[placed(frames), placed(np.arange(len(states)))]
    endings = placed(2 * labels[:, None] + np.arange(2))
    return ops.constant_pad_nd(last, (1, 0), -math.inf).gather(1, endings).logsumexp(1)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int,
    reduction: str,
    zero_infinity: bool,
) -> Tensor:
    check_floating("ctc_loss", log_probs)
    if log_probs.ndim not in (2, 3) or not log_probs.numel():
        raise RuntimeError(
            "log_probs must have shape (frames, samples, classes) or (frames, classes), and not "
            f"be empty, but has shape {list(log_probs.shape)}"
        )
    scores = widened(log_probs if log_probs.ndim == 3 else log_probs.unsqueeze(1))
    steps, samples, classes = scores.shape
    frames = _lengths(input_lengths, "input_lengths", samples, steps)
    labels = _lengths(target_lengths, "target_lengths", samples, targets.size(-1))
    states = _states(_integers(targets.long(), "targets"), labels, blank)
    if states.min() < 0 or states.max() >= classes:
        raise RuntimeError(f"blank and the targets must be classes in [0, {classes})")
    heard = from_numpy((np.arange(steps)[:, None] < frames)[..., None]).to(scores.device)
    scores = ops.where(heard, scores, -math.inf)
    # A term of zero whose gradient, the probabilities, is what log_softmax would cancel.
    mass = scores.exp().sum((0, 2))
    losses = (mass - mass.detach()) - _log_likelihood(scores, states, frames, labels)
    if zero_infinity:
        losses = ops.where(losses == math.inf, 0, losses)
    if reduction == "mean":
        losses = losses / from_numpy(labels.clip(1)).to(scores.device)
    return reduced(losses.view(log_probs.shape[1:-1]), reduction).to(log_probs.dtype)
