"""Connectionist temporal classification: the likelihood of labels, summed over alignments."""

import math
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.layer_arguments import check_floating
from cygrad._ops.losses.losses import reduced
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
    if targets.ndim == 1 and len(lengths) == 1:
        targets = targets[None]
    if targets.ndim == 2 and len(targets) == len(lengths):
        targets = targets[:, : used.shape[1]][used]
    if targets.shape != (lengths.sum(),):
        raise RuntimeError("targets must have a row for each sample, or be all labels in one row")
    states = np.full((len(lengths), 2 * used.shape[1] + 1), blank)
    states[:, 1::2][used] = targets
    return states


def _usable(states: Any, steps: int, frames: Any, labels: Any) -> Any:
    """For each frame, sample and state, whether an alignment of all the labels passes there."""
    places, each = np.arange(states.shape[1]), np.arange(len(states))
    # A label comes one frame after the label before it, or two if a blank must part them.
    waits = np.zeros_like(states)
    waits[:, 3::2] = 1 + (states[:, 3::2] == states[:, 1:-2:2])
    reached, blanks = waits.cumsum(1), places % 2 == 0
    earliest = reached + (blanks & (places > 0))
    following = reached[:, np.minimum(places + blanks, len(places) - 1)]
    remaining = reached[each, 2 * labels][:, None] - following + blanks
    remaining[each, 2 * labels] = 0
    latest = np.where(places <= 2 * labels[:, None], frames[:, None] - 1 - remaining, -1)
    times = np.arange(steps)[:, None, None]
    return (times >= earliest) & (times <= latest)


def _log_likelihood(log_probs: Tensor, states: Any, frames: Any, labels: Any) -> Tensor:
    """In float64, because the shares of paths are differences of sums over all the frames."""

    def placed(array: Any) -> Tensor:
        return from_numpy(array).to(log_probs.device)

    # A state follows itself, the one before, or the one before that if its label differs.
    moves = np.zeros((*states.shape, 3))
    moves[:, 2:, 0] = np.where(states[:, 2:] == states[:, :-2], -math.inf, 0)
    barred, steps = placed(moves), len(log_probs)
    emissions = log_probs.gather(2, placed(states).expand(steps, *states.shape)).double()
    emissions = ops.where(placed(_usable(states, steps, frames, labels)), emissions, -math.inf)
    # Every path has one score of each frame, so what a frame's scores share can be set aside.
    peaks = emissions.detach().amax(2, True).nan_to_num(0.0, 0.0, 0.0)
    totals = ops.constant_pad_nd(
        emissions.new_zeros(len(states), 1), (0, states.shape[1] - 1), -math.inf
    )
    history = [totals]
    for emission in (emissions - peaks).unbind(0):
        before = ops.constant_pad_nd(totals, (2, 0), -math.inf).unfold(1, 3, 1)
        totals = (before + barred).logsumexp(-1) + emission
        history.append(totals)
    last = ops.stack(history)[placed(frames), placed(np.arange(len(states)))]
    endings = placed(2 * labels[:, None] + np.arange(2))
    ends = ops.constant_pad_nd(last, (1, 0), -math.inf).gather(1, endings)
    return ends.logsumexp(1) + peaks.sum((0, 2))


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
    losses = -_log_likelihood(scores, states, frames, labels)
    if zero_infinity:
        losses = ops.where(losses == math.inf, 0, losses)
    if reduction == "mean":
        losses = losses / from_numpy(labels.clip(1)).to(scores.device)
    return reduced(losses.view(log_probs.shape[1:-1]), reduction).to(log_probs.dtype)
