"""Local response normalisation, in float64, where the squares of float32 fit."""

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.precision import unit_of


def local_response_norm(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    if input.ndim < 3:
        raise ValueError(
            f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)"
        )
    if not input.numel():
        return input
    if size < 1:
        raise RuntimeError(f"local_response_norm needs a size of at least 1, but got {size}")
    return ops._local_response(input, size, alpha, beta, k)


def _window_sums(terms: Tensor, before: int, after: int) -> Tensor:
    before, after = min(before, terms.shape[1]), min(after, terms.shape[1])
    padded = ops.constant_pad_nd(terms, (*[0, 0] * (terms.ndim - 2), before, after))
    return padded.unfold(1, before + after + 1, 1).sum(-1)


def _measured(
    input: Tensor, size: int, alpha: float, k: float
) -> tuple[Tensor, Tensor, Tensor | float]:
    """The values and the bases of their divisors, in a unit for each position, and that unit."""
    values = input.double()
    unit: Tensor | float = 1.0
    if values.dtype is input.dtype:
        unit = (unit_of(values, 1) * 2.0**-200).clamp_min(1)
        values = values / unit
    squares = _window_sums(values.square(), size // 2, (size - 1) // 2)
    return values, squares * (alpha / size) + k / unit / unit, unit


def respond(input: Tensor, size: int, alpha: float, beta: float, k: float) -> Tensor:
    values, bases, unit = _measured(input, size, alpha, k)
    return (values * bases**-beta * unit ** (1 - 2 * beta)).to(input.dtype)


def respond_backward(
    grad: Tensor, input: Tensor, size: int, alpha: float, beta: float, k: float
) -> Tensor:
    values, bases, unit = _measured(input, size, alpha, k)
    direct = grad * bases**-beta
    shared = _window_sums(direct * values / bases, (size - 1) // 2, size // 2)
    total = direct - values * shared * (2 * beta * alpha / size)
    return (total * unit ** (-2 * beta)).to(input.dtype)
