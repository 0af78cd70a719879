"""Formulas in which large counts, concentrations and degrees of freedom do not cancel.

A log-density near 1 can be a difference of terms near n log n. So the work is done in float64, and
for large n Stirling's series takes those terms out on paper.
"""

import functools
import math
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._ops.checks import anywhere
from cygrad.distributions.utils import _times_log

_LOG_ROOT_TWO_PI = 0.5 * math.log(math.tau)
_SERIES_FROM = 20.0  # From here on, the terms below are all that float64 can tell.
_LARGE = 1e3  # Up to here, plain formulas are faster and lose less than 1e-11.


def result_dtype(*values: Any) -> cygrad.dtype:
    """That of a formula in these tensors or numbers."""
    floats = [each for each in values if isinstance(each, Tensor) and each.is_floating_point()]
    dtypes = [each.dtype for each in floats if each.ndim] or [each.dtype for each in floats]
    return functools.reduce(cygrad.promote_types, dtypes or [cygrad.get_default_dtype()])


def widened(first: Tensor, *others: Any) -> tuple[Any, ...]:
    """Their `result_dtype`, and then each as a tensor of float64."""
    wide = first.double()
    rest = (each.double() if isinstance(each, Tensor) else wide.new_tensor(each) for each in others)
    return result_dtype(first, *others), wide, *rest


def safe_log(x: Tensor) -> Tensor:
    """At 0 it has no slope, so that a weight of 0 on it gives no NaN in a gradient."""
    is_zero = x == 0
    return x.masked_fill(is_zero, 1).log().masked_fill(is_zero, -math.inf)


def _in_inverse_squares(a: Tensor, *coefficients: float) -> Tensor:
    square, total = a.reciprocal().square(), cygrad.full_like(a, coefficients[-1])
    for each in reversed(coefficients[:-1]):
        total = total * square + each
    return total


def stirling_rest(a: Tensor) -> Tensor:
    """lgamma(a) - ((a - 1/2) log a - a + log(2 pi) / 2), which nears 1 / 12a."""
    is_small = a < _SERIES_FROM
    small, large = a.where(is_small, 1), a.masked_fill(is_small, _SERIES_FROM)
    series = _in_inverse_squares(large, 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188) / large
    direct = small.lgamma() - (small - 0.5) * small.log() + small - _LOG_ROOT_TWO_PI
    return cygrad.where(is_small, direct, series)


def digamma_rest(a: Tensor) -> Tensor:
    """log a - digamma(a), which nears 1 / 2a."""
    is_small = a < _SERIES_FROM
    small, large = a.where(is_small, 1), a.masked_fill(is_small, _SERIES_FROM)
    series = _in_inverse_squares(large, 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132) / large
    return cygrad.where(is_small, small.log() - small.digamma(), (series + 0.5) / large)


def _log_ratio(x: Tensor, a: Tensor, log_x: Tensor, log_a: Tensor) -> Tensor:
    """log(x / a), with its relative precision where the two are close."""
    is_close = (x - a).abs() < 0.5 * a
    near = ((x - a).where(is_close, 0) / a.where(is_close, 1)).log1p()
    return cygrad.where(is_close, near, log_x - log_a)


def deviance(
    a: Tensor, x: Tensor, log_a: Tensor | None = None, log_x: Tensor | None = None
) -> Tensor:
    """a log(a / x) - a + x. Logarithms that are given stand in where a value has underflowed."""
    log_a = (safe_log(a) if log_a is None else log_a).masked_fill(a == 0, 0)
    log_x = safe_log(x) if log_x is None else log_x
    return x - a - _times_log(a, _log_ratio(x, a, log_x, log_a))


def log_rising(a: Tensor, step: Tensor | float) -> Tensor:
    """lgamma(a + step) - lgamma(a)."""
    end = a + step
    if not anywhere(a > _LARGE):
        return end.lgamma() - a.lgamma()
    leading = (a - 0.5) * (step / a).log1p() - step + step * end.log()
    return leading + (stirling_rest(end) - stirling_rest(a))


def log_gamma_density(a: Tensor, x: Tensor, log_x: Tensor | None = None) -> Tensor:
    """(a - 1) log x - x - lgamma(a): also that of a - 1 events, where x are expected."""
    power = cygrad.xlogy(a - 1, x) if log_x is None else _times_log(a - 1, log_x)
    direct = power - x - a.lgamma()
    if not anywhere(is_large := a > _LARGE):
        return direct
    a = a.where(is_large, _LARGE)
    log_x = safe_log(x) if log_x is None else log_x
    log_ratio = _log_ratio(x, a, log_x.where(is_large, 0), log_a := a.log())
    rest = 0.5 * log_a + _LOG_ROOT_TWO_PI + stirling_rest(a)
    return cygrad.where(is_large, (a - 1) * log_ratio - (x - a) - rest, direct)


def log_beta_density(
    a: Tensor, b: Tensor, x: Tensor, y: Tensor, log_x: Tensor, log_y: Tensor
) -> Tensor:
    """That of the share x, where y is 1 - x."""
    total = a + b
    if not anywhere(total > _LARGE):
        powers = _times_log(a - 1, log_x) + _times_log(b - 1, log_y)
        return powers + (total.lgamma() - a.lgamma() - b.lgamma())
    # Two gamma draws, given their sum.
    log_total = total.log()
    first = log_gamma_density(a, total * x, log_total + log_x)
    second = log_gamma_density(b, total * y, log_total + log_y)
    return first + second + (log_total - log_gamma_density(total, total))


def gamma_entropy(a: Tensor) -> Tensor:
    """That of the gamma distribution of rate 1."""
    if not anywhere(a > _LARGE):
        return a + a.lgamma() - (a - 1) * a.digamma()
    return 0.5 * a.log() + _LOG_ROOT_TWO_PI + stirling_rest(a) + (a - 1) * digamma_rest(a)


def gamma_divergence(a: Tensor, b: Tensor, ratio: Tensor) -> Tensor:
    """KL(Gamma(a, 1) || Gamma(b, ratio))."""
    if not anywhere(a.maximum(b) > _LARGE):
        return (a - b) * a.digamma() + (b.lgamma() - a.lgamma()) - b * ratio.log() + a * (ratio - 1)
    rests = stirling_rest(b) - stirling_rest(a) - (a - b) * digamma_rest(a)
    return deviance(b, a * ratio) + 0.5 * (a / b).log() + rests
