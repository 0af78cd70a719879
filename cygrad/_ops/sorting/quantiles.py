"""Quantiles, from sorted rows."""

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require

_OUT_OF_RANGE = "quantile() q must be in the range [0, 1]"


def _ranks(ordered: Tensor, q: Tensor, skip_nan: bool) -> Tensor:
    """Where each quantile lies in each sorted row. In float64, for rows beyond 2 ** 24."""
    last = ordered.shape[-1] - 1
    if skip_nan:
        return q.double() * (last - ordered.isnan().sum(-1, True)).clamp_min(0)
    return ops.where(ordered[..., -1:].isnan(), last, q.double() * last)


def quantile(
    tensor: Tensor, q: Tensor | float, dim: int | None, keepdim: bool, how: str, skip_nan: bool
) -> Tensor:
    rounders = {"linear": ops.floor, "midpoint": ops.floor, "lower": ops.floor}
    rounders |= {"higher": ops.ceil, "nearest": ops.round}
    if how not in rounders:
        raise RuntimeError(f"quantile() interpolation must be one of {list(rounders)}, not {how!r}")
    if tensor.numel() == 0 or not tensor.is_floating_point():
        raise RuntimeError("quantile() needs a floating point tensor that is not empty")
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            raise RuntimeError(_OUT_OF_RANGE)
        q = ops.full((), q, dtype=ops.dtypes["float64"], device=tensor.device)
    elif q.ndim > 1 or q.dtype is not tensor.dtype:
        raise RuntimeError("quantile() q must be a scalar or 1D tensor with the input's dtype")
    else:
        require((q >= 0) & (q <= 1), RuntimeError, _OUT_OF_RANGE, waits=True)
    rows = tensor.reshape(-1) if dim is None else ops.atleast_1d(tensor).movedim(dim, -1)
    ordered = rows.sort()[0]
    ranks = _ranks(ordered, q.reshape(-1), skip_nan)
    if q.dtype is not ranks.dtype and ordered.shape[-1] <= 2**24:
        # A rank that is whole but for the rounding of q must not fall to the one below.
        ranks = ranks.float()
    below = rounders[how](ranks.detach())
    found = ordered.gather(-1, below.long())
    if how in ("linear", "midpoint"):
        above = ordered.gather(-1, ranks.detach().ceil().long())
        found = ops.lerp(found, above, (ranks - below).to(found.dtype) if how == "linear" else 0.5)
    shape = list(rows.shape[:-1])
    if keepdim and dim is None:
        shape = [1] * tensor.ndim
    elif keepdim and dim is not None and tensor.ndim:
        shape.insert(dim % tensor.ndim, 1)
    return found.movedim(-1, 0).reshape((*q.shape, *shape))
