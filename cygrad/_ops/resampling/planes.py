"""A plane is what the last dims of a tensor hold at one place of the dims before them."""

from collections.abc import Sequence

from cygrad._core.tensor.tensor import Tensor

# A decomposition gathers as many elements at once as its job has, and at least this many.
_LEAST_GATHERED = 1 << 18


def empty(input: Tensor, size: Sequence[int]) -> Tensor:
    """Unset planes of another size."""
    return input.new_empty((*input.shape[: -len(size)], *size))


def tap_groups(input: Tensor, count: int, width: int) -> list[range]:
    """The `width` taps of `count` windows of the last dim, in groups that fit in memory."""
    if input.numel() == 0:
        return [range(1)]  # One tap gives the empty result its shape.
    results = max(input.numel() // input.shape[-1] * count, 1)
    group = max(max(input.numel(), _LEAST_GATHERED) // results, 1)
    return [range(start, min(start + group, width)) for start in range(0, width, group)]
