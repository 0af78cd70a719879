"""Triangles and diagonals of matrices."""

from collections.abc import Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.views.views import diagonal_backward


def _inside(rows: int, columns: int, diagonal: int, upper: bool, device: Device | None) -> Tensor:
    """The mask of a triangle, as windows on one flag for each diagonal."""
    diagonal = max(-rows, min(diagonal, columns))
    flags = (ops.ge if upper else ops.le)(ops.arange(-rows, columns, device=device), diagonal)
    return ops.slice(flags.unfold(0, columns, 1), 0, rows, 0, -1)


def triangle(tensor: Tensor, diagonal: int, upper: bool) -> Tensor:
    if tensor.ndim < 2:
        name = "triu" if upper else "tril"
        raise RuntimeError(f"{name}: input tensor must have at least 2 dimensions")
    return ops._triangle(tensor, max(-(2**62), min(diagonal, 2**62)), upper)


def by_mask(tensor: Tensor, diagonal: int, upper: bool) -> Tensor:
    rows, columns = tensor.shape[-2:]
    return ops.where(_inside(rows, columns, diagonal, upper, tensor.device), tensor, False)


def indices(
    rows: int, columns: int, offset: int, dtype: DType | None, device: Device | None, upper: bool
) -> Tensor:
    if rows < 0 or columns < 0:
        raise RuntimeError(f"row and col must be non-negative, but got {rows} and {columns}")
    offset = max(-rows, min(offset, columns))
    # The rows that keep something, and among them those that keep every column.
    if upper:
        top, bottom = 0, min(rows, columns - offset)
        whole = min(bottom, max(0, 1 - offset))
    else:
        top, bottom = max(0, -offset), rows
        whole = max(0, bottom - max(top, columns - 1 - offset))
    cut = bottom - top - whole
    shortest = columns - offset - bottom + 1 if upper else top + offset + 1
    total = whole * columns + cut * shortest + cut * (cut - 1) // 2 if columns else 0
    if total >= 1 << 59:
        raise RuntimeError(f"a triangle of {rows} rows and {columns} columns has too many elements")
    narrow = dtype is ops.dtypes["int32"]
    steps = ops.zeros((2, total), dtype=dtype if narrow else ops.dtypes["int64"], device=device)
    if total == 0:
        return steps.to(dtype)
    # Both indices are running sums of steps, which are 0 and 1 except where a row starts.
    edges = ops.arange(top + offset, bottom + offset, device=device)
    firsts = edges.clamp_min(0) if upper else ops.zeros_like(edges)
    lasts = ops.full_like(edges, columns - 1) if upper else edges.clamp_max(columns - 1)
    starts = (lasts - firsts + 1).cumsum(0)[:-1]
    steps[1] = 1
    steps[0, 0], steps[1, 0] = top, max(0, offset) if upper else 0
    steps[0].index_fill_(0, starts, 1)
    steps[1].index_copy_(0, starts, (firsts[1:] - lasts[:-1]).to(steps.dtype))
    return steps.cumsum(1, dtype=steps.dtype).to(dtype)


def diag_embed(tensor: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    if tensor.ndim == 0:
        raise IndexError("diag_embed needs a tensor with at least one dimension")
    *shape, length = tensor.shape
    first, second = normalize_dim(dim1, tensor.ndim + 1), normalize_dim(dim2, tensor.ndim + 1)
    for dim in (first, second) if first < second else (second, first):
        shape.insert(dim, length + abs(offset))
    return diagonal_backward(tensor, shape, offset, dim1, dim2)


def diag(tensor: Tensor, diagonal: int) -> Tensor:
    if tensor.ndim not in (1, 2):
        raise RuntimeError(f"diag(): Supports 1D or 2D tensors. Got {tensor.ndim}D")
    return tensor.diag_embed(diagonal) if tensor.ndim == 1 else tensor.diagonal(diagonal).clone()


def trace(tensor: Tensor) -> Tensor:
    if tensor.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {tensor.ndim}")
    return tensor.diagonal().sum()


def fill_diagonal(tensor: Tensor, value: complex, wrap: bool) -> Tensor:
    if tensor.ndim < 2 or (tensor.ndim > 2 and len(set(tensor.shape)) > 1):
        raise RuntimeError(
            "fill_diagonal_ needs a matrix, or more dims of equal length, but got shape "
            f"{list(tensor.shape)}"
        )
    line = tensor
    while line.ndim > 1:
        line = line.diagonal()
    line.fill_(value)
    if wrap and tensor.ndim == 2:
        rows, columns = tensor.shape
        for start in range(columns + 1, rows, columns + 1):
            tensor.diagonal(-start).fill_(value)
    return tensor


def block_diag(tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        return ops.empty((1, 0))
    for position, tensor in enumerate(tensors):
        if tensor.ndim > 2:
            raise RuntimeError(
                "block_diag: Input tensors must have 2 or fewer dimensions. "
                f"Input {position} has {tensor.ndim} dimensions"
            )
    blocks = [tensor if tensor.ndim == 2 else tensor.reshape(1, -1) for tensor in tensors]
    bands, before, after = [], 0, sum(block.shape[1] for block in blocks)
    for block in blocks:
        rows, columns = block.shape
        after -= columns
        left, right = block.new_zeros((rows, before)), block.new_zeros((rows, after))
        bands.append(ops.cat([left, block, right], 1))
        before += columns
    return ops.cat(bands)
