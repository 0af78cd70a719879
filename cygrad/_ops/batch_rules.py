"""How the kernels of each family run on a batch.

A rule gets the declaration, the levels among the arguments, and the arguments. It runs with nothing
recorded, and calls the kernel, or other operators, on the whole batch at once.
"""

from collections.abc import Callable
from typing import Any

from cygrad._core.declaration import Declaration
from cygrad._core.formats import contiguous_format, dim_order, preserve_format
from cygrad._core.levels import Level, levels_in, lift, lower
from cygrad._core.operator import TypeCode
from cygrad._core.registry import ops
from cygrad._core.size import normalize_dim
from cygrad._core.tensor import Tensor
from cygrad._ops.batches import on_whole_batch, ranks_in, shifted_dims
from cygrad._ops.indexing import without_masks

Levels = tuple[Level, ...]
Arguments = tuple[Any, ...]

_RANKS = {"dot": (1, 1), "mv": (2, 1), "mm": (2, 2), "bmm": (3, 3)}


def _each_tensor(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, (tuple, list)) and any(isinstance(x, (Tensor, tuple)) for x in value):
        return tuple(_each_tensor(function, each) for each in value)
    return value


def _kernel(declaration: Declaration, args: Arguments) -> Any:
    assert declaration.kernel is not None
    return declaration.kernel(*args)


def composed(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    return _kernel(declaration, args)


def leading(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    return on_whole_batch(declaration.kernel, levels, args)


def copies(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    """Like pointwise operators, these broadcast from the last dim."""
    if declaration.name == "clone" and args[1] is not None:
        return _clone_in_format(args[0], args[1], levels)
    ndim = max(ranks_in(args))
    if ndim > args[0].ndim:
        raise RuntimeError(f"{declaration.name}: the source has more dims than the destination")
    return on_whole_batch(declaration.kernel, levels, args, ndim)


def _clone_in_format(tensor: Tensor, form: Any, levels: Levels) -> Tensor:
    if form is preserve_format:
        return tensor.clone()
    order = dim_order(form, tensor.ndim)
    copy = lower(tensor.permute(order), levels).clone(memory_format=contiguous_format)
    return lift(copy, levels).permute([order.index(dim) for dim in range(len(order))])


def along_dims(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    ranks = set(ranks_in(args))
    if len(ranks) > 1:
        return loop(declaration, levels, args)
    (ndim,) = ranks
    shifted = list(args)
    for position, (name, kind, _, _) in enumerate(declaration.parameters):
        if name in ("dim", "dims"):
            if args[position] is None and kind == TypeCode.integer:
                return loop(declaration, levels, args)
            shifted[position] = shifted_dims(args[position], ndim, len(levels))
    results = on_whole_batch(declaration.kernel, levels, (*shifted,), 1)
    return results if ndim else _each_tensor(lambda result: result.squeeze(-1), results)


def products(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    left, right = args
    if (left.ndim, right.ndim) != _RANKS[declaration.name] or left.shape[:-2] != right.shape[:-2]:
        raise RuntimeError(f"{declaration.name} cannot multiply {left.shape} and {right.shape}")
    if right.ndim > 1:
        return _matrix_product(left, right, levels)
    rows = left if left.ndim > 1 else left.unsqueeze(0)
    return _matrix_product(rows, right.unsqueeze(1), levels).reshape(left.shape[:-1])


def _matrix_product(left: Tensor, right: Tensor, levels: Levels) -> Tensor:
    # With one factor shared, the batch folds into one large product.
    if right.ndim == 2 and not levels_in(right):
        product = ops.matmul(lower(left, levels), right)
    elif left.ndim == 2 and not levels_in(left):
        product = ops.matmul(lower(right, levels).mT, left.t()).mT
    else:
        product = ops.matmul(lower(left, levels, False), lower(right, levels, False))
    return lift(product, levels)


def indexing(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    """The indexed dims go first, and the batch's own positions join the indices."""
    tensor, indices, *rest = args
    if declaration.name == "index_select":
        return _index_select(*args)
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


def _index_select(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = normalize_dim(dim, tensor.ndim)
    if tensor.ndim == 0:
        return _index_select(tensor.unsqueeze(0), 0, index).view(())
    if not levels_in(index):
        levels = levels_in(tensor)
        return lift(ops.index_select(lower(tensor, levels), dim + len(levels), index), levels)
    shape = (*tensor.shape[:dim], index.numel(), *tensor.shape[dim + 1 :])
    return tensor.gather(dim, index.view(-1, *[1] * (tensor.ndim - dim - 1)).expand(shape))


def never(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    raise RuntimeError(
        f"vmap: {declaration.name.strip('_')} cannot be batched, because the shape of its result "
        "depends on the data"
    )


def loop(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    """The fallback: one call for each element."""

    def element(tensor: Tensor, position: int) -> Tensor:
        if levels[0] not in (own := levels_in(tensor)):
            return tensor
        return lift(lower(tensor, own).select(0, position), own[1:])

    def joined(*parts: Tensor) -> Tensor:
        if any(part.shape != parts[0].shape for part in parts):
            never(declaration, levels, args)
        return lift(ops.stack([lower(part, levels[1:]) for part in parts]), levels)

    results = []
    for position in range(levels[0].size):
        own = tuple(_each_tensor(lambda t, i=position: element(t, i), each) for each in args)  # type: ignore[misc]
        rest = levels_in(own)
        results.append(loop(declaration, rest, own) if rest else _kernel(declaration, own))
    if declaration.mutates:
        return None
    return joined(*results) if isinstance(results[0], Tensor) else tuple(map(joined, *results))


_RULES = {
    rule.__name__: rule
    for rule in (composed, leading, copies, along_dims, products, indexing, never, loop)
}


def run(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    rule = declaration.batch
    return _RULES[rule](declaration, levels, args) if isinstance(rule, str) else rule(*args)
