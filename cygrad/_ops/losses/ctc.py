"""Connectionist temporal classification: the likelihood of labels, summed over alignments."""

import math
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import tensor as new_tensor
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require
from cygrad._ops.layer_arguments import check_floating
from cygrad._ops.losses.losses import reduced
from cygrad._ops.precision import widened


def _states(targets: Tensor, labels: Tensor, blank: int, longest: int) -> Tensor:
    """Each sample's labels, with blanks between and around them."""
    places = ops.arange(longest, device=labels.device)
    used = places < labels.unsqueeze(1)
    if targets.ndim == 1:
        targets = targets[ops.where(used, (labels.cumsum(0) - labels).unsqueeze(1) + places, 0)]
    own = ops.where(used, targets[:, :longest], blank)
    return ops.constant_pad_nd(
        ops.stack([ops.full_like(own, blank), own], 2).flatten(1), (0, 1), blank
    )


def _usable(skips: Tensor, steps: int, frames: Tensor, labels: Tensor) -> Tensor:
    """For each frame, sample and state, whether an alignment of all the labels passes there."""
    count, ends = skips.shape[1], 2 * labels.unsqueeze(1)
    places = ops.arange(count, device=skips.device)
    blanks = (places % 2 == 0).long()
    # A label comes one frame after the label before it, or two if a blank must part them.
    reached = ops.where((blanks == 0) & (places > 1), 2 - skips.long(), 0).cumsum(1)
    earliest = reached + blanks * (places > 0)
    following = reached.index_select(1, (places + blanks).clamp_max(count - 1))
    remaining = ops.where(places == ends, 0, reached.gather(1, ends) - following + blanks)
    latest = ops.where(places <= ends, frames.unsqueeze(1) - 1 - remaining, -1)
    times = ops.arange(steps, device=skips.device).view(-1, 1, 1)
    return (times >= earliest) & (times <= latest)


def _shares(logs: Tensor) -> Tensor:
    """`softmax` along the last dim, with zeros where there is nothing to share."""
    never = (logs == -math.inf).all(-1, True)
    return ops.where(never, 0, ops.softmax(ops.where(never, 0, logs), -1))


class _Lattice:
    """The totals of all paths to each state after each frame.

    They are float64, because the shares of paths are differences of sums over all the frames.
    """

    def __init__(
        self,
        scores: Tensor,
        targets: Tensor,
        frames: Tensor,
        labels: Tensor,
        blank: int,
        longest: int,
    ) -> None:
        steps, states = len(scores), _states(targets, labels, blank, longest)
        # Too many labels have no alignment, which is also what no frames give.
        self.frames, labels = ops.where(labels > longest, 0, frames), labels.clamp_max(longest)
        # A state follows itself, the one before, or the one before that if its label differs.
        skips = states != ops.constant_pad_nd(states, (2, 0), blank)[:, :-2]
        self.barred = ops.constant_pad_nd(skips.unsqueeze(2).double().log(), (0, 2))
        self.usable = _usable(skips, steps, self.frames, labels)
        self.classes = states.expand(steps, *states.shape)
        emissions = ops.where(self.usable, scores.gather(2, self.classes).double(), -math.inf)
        # Every path has one score of each frame, so what a frame's scores share can be set aside.
        peaks = emissions.detach().amax(2, True).nan_to_num(0.0, 0.0, 0.0)
        self.aside = peaks.sum((0, 2))
        start = emissions.new_zeros(len(states), 1)
        self.totals = [ops.constant_pad_nd(start, (0, 2 * longest), -math.inf)]
        for frame, emission in enumerate((emissions - peaks).unbind(0)):
            self.totals.append(self.ways(frame).logsumexp(-1) + emission)
        last = ops.stack(self.totals).gather(0, self.frames.view(1, -1, 1).expand(1, *states.shape))
        before_end = 2 * labels.unsqueeze(1) - ops.arange(states.shape[1], device=states.device)
        self.endings = ops.where((before_end == 0) | (before_end == 1), last[0], -math.inf)

    def ways(self, frame: int) -> Tensor:
        before = ops.constant_pad_nd(self.totals[frame], (2, 0), -math.inf)
        return before.unfold(1, 3, 1) + self.barred


def new_losses(scores: Tensor) -> Tensor:
    return scores.new_empty(scores.size(1), dtype=ops.dtypes["float64"])


def losses(*arguments: Any) -> Tensor:
    lattice = _Lattice(*arguments)
    return -(lattice.endings.logsumexp(1) + lattice.aside)


def backward(scores: Tensor, grad: Tensor, *arguments: Any) -> Tensor:
    lattice = _Lattice(scores, *arguments)
    final = _shares(lattice.endings)
    shares, found = ops.zeros_like(final), []
    for frame in reversed(range(len(scores))):
        shares = ops.where(lattice.frames.unsqueeze(1) == frame + 1, final, shares)
        shares = ops.where(lattice.usable[frame], shares, 0)
        found.append(shares)
        moved = ops.constant_pad_nd(
            shares.unsqueeze(2) * _shares(lattice.ways(frame)), (0, 0, 0, 2)
        )
        shares = moved[:, 2:, 0] + moved[:, 1:-1, 1] + moved[:, :-2, 2]
    shares = ops.stack(found[::-1]) * -grad.unsqueeze(1)
    return ops.scatter_add(shares.new_zeros(scores.shape), 2, lattice.classes, shares).to(
        scores.dtype
    )


def _lengths(values: Any, name: str, samples: int, limit: int) -> Tensor:
    lengths = (values if isinstance(values, Tensor) else new_tensor(values, device="cpu")).reshape(
        -1
    )
    if lengths.numel() and (lengths.is_floating_point() or lengths.is_complex()):
        raise RuntimeError(f"{name} must be integral")
    message = f"{name} must hold a length in [0, {limit}] for each of {samples} samples"
    if len(lengths) != samples:
        raise RuntimeError(f"{message}, but holds {len(lengths)}")
    lengths = lengths.long()
    require(lengths.clamp(0, limit) == lengths, RuntimeError, message, waits=True)
    return lengths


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
    (steps, samples, classes), device = scores.shape, scores.device
    frames = _lengths(input_lengths, "input_lengths", samples, steps).to(device)
    labels = _lengths(target_lengths, "target_lengths", samples, targets.size(-1))
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank must be one of the classes in [0, {classes}), but is {blank}")
    message = "targets must have a row for each sample, or be all labels in one row"
    if targets.ndim == 1 and samples > 1:
        require(labels.sum() == len(targets), RuntimeError, message, waits=True)
    elif targets.ndim != 1 and targets.shape[:-1] != (samples,):
        raise RuntimeError(message)
    longest = min(steps, targets.size(-1))
    if isinstance(target_lengths, (list, tuple)) and all(type(n) is int for n in target_lengths):
        longest = min(longest, max(target_lengths))
    labels, targets = labels.to(device), targets.to(device, labels.dtype)
    each = ops._ctc_loss(scores, targets, frames, labels, blank, longest)
    if zero_infinity:
        each = ops.where(each == math.inf, 0, each)
    if reduction == "mean":
        each = each / labels.clamp_min(1)
    return reduced(each.view(log_probs.shape[1:-1]), reduction).to(log_probs.dtype)
