"""Sparse tensors from their indices and values. The indices are always checked, and copied."""

import weakref
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor import formats
from cygrad._core.tensor.conversion import as_tensor
from cygrad._core.tensor.size import Size
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse.headers import is_sparse, stored_in
from cygrad._ops.sparse.patterns import INDEX, Pattern


def _values_of(values: Any, indices: Any, dtype: Any, device: Any, pin_memory: bool) -> Tensor:
    if is_sparse(values) or is_sparse(indices):
        raise TypeError("the indices and values of a sparse tensor are dense")
    if device is None:
        device = next((x.device for x in (values, indices) if isinstance(x, Tensor)), None)
    found = as_tensor(values, dtype=dtype, device=device)
    found = found.view(1) if found.ndim == 0 else found
    return found.pin_memory() if pin_memory else found


def _integers(given: Any, name: str, ndim: int, device: Any) -> Tensor:
    found = as_tensor(given, device=device)
    is_whole = not (found.is_floating_point() or found.is_complex())
    if found.numel() and (found.dtype is ops.dtypes["bool"] or not is_whole):
        raise RuntimeError(f"{name} must be integers, but have {found.dtype}")
    if found.ndim != ndim:
        raise RuntimeError(f"{name} must have {ndim} dims, but have shape {list(found.shape)}")
    return found.to(INDEX)


def _sparse_sizes(indices: Tensor, values: Tensor, size: Any, least: tuple[int, ...] = ()) -> Size:
    """Checks the indices against the size, or finds the smallest that holds them."""
    count = len(indices)
    if not count:
        raise NotImplementedError("a sparse tensor needs at least one sparse dim")
    if indices.shape[1] != len(values):
        raise RuntimeError(f"there are {indices.shape[1]} indices, but {len(values)} values")
    lowest, highest = [0] * count, [-1] * count
    if len(values):
        lowest, highest = indices.amin(1).tolist(), indices.amax(1).tolist()
    if size is None:
        size = (*least, *[each + 1 for each in highest[len(least) :]], *values.shape[1:])
    size = Size(size)
    if len(size) < count or size[count:] != values.shape[1:]:
        raise RuntimeError(
            f"size {list(size)} does not fit {count} sparse dims and values of shape "
            f"{list(values.shape)}"
        )
    for dim, (low, high) in enumerate(zip(lowest, highest, strict=True)):
        if low < 0 or high >= size[dim]:
            raise RuntimeError(
                f"index {low if low < 0 else high} is out of bounds for sparse dim {dim} with size "
                f"{size[dim]}"
            )
    return size[:count]


