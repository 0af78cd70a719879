"""Padding of the last dims. Amounts come in pairs, from the last dim back; negative ones cut."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import widened

_WORTH_MARGINS = 1 << 15  # From this size on, filling the margins alone beats filling everything.


def _pairs(input: Tensor, pad: Sequence[int]) -> list[tuple[int, int, int]]:
    """For each padded dim in order, its length and the amounts before and after."""
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise RuntimeError(
            f"Padding needs two amounts for each of at most {input.ndim} dims, but got {list(pad)}"
        )
    shape = input.shape
    return [(shape[-1 - i], pad[2 * i], pad[2 * i + 1]) for i in reversed(range(len(pad) // 2))]


def constant(input: Tensor, pad: Sequence[int], value: complex) -> Tensor:
    pairs = _pairs(input, pad)
    first = input.ndim - len(pairs)
    if any(length + min(before, 0) + min(after, 0) < 0 for length, before, after in pairs):
        raise RuntimeError(f"Padding {list(pad)} cuts more than a shape of {list(input.shape)} has")
    shape = (*input.shape[:first], *map(sum, pairs))
    by_margins = input.numel() >= _WORTH_MARGINS
    output = inside = input.new_empty(shape) if by_margins else input.new_full(shape, value)
    for dim, (length, before, after) in enumerate(pairs, first):
        start, end = max(before, 0), max(after, 0)
        kept = length + before + after - start - end
        if kept < length:
            input = input.narrow(dim, start - before, kept)
        if by_margins:
            inside.narrow(dim, 0, start).fill_(value)
            inside.narrow(dim, start + kept, end).fill_(value)
        if start or end:
            inside = inside.narrow(dim, start, kept)
    inside.copy_(input)
    return output


def constant_backward(grad: Tensor, pad: Sequence[int]) -> Tensor:
    return ops.constant_pad_nd(grad, [-amount for amount in pad])


def pad(input: Tensor, pad: Sequence[int], mode: str, value: float | None) -> Tensor:
    if mode == "constant":
        return ops.constant_pad_nd(input, pad, value or 0)
    if mode not in ("reflect", "replicate", "circular"):
        raise NotImplementedError(f"Unrecognised padding mode {mode}")
    if value:
        raise RuntimeError(f'Padding mode "{mode}" doesn\'t take in value argument')
    pairs = _pairs(input, pad)
    if not 1 <= len(pairs) <= 3 or not 1 <= input.ndim - len(pairs) <= 2:
        raise NotImplementedError(
            f"{mode} padding takes 1 to 3 dims, with one or two dims before them, but got "
            f"{list(pad)} for a shape of {list(input.shape)}"
        )
    for length, before, after in pairs:
        kept = length + min(before, 0) + min(after, 0)
        limit = {"reflect": length - 1, "circular": kept}.get(mode, max(before, after))
        least = 0 if mode == "circular" else 1
        if max(before, after) > limit or min(length, length + before + after) < least:
            raise RuntimeError(
                f"{mode} padding of ({before}, {after}) does not fit a dim of length {length}"
            )
    return ops._pad_with_copies(input, pad, mode)


def allocate(input: Tensor, pad: Sequence[int], sign: int) -> Tensor:
    """With the margins added, or for a negative sign taken off."""
    shape = list(input.shape)
    for i in range(len(pad) // 2):
        shape[-1 - i] += sign * (pad[2 * i] + pad[2 * i + 1])
    return input.new_empty(shape)


def _runs(length: int, before: int, after: int, mode: str) -> list[tuple[int, int, int]]:
    """The parts of a padded dim in order: their lengths, lowest sources and steps."""
    padded = length + before + after
    low, high = (min(max(edge, 0), padded) for edge in (before, length + before))
    left, right = (low, 0, 0), (padded - high, length - 1, 0)
    if mode == "reflect":
        left, right = (low, before - low + 1, -1), (padded - high, length - 1 - after, -1)
    elif mode == "circular":  # It wraps around what is left after cutting.
        left, right = (low, high - low - before, 1), (padded - high, low - before, 1)
    return [run for run in (left, (high - low, low - before, 1), right) if run[0]]


def with_copies(input: Tensor, pad: Sequence[int], mode: str) -> Tensor:
    for dim, (length, before, after) in enumerate(_pairs(input, pad), -len(pad) // 2):
        parts = []
        for count, source, step in _runs(length, before, after, mode):
            part = input.narrow(dim, source, count if step else 1)
            shape = list(part.shape)
            shape[dim] = count
            parts.append(part.flip(dim) if step < 0 else part.expand(shape))
        input = ops.cat(parts or [input.narrow(dim, 0, 0)], dim)
    return input.contiguous()


def with_copies_backward(grad: Tensor, pad: Sequence[int], mode: str) -> Tensor:
    totals = widened(grad)
    for dim, (padded, before, after) in enumerate(_pairs(grad, pad), -len(pad) // 2):
        shape = list(totals.shape)
        shape[dim] = padded - before - after
        given, totals, start = totals, totals.new_zeros(shape), 0
        for count, source, step in _runs(shape[dim], before, after, mode):
            part = given.narrow(dim, start, count)
            part = part.flip(dim) if step < 0 else part if step else part.sum(dim, True)
            totals.narrow(dim, source, count if step else 1).add_(part)
            start += count
    return totals.to(grad.dtype)
