"""Padding of the last dims. Amounts come in pairs, from the last dim back; negative ones cut."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor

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
    return ops._resample(input, tuple(("padded", *pair, mode) for pair in pairs), False)
