"""Logarithms of sums of exponentials, whole or running.

A term's gradient is its share, `exp(term - result)`. The rounding of a large result scales all
shares alike, so the result serves only as a shift, and the shares are divided by their sum.
"""

from collections.abc import Sequence
from itertools import accumulate

from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import inexact, widened
from cygrad._ops.reductions.reductions import restore
from cygrad._ops.sorting.scans import by_doubling, discounted_sums


def logsumexp(tensor: Tensor, dim: Sequence[int], keepdim: bool) -> Tensor:
    tensor = inexact(tensor)
    if tensor.numel() == 0:
        return tensor.sum(dim, keepdim).log()
    wide = widened(tensor)
    peak = ops._finite_or_zero((wide.real if wide.is_complex() else wide).amax(dim, True))
    total = ops._exp_difference(wide, peak).sum(dim, keepdim).log_()
    total.add_(peak if keepdim else peak.view(total.shape))
    return total if wide is tensor else total.to(tensor.dtype)


def _shares(terms: Tensor, shift: Tensor) -> Tensor:
    return ops._share_of_logsumexp(shift.new_ones(()), terms, shift)


def _usable(total: Tensor) -> Tensor:
    """A sum of shares as a divisor. It is 0 if all terms are -inf, and NaN if one is +inf."""
    return ops.where(total.abs() > 0, total, 1)


def logsumexp_backward(
    grad: Tensor, tensor: Tensor, result: Tensor, dim: Sequence[int], keepdim: bool
) -> Tensor:
    grad, result = (restore(each, tensor.shape, dim, keepdim) for each in (grad, result))
    shares = _shares(widened(tensor), widened(result.detach()))
    return shares * (widened(grad) / _usable(shares.sum(dim, True)))


def _complex_log_add(total: Tensor, term: Tensor) -> Tensor:
    grows = term.real > total.real
    larger, smaller = ops.where(grows, term, total), ops.where(grows, total, term)
    return ops.where(larger.real.isinf(), larger, larger + (smaller - larger).exp().log1p())


def logcumsumexp(tensor: Tensor, dim: int) -> Tensor:
    axis = normalize_dim(dim, tensor.ndim)
    if tensor.numel() <= 1:
        return tensor.clone()
    if tensor.is_complex():
        # The branch of each logarithm follows the one before, so the steps cannot be regrouped.
        return ops.stack([*accumulate(tensor.unbind(dim), _complex_log_add)], dim)
    return by_doubling(tensor.double(), axis, ops.logaddexp).to(tensor.dtype)


def logcumsumexp_backward(grad: Tensor, tensor: Tensor, result: Tensor, dim: int) -> Tensor:
    if tensor.numel() <= 1:
        return ops._share_of_logsumexp(grad, tensor, result)
    grad, tensor, shift = (widened(x).movedim(dim, -1) for x in (grad, tensor, result.detach()))
    carried = _shares(shift[..., :-1], shift[..., 1:])
    totals = discounted_sums(_shares(tensor, shift).flip(-1), carried.flip(-1)).flip(-1)
    grad = grad / _usable(totals)
    return ops._share_of_logsumexp(discounted_sums(grad, carried), tensor, shift).movedim(-1, dim)
