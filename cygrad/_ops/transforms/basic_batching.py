"""How the products, copies and indexing that other operators are composed of run on a batch."""

from collections.abc import Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import contiguous_format, dim_order, preserve_format
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in, lift, lower
from cygrad._ops.indexing.indexing import without_masks


def clone(tensor: Tensor, form: Any) -> Tensor:
    levels = levels_in(tensor)
    if form is None or form is preserve_format:
        return lift(lower(tensor, levels).clone(), levels)
    order = dim_order(form, tensor.ndim)
    copy = lower(tensor.permute(order), levels).clone(memory_format=contiguous_format)
    return lift(copy, levels).permute([order.index(dim) for dim in range(len(order))])


def dot(left: Tensor, right: Tensor) -> Tensor:
    return _product("dot", left, right, (1, 1))


def mv(left: Tensor, right: Tensor) -> Tensor:
    return _product("mv", left, right, (2, 1))


def mm(left: Tensor, right: Tensor) -> Tensor:
    return _product("mm", left, right, (2, 2))


def bmm(left: Tensor, right: Tensor) -> Tensor:
    return _product("bmm", left, right, (3, 3))


def _product(name: str, left: Tensor, right: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (left.ndim, right.ndim) != ranks or left.shape[:-2] != right.shape[:-2]:
        raise RuntimeError(f"{name} cannot multiply {left.shape} and {right.shape}")
    if right.ndim > 1:
        return _matrix_product(left, right)
    rows = left if left.ndim > 1 else left.unsqueeze(0)
    return _matrix_product(rows, right.unsqueeze(1)).reshape(left.shape[:-1])


def _matrix_product(left: Tensor, right: Tensor) -> Tensor:
    levels = levels_in((left, right))
    # With one factor shared, the batch folds into one large product.
    if right.ndim == 2 and not levels_in(right):
        product = ops.matmul(lower(left, levels), right)
    elif left.ndim == 2 and not levels_in(left):
        product = ops.matmul(lower(right, levels).mT, left.t()).mT
    else:
        product = ops.matmul(lower(left, levels, False), lower(right, levels, False))
    return lift(product, levels)


def index(tensor: Tensor, indices: Sequence[Any]) -> Any:
    return _indexed(tensor, indices)


def index_put(tensor: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool) -> None:
    _indexed(tensor, indices, values, accumulate)


def _indexed(tensor: Tensor, indices: Sequence[Any], *rest: Any) -> Any:
    """The indexed dims go first, and the batch's own positions join the indices."""
    levels = levels_in((tensor, indices, rest))
    if any(levels_in(each) and each.dtype is ops.dtypes["bool"] for each in indices):
        raise RuntimeError(
            "vmap: a batched boolean mask cannot index, because the shape of the result would "
            "depend on the data; use where() or masked_fill()"
        )
    plain = without_masks(tensor.shape, indices)
    dims = [dim for dim, index in enumerate(plain) if index is not None]
    block = max(plain[dim].ndim for dim in dims)
    front = tensor.movedim(dims, list(range(len(dims))))
    whole = [
        ops.arange(level.size, device=tensor.device).view(-1, *[1] * (len(levels) - i - 1 + block))
        for i, level in enumerate(levels)
    ]
    whole += [lower(plain[dim], levels, False, block) for dim in dims]
    start = dims[0] if dims[-1] - dims[0] + 1 == len(dims) else 0
    places = list(range(block)), list(range(start, start + block))
    if not rest:
        return lift(ops.index(lower(front, levels), whole), levels).movedim(*places)
    values, accumulate = rest
    ndim = front.ndim - len(dims) + block
    while values.ndim > ndim and values.shape[0] == 1:
        values = values.squeeze(0)
    values = values.view((1,) * (ndim - values.ndim) + values.shape).movedim(*places[::-1])
    ops.index_put_(lower(front, levels), whole, lower(values, levels, False), accumulate)
    return None


def index_select(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = normalize_dim(dim, tensor.ndim)
    if tensor.ndim == 0:
        return index_select(tensor.unsqueeze(0), 0, index).view(())
    if not levels_in(index):
        levels = levels_in(tensor)
        return lift(ops.index_select(lower(tensor, levels), dim + len(levels), index), levels)
    shape = (*tensor.shape[:dim], index.numel(), *tensor.shape[dim + 1 :])
    return tensor.gather(dim, index.view(-1, *[1] * (tensor.ndim - dim - 1)).expand(shape))
