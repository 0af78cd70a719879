"""A step length that meets the strong Wolfe conditions.

Nocedal and Wright, Numerical Optimization (2006), algorithms 3.5 and 3.6.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from cygrad import Tensor


class Point(NamedTuple):
    """The objective at a distance `t` along the search direction."""

    t: float
    loss: float
    grad: Tensor
    slope: float


def _cubic_minimum(a: Point, b: Point, lower: float, upper: float) -> float:
    """Where the cubic through both points is least, within bounds (equation 3.59)."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    try:
        d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
        d2 = math.sqrt(d1 * d1 - a.slope * b.slope)
        t = b.t - (b.t - a.t) * (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2)
    except (ValueError, ZeroDivisionError):  # It has no minimum.
        t = math.nan
    return (lower + upper) / 2 if math.isnan(t) else min(max(t, lower), upper)


def strong_wolfe(
    probe: Callable[[float], Point],
    start: Point,
    t: float,
    scale: float,
    budget: int,
    sufficient_decrease: float = 1e-4,
    curvature: float = 0.9,
    shortest_move: float = 1e-9,
) -> Point:
    """Try `t`, and up to `budget` more distances. `scale` is the direction's largest element."""

    def is_too_high(point: Point) -> bool:
        return not point.loss <= start.loss + sufficient_decrease * point.t * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -curvature * start.slope

    def by_loss(a: Point, b: Point) -> tuple[Point, Point]:
        return (b, a) if b.loss < a.loss or math.isnan(a.loss) else (a, b)

    # Go further until an acceptable point lies between the last two.
    before, point, spent = start, probe(t), 0
    while True:
        if spent >= budget:
            return by_loss(start, point)[0]
        if is_too_high(point) or (spent > 1 and point.loss >= before.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        t = _cubic_minimum(before, point, point.t + 0.01 * (point.t - before.t), 10 * point.t)
        before, point, spent = point, probe(t), spent + 1

    low, high = by_loss(before, point)
    was_near_end = False
    for _ in range(spent, budget):
        left, right = sorted((low.t, high.t))
        if (right - left) * scale < shortest_move:
            break
        t = _cubic_minimum(low, high, left, right)
        # Trials that keep to one end of the bracket would hardly shrink it.
        margin = 0.1 * (right - left)
        is_near_end = min(right - t, t - left) < margin
        if is_near_end and (was_near_end or not left < t < right):
            t, is_near_end = min(max(t, left + margin), right - margin), False
        was_near_end = is_near_end
        point = probe(t)
        if is_too_high(point) or point.loss >= low.loss:
            low, high = by_loss(low, point)
        elif is_flat(point):
            return point
        else:
            low, high = point, low if point.slope * (high.t - low.t) >= 0 else high
    return low
