"""How a Jacobian is laid out: the directions that probe it, and its blocks."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor


def standard_basis(
    tensors: Sequence[Tensor], start: int = 0, stop: int | None = None
) -> list[Tensor]:
    """Rows of the identity over all the tensors' elements, cut into a batch for each tensor."""
    stop = sum(tensor.numel() for tensor in tensors) if stop is None else stop
    basis, offset = [], 0
    for tensor in tensors:
        block = ops.zeros(stop - start, tensor.numel(), dtype=tensor.dtype, device=tensor.device)
        block.diagonal(start - offset).fill_(1)
        basis.append(block.view(stop - start, *tensor.shape))
        offset += tensor.numel()
    return basis


def column_blocks(columns: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    """One result's Jacobian for each input, from its tangents along their standard basis."""
    blocks, start = [], 0
    for each in inputs:
        part = columns[start : start + each.numel()].movedim(0, -1)
        blocks.append(part.reshape(columns.shape[1:] + each.shape))
        start += each.numel()
    return blocks
