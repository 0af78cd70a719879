"""Writes to sparse tensors, and sums of sparse gradients."""

from cygrad._core.dispatch.modes import is_recording
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import can_cast
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.tangents import dual_levels_in
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import inherit_history, is_sparse, prepare_write, stored_in


def _is_transformed(*tensors: Tensor) -> bool:
    return any(each._is_batched() for each in tensors) or bool(dual_levels_in(tensors))


def overwrite(target: Tensor, result: Tensor) -> Tensor:
    """Make a tensor what a new result is. Its values keep their memory if the places stay."""
    if not is_sparse(result) or result.shape != target.shape or result.device is not target.device:
        raise RuntimeError("a sparse tensor can only be overwritten by one of its shape and device")
    if not can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    if _is_transformed(target, result):
        raise NotImplementedError("vmap and forward mode take no write to a sparse tensor")
    result = result.to(target.dtype).to_sparse(layout=target.layout)
    recorded = is_recording() and (target.requires_grad or result.requires_grad)
    if recorded and result.grad_fn is None:
        raise NotImplementedError("this write to a sparse tensor cannot be recorded")
    prepare_write(target, recorded)
    old, new = stored_in(target), stored_in(result)
    if new.pattern is old.pattern and not recorded and 0 not in old.values.stride():
        old.values.copy_(new.values)
    else:
        old.pattern, old.values, old.source = new.pattern, new.values, None
    if recorded:
        inherit_history(target, result)
    return target


def accumulated(leaf: Tensor, total: Tensor | None, grad: Tensor) -> Tensor:
    """The new `.grad`, where the leaf, its gradient so far or the new one is sparse."""
    if is_sparse(leaf):
        pattern = stored.pattern_of(leaf)
        pattern = pattern if pattern.distinct else pattern.merged
        grad = ops._sparse(stored.entries_at(grad, pattern, leaf.layout), pattern, leaf.layout)
    if total is None:
        return grad.clone()
    if is_recording() or _is_transformed(total, grad) or not is_sparse(grad):
        return total + grad
    return total + grad if not is_sparse(total) and 0 in total.stride() else total.add_(grad)
