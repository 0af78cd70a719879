"""How fast the logarithm of a gamma draw moves with the shape, if its quantile is held fixed."""

from collections.abc import Callable, Sequence

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops import pieces

_FIRST_TERM_SUFFICES = -40  # Below this logarithm, the distribution function is a power.
_TAIL_UNDERFLOWS = 650  # Minus the logarithm of a density at which differences start to fail.


def _by_differences(shape: Sequence[int], concentration: Tensor, logs: Tensor) -> Tensor:
    """-(dP/da) / (x density), for the distribution function P."""
    a, logs = concentration.double(), logs.double()
    x, step = logs.exp(), 1e-3 * ops.minimum(a, a.sqrt())

    def difference(tail: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        near = tail(a + step, x) - tail(a - step, x)
        far = tail(a + 2 * step, x) - tail(a - 2 * step, x)
        return (8 * near - far) / (12 * step)

    # The smaller tail has its relative precision, where the larger one has rounded to 1.
    change = ops.where(ops.igamma(a, x) < 0.5, -difference(ops.igamma), difference(ops.igammac))
    # Far out, each tail is nearly a geometric series.
    rarity, above, below = a.lgamma() + x - a * logs, x - a + 1, a + 1 - x
    high = (logs - a.digamma() + 1 / above) / above
    low = ((a + 1) * ((a + 1).digamma() - logs) + x / below) / (a * below)
    slope = ops.where(rarity > _TAIL_UNDERFLOWS, ops.where(x > a, high, low), change * rarity.exp())
    return ops.where(logs < _FIRST_TERM_SUFFICES, low, slope)


def log_slope(concentration: Tensor, logs: Tensor) -> Tensor:
    operands = concentration, logs
    return pieces.computed(logs.shape, logs.dtype, logs.device, _by_differences, *operands)