def _finish(values: Tensor, pattern: Pattern, layout: Any, requires_grad: bool) -> Tensor:
    """A leaf's memory is shared, so that its updates are seen. Other history might be rewritten."""
    owner = values if values._base is None else values._base
    tensor: Tensor = ops._sparse(values if owner.is_leaf else values.clone(), pattern, layout)
    if owner.is_leaf:
        stored_in(tensor).source = weakref.ref(owner)
    return tensor.requires_grad_() if requires_grad else tensor


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A sparse tensor with `values[k]` at the place `indices[:, k]`. Values at one place add up.

    It keeps the history of `values`, whose further dims stay dense. Given only a size, it has no
    entries. `check_invariants=False` allows skipping the checks, which cygrad never does.
    """
    if values is None and (indices is None) != (size is None):
        tensor = empty(indices if size is None else size, dtype, device, formats.sparse_coo)
        return tensor.requires_grad_(requires_grad)
    if indices is None or values is None:
        raise TypeError("sparse_coo_tensor() takes indices and values, or only a size")
    values = _values_of(values, indices, dtype, device, pin_memory)
    indices = _integers(indices, "indices", 2, values.device)
    pattern = Pattern(indices, _sparse_sizes(indices, values, size), ordered=bool(is_coalesced))
    if is_coalesced and not (pattern.keys[1:] > pattern.keys[:-1]).all():
        raise RuntimeError("is_coalesced is set, but the indices repeat or are out of order")
    return _finish(values, pattern, formats.sparse_coo, requires_grad)


def _compressed(starts: Any, others: Any, values: Tensor, size: Any, layout: Any) -> Pattern:
    is_csr = layout is formats.sparse_csr
    names = ("crow_indices", "col_indices") if is_csr else ("ccol_indices", "row_indices")
    if isinstance(starts, Tensor) and starts.ndim > 1:
        raise NotImplementedError("compressed layouts take no batch dims; use sparse_coo_tensor")
    starts = _integers(starts, names[0], 1, values.device)
    others = _integers(others, names[1], 1, values.device)
    if size is not None:
        size = Size(size)
        size = size if is_csr or len(size) < 2 else (size[1], size[0], *size[2:])
        if len(size) < 2 or len(starts) != size[0] + 1:
            raise RuntimeError(f"{len(starts)} {names[0]} do not fit the size")
    if not len(starts) or not (
        (starts[0] == 0) & (starts[-1] == len(others)) & (starts[1:] >= starts[:-1]).all()
    ):
        raise RuntimeError(f"{names[0]} must rise from 0 to the number of entries, {len(others)}")
    indices = ops.stack([ops.repeat_interleave(starts.diff(), output_size=len(others)), others])
    sizes = _sparse_sizes(indices, values, size, (len(starts) - 1,))
    pattern = Pattern(indices, sizes, distinct=True, grouped=True)
    pattern.ordered = bool((pattern.keys[1:] > pattern.keys[:-1]).all())
    if pattern.merged.count < pattern.count:
        raise RuntimeError(f"{names[1]} name a place twice; sparse_coo_tensor sums such entries")
    return pattern if is_csr else pattern.transposed


def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """A sparse matrix whose row `i` has the entries from `crow_indices[i]` up to the next.

    No place may come twice. The other arguments are as in `sparse_coo_tensor`.
    """
    values = _values_of(values, col_indices, dtype, device, pin_memory)
    pattern = _compressed(crow_indices, col_indices, values, size, formats.sparse_csr)
    return _finish(values, pattern, formats.sparse_csr, requires_grad)


def sparse_csc_tensor(
    ccol_indices: Any,
    row_indices: Any,
    values: Any,
    size: Any = None,
    *,
    dtype: Any = None,
    device: Any = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """`sparse_csr_tensor`, by columns."""
    values = _values_of(values, row_indices, dtype, device, pin_memory)
    pattern = _compressed(ccol_indices, row_indices, values, size, formats.sparse_csc)
    return _finish(values, pattern, formats.sparse_csc, requires_grad)


def empty(shape: Any, dtype: Any, device: Any, layout: Any, model: Tensor | None = None) -> Tensor:
    """A sparse tensor with no entries. What is None is taken from the model."""
    shape = Size(shape)
    if model is not None:
        dtype, device = dtype or model.dtype, model.device if device is None else device
        layout = layout or model.layout
    count = len(shape) if layout is formats.sparse_coo else 2
    if model is not None and model.layout is layout:
        count = model.sparse_dim()
    if not 0 < count <= len(shape):
        raise RuntimeError(f"a tensor of shape {list(shape)} cannot have the layout {layout}")
    values = ops.empty((0, *shape[count:]), dtype=dtype, device=device)
    indices = ops.empty((count, 0), dtype=INDEX, device=values.device)
    return ops._sparse(values, Pattern(indices, shape[:count]), layout)


def parts_of(tensor: Tensor) -> tuple[Any, ...]:
    """What a sparse tensor is saved as. PyTorch's checkpoints have the same."""
    values, size = tensor._values(), tensor.shape
    if tensor.layout is formats.sparse_coo:
        return tensor._indices(), values, size, tensor.is_coalesced()
    if tensor.layout is formats.sparse_csr:
        return tensor.crow_indices(), tensor.col_indices(), values, size
    return tensor.ccol_indices(), tensor.row_indices(), values, size


def from_parts(layout: Any, parts: tuple[Any, ...]) -> Tensor:
    if layout is formats.sparse_coo:
        return sparse_coo_tensor(*parts[:3], is_coalesced=any(parts[3:]))
    return (sparse_csr_tensor if layout is formats.sparse_csr else sparse_csc_tensor)(*parts)
