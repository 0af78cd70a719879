"""The forms of elementwise operators, for the cases in which a zero stays zero."""

from collections.abc import Callable
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor import formats
from cygrad._core.tensor.dtypes import can_cast, promote_types
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import stored
from cygrad._ops.sparse.headers import is_sparse, stored_in
from cygrad._ops.sparse.patterns import Pattern


def would_fill(action: str) -> NotImplementedError:
    return NotImplementedError(
        f"{action} would fill in the zeros of a sparse tensor. Use its values(), or to_dense()."
    )


def mapped(tensor: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    own = stored.parts(tensor)
    return own.holding(stored.unshared(function(own.values), tensor))


def _beside(other: Any, tensor: Tensor, pattern: Pattern) -> Any:
    """A number or a dense tensor, for each entry of a sparse one that it broadcasts to."""
    if not isinstance(other, Tensor) or not other.ndim:
        return other
    if not stored.broadcasts_to(other, tensor):
        raise RuntimeError(
            f"a sparse tensor of shape {list(tensor.shape)} cannot be broadcast against "
            f"{list(other.shape)}"
        )
    if other.device is not tensor.device:
        raise RuntimeError(
            f"Expected tensors on one device, not {tensor.device} and {other.device}"
        )
    return stored.picked(other, pattern, tensor.ndim)


def check_alike(left: Tensor, right: Tensor) -> None:
    if left.shape != right.shape:
        raise RuntimeError(
            f"a sparse tensor is not broadcast, but the shapes are {list(left.shape)} and "
            f"{list(right.shape)}"
        )
    if is_sparse(left) and is_sparse(right) and left.sparse_dim() != right.sparse_dim():
        raise RuntimeError(
            f"the tensors have {left.sparse_dim()} and {right.sparse_dim()} sparse dims"
        )


def add(left: Any, right: Any, alpha: Any) -> Tensor:
    if not (isinstance(left, Tensor) and isinstance(right, Tensor)):
        if (right if isinstance(left, Tensor) else left) != 0:  # Python's `sum` starts at 0.
            raise would_fill("adding a number")
        if is_sparse(left):
            return mapped(left, lambda values: values + right)
        return mapped(right, lambda values: ops.add(left, values, alpha=alpha))
    check_alike(left, right)
    if not is_sparse(left):
        return add_into(left.to(promote_types(left.dtype, right.dtype)), right, alpha, copies=True)
    if not is_sparse(right):
        return add(right if alpha == 1 else right * alpha, left, 1)
    first, second = stored.parts(left), stored.parts(right)
    if first.pattern is second.pattern:
        return first.holding(ops.add(first.values, second.values, alpha=alpha))
    indices = ops.cat([first.pattern.indices, second.pattern.indices], 1)
    values = ops.cat([first.values, second.values if alpha == 1 else second.values * alpha])
    return stored.in_layout(values, Pattern(indices, first.pattern.sizes), first.layout)


def add_into(dense: Tensor, sparse: Tensor, alpha: Any, copies: bool = False) -> Tensor:
    values, pattern, _ = stored.parts(sparse)
    if not can_cast(values.dtype, dense.dtype):
        raise RuntimeError(
            f"result type {values.dtype} can't be cast to the desired output type {dense.dtype}"
        )
    values = (values if alpha == 1 else ops.add(0, values, alpha=alpha)).to(dense.dtype)
    put = ops.index_put if copies else ops.index_put_
    return put(dense, pattern.coordinates, values, True)


def sub(left: Any, right: Any, alpha: Any) -> Tensor:
    return add(left, right, -alpha)


def rsub(left: Tensor, right: Any, alpha: Any) -> Tensor:
    return add(right, left, -alpha)


def mul(left: Any, right: Any) -> Tensor:
    if not is_sparse(left):
        left, right = right, left
    own = stored.parts(left)
    if not is_sparse(right):
        return own.holding(own.values * _beside(right, left, own.pattern))
    check_alike(left, right)
    other = stored.parts(right)
    if other.pattern is own.pattern:
        return own.holding(own.values * other.values)
    positions = shared = own.pattern.coordinates[0][:0]
    if other.pattern.count:
        positions, is_there = other.pattern.merged.find(own.pattern.keys)
        shared = is_there.nonzero().view(-1)
    values = own.values[shared] * other.pattern.merge(other.values)[positions[shared]]
    return ops._sparse(values, own.pattern.subset(shared), own.layout)


def div(left: Any, right: Any, rounding_mode: str | None = None) -> Tensor:
    if is_sparse(right):
        raise would_fill("using it as a divisor")
    own = stored.parts(left)
    divisors = _beside(right, left, own.pattern)
    return own.holding(ops.div(own.values, divisors, rounding_mode=rounding_mode))


def power(base: Any, exponent: Any) -> Tensor:
    if isinstance(exponent, Tensor) or not exponent.real > 0:
        raise would_fill("a power that is not a positive number")
    return mapped(base, lambda values: values**exponent)


def clamp(tensor: Tensor, low: Any, high: Any) -> Tensor:
    if isinstance(low, Tensor) or isinstance(high, Tensor) or not (low or 0) <= 0 <= (high or 0):
        raise would_fill("clamping to other than numbers around zero")
    return mapped(tensor, lambda values: values.clamp(low, high))


def masked_fill(tensor: Tensor, mask: Tensor, value: Any) -> Tensor:
    if is_sparse(mask) or isinstance(value, Tensor) or value != 0:
        raise would_fill("masked_fill, unless with 0 under a dense mask,")
    own = stored.parts(tensor)
    return own.holding(own.values.masked_fill(_beside(mask, tensor, own.pattern), 0))


def clone(tensor: Tensor, memory_format: Any) -> Tensor:
    if memory_format is not None and memory_format is not formats.preserve_format:
        raise RuntimeError(f"a sparse tensor has no memory format, such as {memory_format}")
    entries = stored_in(tensor)
    if not tensor._is_differentiated():  # There is no need to merge its entries.
        return ops._sparse(entries.values.clone(), entries.pattern, entries.layout)
    return mapped(tensor, ops.clone)


def alias(tensor: Tensor) -> Tensor:
    own = stored.parts(tensor)
    return own.holding(own.values)


def to_copy(tensor: Tensor, dtype: Any, device: Any) -> Tensor:
    values, pattern, layout = stored.parts(tensor)
    values = ops._to_copy(values, dtype, device)
    if values.device is not tensor.device:
        pattern = pattern.moved(pattern.indices.to(values.device), pattern.sizes)
    return ops._sparse(values, pattern, layout)
