"""Drawing categories in proportion to the weights in each row of a matrix."""

import math

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.checks import require


def checked_peaks(weights: Tensor) -> Tensor:
    """The largest weight of each row."""
    largest = weights.amax(-1, keepdim=True)
    valid = (weights.amin(-1, keepdim=True) >= 0) & (largest < math.inf)
    message = "probability tensor contains either `inf`, `nan` or element < 0"
    require(valid, RuntimeError, message, waits=True)
    message = "invalid multinomial distribution (sum of probabilities <= 0)"
    require(largest > 0, RuntimeError, message, waits=True)
    return largest


def room_for_picks(weights: Tensor, draws: Tensor) -> Tensor:
    return draws.new_empty(draws.shape, dtype=ops.dtypes["int64"])


def pick(weights: Tensor, draws: Tensor) -> Tensor:
    """Each draw in [0, 1) picks the category in whose share of its row's total it falls."""
    largest = checked_peaks(weights)
    bounds = (weights.double() / largest).cumsum(-1)
    points = draws * bounds[:, -1:]
    if draws.shape[-1] == 1:
        return (bounds <= points).sum(-1, True)
    return ops.searchsorted(bounds, points, right=True)


def room_for_one(rates: Tensor, waits: Tensor) -> Tensor:
    return rates.new_empty((rates.size(0), 1), dtype=ops.dtypes["int64"])


def first_to_ring(rates: Tensor, waits: Tensor) -> Tensor:
    return (rates.double() / checked_peaks(rates) / waits).argmax(-1, True)
