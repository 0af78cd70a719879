"""Fill tensors with initial values, in place and without recording."""

import math
from collections.abc import Callable
from typing import Any

import cygrad
from cygrad import Generator, Tensor, no_grad
from cygrad._core.dispatch.modes import batch_levels
from cygrad._core.dispatch.overriding import Overridable

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_",
    "normal_", "ones_", "orthogonal_", "sparse_", "trunc_normal_", "uniform_", "xavier_normal_",
    "xavier_uniform_", "zeros_",
]  # fmt: skip
__dir__ = __all__.copy

_GAINS = {
    **dict.fromkeys(["linear", "sigmoid", "conv1d", "conv2d", "conv3d"], 1.0),
    **dict.fromkeys(["conv_transpose1d", "conv_transpose2d", "conv_transpose3d"], 1.0),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}
_MOSTLY_WITHIN = 0.3  # With more of the mass than this, `trunc_normal_` tries normal draws.
_SELDOM = 0.02  # Trials that are accepted less often give way to the quantile function.


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a deviation that makes up for a nonlinearity. `param` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        if isinstance(param, bool) or not isinstance(param, int | float | None):
            raise ValueError(f"negative_slope {param} is not a valid number")
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    return _GAINS[nonlinearity]


@no_grad()
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly from [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
    return tensor.normal_(mean, std, generator=generator)


def _normal_trial(
    like: Tensor, mean: float, std: float, a: float, b: float, generator: Generator | None
) -> tuple[Tensor, Tensor]:
    values = cygrad.empty_like(like).normal_(mean, std, generator=generator)
    return values, (values < a) | (values > b)


def _uniform_trial(
    like: Tensor, mean: float, std: float, a: float, b: float, peak: float, generator: Any
) -> tuple[Tensor, Tensor]:
    values = cygrad.empty_like(like).uniform_(a, b, generator=generator)
    levels = cygrad.empty_like(like).uniform_(generator=generator).log_()
    return values, levels > ((values - mean) / std).square() / -2 - peak


def _resolves(tensor: Tensor, mean: float, std: float) -> bool:
    """Whether the dtype's steps are so fine that rounding cannot have every trial refused."""
    limits = cygrad.finfo(tensor.dtype)
    return 4 * limits.eps * max(abs(mean), limits.tiny) < std < limits.max / 64


def _accepted(tensor: Tensor, trial: Callable[[], tuple[Tensor, Tensor]]) -> Tensor:
    """A trial gives values, and flags for those that are refused."""
    values, missing = trial()
    while missing.any():
        others, refused = trial()
        values, missing = cygrad.where(missing, others, values), missing & refused
    return tensor.copy_(values)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    low, high = (a - mean) / std, (b - mean) / std
    # The distribution function is accurate in its lower tail, so work on that side.
    side = -1 if low + high > 0 else 1
    ends = sorted(math.erfc(-side * end / math.sqrt(2)) / 2 for end in (low, high))
    if not a <= b or ends[1] == 0:
        raise ValueError(f"a normal of mean {mean} and std {std} has no mass in [{a}, {b}]")
    mass, peak = ends[1] - ends[0], min(max(0, low), high) ** 2 / -2
    # PyTorch draws again until all values are accepted, which is followed here where it is quick.
    if tensor.is_cpu and not batch_levels() and _resolves(tensor, mean, std):
        if mass > _MOSTLY_WITHIN:
            return _accepted(tensor, lambda: _normal_trial(tensor, mean, std, a, b, generator))
        if mass * math.sqrt(2 * math.pi) > _SELDOM * (high - low) * math.exp(peak) > 0:
            how = mean, std, a, b, peak, generator
            return _accepted(tensor, lambda: _uniform_trial(tensor, *how))
    levels = uniform_(cygrad.empty_like(tensor, dtype=cygrad.float64), ends[0], ends[1], generator)
    return tensor.copy_((cygrad.special.ndtri(levels) * (side * std) + mean).clamp(a, b))


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


def _require_dims(tensor: Tensor, name: str, least: int, most: float = math.inf) -> None:
    if not least <= tensor.ndim <= most:
        wanted = {least: f"{least}", math.inf: f"{least} or more"}.get(most, f"{least} to {most}")
        raise ValueError(f"{name} needs a tensor with {wanted} dimensions, not {tensor.ndim}")


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity."""
    _require_dims(tensor, "eye_", 2, 2)
    tensor.zero_().diagonal().fill_(1)
    return tensor


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many channels as it can, unchanged."""
    _require_dims(tensor, "dirac_", 3, 5)
    if tensor.shape[0] % groups:
        raise ValueError("dim 0 must be divisible by groups")
    centres = tensor.zero_()[(..., *(length // 2 for length in tensor.shape[2:]))]
    for group in centres.chunk(groups):
        group.diagonal().fill_(1)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _require_dims(tensor, "a fan in or fan out", 2)
    window = math.prod(tensor.shape[2:])
    return tensor.shape[1] * window, tensor.shape[0] * window


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fans = dict(zip(("fan_in", "fan_out"), _calculate_fan_in_and_fan_out(tensor), strict=True))
    if mode.lower() not in fans:
        raise ValueError(f"Mode {mode} not supported, please use fan_in or fan_out")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fans[mode.lower()], 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Any) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly, with a variance of 2 gain² / (fan in + fan out)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with a variance of 2 gain² / (fan in + fan out)."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with a variance of gain² / fan. `a` is the leaky slope."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with a variance of gain² / fan. `a` is the leaky slope."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw orthonormal rows or columns, whichever are fewer, with trailing dims flattened."""
    _require_dims(tensor, "orthogonal_", 2)
    if tensor.numel() == 0:
        return tensor
    rows, columns = tensor.flatten(1).shape
    dtype = cygrad.promote_types(tensor.dtype, cygrad.float32)
    drawn = normal_(tensor.new_empty((rows, columns), dtype=dtype), generator=generator)
    q, r = cygrad.linalg.qr(drawn.T if rows < columns else drawn)
    q = q * (r.diagonal().sgn() * gain)  # These signs make every such matrix equally likely.
    return tensor.copy_((q.T if rows < columns else q).reshape(tensor.shape))


@no_grad()
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draw a matrix normally, then zero this share of each column at random."""
    _require_dims(tensor, "sparse_", 2, 2)
    rows, columns = normal_(tensor, 0.0, std, generator).shape
    for column in range(columns if rows else 0):
        order = cygrad.randperm(rows, generator=generator, device=tensor.device)
        tensor[order[: max(math.ceil(sparsity * rows), 0)], column] = 0
    return tensor


for _name in ("constant_", "kaiming_uniform_", "normal_", "uniform_"):  # As in PyTorch.
    globals()[_name] = Overridable(globals()[_name], __name__, _name)
