"""Kullback-Leibler divergences in closed form."""

import copy
import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import cygrad
from cygrad import Tensor
from cygrad.distributions._checks import fails
from cygrad.distributions._precise import deviance, gamma_divergence, result_dtype, widened
from cygrad.distributions.bernoulli import Bernoulli
from cygrad.distributions.beta import Beta
from cygrad.distributions.binomial import Binomial
from cygrad.distributions.categorical import Categorical
from cygrad.distributions.cauchy import Cauchy
from cygrad.distributions.dirichlet import Dirichlet
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.exp_family import ExponentialFamily
from cygrad.distributions.exponential import Exponential
from cygrad.distributions.gamma import Gamma
from cygrad.distributions.geometric import Geometric
from cygrad.distributions.gumbel import Gumbel
from cygrad.distributions.half_cauchy import HalfCauchy
from cygrad.distributions.half_normal import HalfNormal
from cygrad.distributions.independent import Independent
from cygrad.distributions.laplace import Laplace
from cygrad.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from cygrad.distributions.multivariate_normal import (
    MultivariateNormal,
    _batch_mahalanobis,
    _half_log_det,
)
from cygrad.distributions.normal import Normal
from cygrad.distributions.one_hot_categorical import OneHotCategorical
from cygrad.distributions.pareto import Pareto
from cygrad.distributions.poisson import Poisson
from cygrad.distributions.transformed_distribution import TransformedDistribution
from cygrad.distributions.uniform import Uniform
from cygrad.distributions.utils import _sum_rightmost, _times_log

__all__ = ["kl_divergence", "register_kl"]

_Rule: TypeAlias = Callable[[Any, Any], Tensor]
_RULES: dict[tuple[type, type], _Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """A decorator that makes a function of (p, q) the divergence between two classes."""
    if not all(isinstance(each, type) for each in (type_p, type_q)):
        raise TypeError(f"expected two classes of distribution, but got {type_p} and {type_q}")

    def register(rule: _Rule) -> _Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean under `p` of `p.log_prob - q.log_prob`, by the rule for the nearest classes."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _RULES:
            return _RULES[pair](p, q)
    raise _unknown(p, q)


def _unknown(p: Any, q: Any) -> NotImplementedError:
    return NotImplementedError(f"cygrad lacks a closed form of KL({p} || {q}); see register_kl")


def _infinite_where(condition: Tensor, value: Tensor) -> Tensor:
    return cygrad.where(condition, math.inf, value)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio.square() + shift.square() - 1) / 2 - ratio.log()


def _to_normal(p: Any, q: Normal) -> Tensor:
    """The normal's log-density is quadratic, so two moments of `p` are enough."""
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


def _to_exponential(p: Any, q: Exponential) -> Tensor:
    lowest = cygrad.as_tensor(getattr(p.support, "lower_bound", -math.inf), device=q.rate.device)
    return _infinite_where(lowest < 0, q.rate * p.mean - q.rate.log() - p.entropy())


def _to_uniform(p: Any, q: Uniform) -> Tensor:
    lowest = getattr(p.support, "lower_bound", -math.inf)
    highest = getattr(p.support, "upper_bound", math.inf)
    return _infinite_where((q.low > lowest) | (q.high < highest), q.entropy() - p.entropy())


def _in_float64(rule: _Rule) -> _Rule:
    """For a rule whose terms grow with the parameters, and cancel."""

    def precise(p: Any, q: Any) -> Tensor:
        given: list[Tensor] = []
        pair = copy.copy(p), copy.copy(q)
        for each in pair:
            tensors = {k: v for k in each._parts if isinstance(v := vars(each).get(k), Tensor)}
            vars(each).update({name: tensor.double() for name, tensor in tensors.items()})
            given += tensors.values()
        return rule(*pair).to(result_dtype(*given))

    return precise


for _kind in (Beta, Exponential, Gamma, Gumbel, Laplace, Normal, Pareto, Uniform):
    _RULES.setdefault((_kind, Normal), _to_normal)
    _RULES[_kind, Exponential], _RULES[_kind, Uniform] = _to_exponential, _to_uniform
for _kind in (Beta, Gamma):  # A sharp one's mean must not be rounded.
    _RULES[_kind, Normal] = _in_float64(_to_normal)


@register_kl(Gamma, Gamma)
@_in_float64
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    return gamma_divergence(p.concentration, q.concentration, q.rate / p.rate)


@register_kl(Exponential, Gamma)
def _exponential_to_gamma(p: Exponential, q: Gamma) -> Tensor:
    return _gamma(Gamma(1.0, p.rate, validate_args=False), q)


@register_kl(Dirichlet, Dirichlet)
@_in_float64
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    # That between gamma draws, less that between their sums. This ratio keeps both small.
    ratio = q._total / p._total
    parts = gamma_divergence(p.concentration, q.concentration, ratio).sum(-1)
    return parts - gamma_divergence(p._total, q._total, ratio).squeeze(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Normal, Laplace)
def _normal_to_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    distance = p.scale * math.sqrt(2) * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return distance / q.scale + (2 * q.scale).log() - p.entropy()


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    apart = (p.scale - q.scale).square() + (p.loc - q.loc).square()
    return (apart / (4 * p.scale * q.scale)).log1p()


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    tail = ((q.loc - p.loc) / q.scale + (1 + p.scale / q.scale).lgamma()).exp()
    return tail + (p.mean - q.loc) / q.scale + q.scale.log() - p.entropy()


@register_kl(Pareto, Pareto)
@_in_float64
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    finite = q.alpha * (p.scale / q.scale).log() + ratio - ratio.log() - 1
    return _infinite_where(p.scale < q.scale, finite)


@register_kl(Poisson, Poisson)
@_in_float64
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return deviance(p.rate, q.rate)


def _never(trials: Any, outcome: int) -> Tensor:
    """Where an outcome cannot happen. Logits from probabilities are clamped, and hide that."""
    if trials._is_given_by_logits:
        return trials.logits == (-math.inf if outcome else math.inf)
    return trials.probs == 1 - outcome


@register_kl(Bernoulli, Bernoulli)
def _trial(p: Any, q: Any) -> Tensor:
    weights = p.probs, 1 - p.probs
    finite = p._log_likelihood(*weights) - q._log_likelihood(*weights)
    return _infinite_where(_never(q, 0) & ~_never(p, 0) | _never(q, 1) & ~_never(p, 1), finite)


def _precise_trial(p: Any, q: Any) -> Tensor:
    """That of one trial in float64, for a large number of trials to multiply."""
    own, other = p._chances(), q._chances()
    success, failure = (deviance(own[i], other[i], own[i + 2], other[i + 2]) for i in (0, 1))
    return success + failure


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return (_precise_trial(p, q) / p._chances()[0]).to(result_dtype(p._param, q._param))


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if fails(~(p.total_count < q.total_count)):
        raise _unknown(p, q)
    finite = _times_log(p._exact_count, _precise_trial(p, q)).to(result_dtype(p._param, q._param))
    return _infinite_where(p.total_count > q.total_count, finite)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _choice(p: Any, q: Any) -> Tensor:
    terms = _times_log(p.probs, p.logits) - _times_log(p.probs, q.logits)
    return _infinite_where(_never(q, 1) & ~_never(p, 1), terms).sum(-1)


def _check_events(p: Distribution, q: Distribution) -> None:
    if p.event_shape != q.event_shape:
        raise ValueError(f"the events differ in shape: {p.event_shape} and {q.event_shape}")


def _solved_squares(factor: Tensor, columns: Tensor) -> Tensor:
    return cygrad.linalg.solve_triangular(factor, columns, upper=False).square()


@register_kl(MultivariateNormal, MultivariateNormal)
def _normal_vectors(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    _check_events(p, q)
    spread = _solved_squares(q._unbroadcasted_scale_tril, p._unbroadcasted_scale_tril)
    return spread.sum((-2, -1)) / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
def _low_rank_vectors(p: Any, q: Any) -> Tensor:
    """In float64. The covariance of `p` is `factor @ factor.mT`, and perhaps a diagonal."""
    _check_events(p, q)
    dtype, own_loc, other_loc = widened(p.loc, q.loc)
    shift, size, diagonal = own_loc - other_loc, p.event_shape[0], None
    if isinstance(p, MultivariateNormal):
        factor = p._unbroadcasted_scale_tril.double()
        own_volume = _half_log_det(factor)
    else:
        (factor, diagonal), own_volume = p._precise_parts(), p._decomposition[2]
    if isinstance(q, MultivariateNormal):
        other = q._unbroadcasted_scale_tril.double()
        identity = cygrad.eye(size, dtype=other.dtype, device=other.device)
        spread = _solved_squares(other, factor).sum((-2, -1)) + _batch_mahalanobis(other, shift)
        precisions, other_volume = _solved_squares(other, identity).sum(-2), _half_log_det(other)
    else:
        spread = q._squared_lengths(factor.mT).sum(-1)
        spread = spread + q._squared_lengths(shift.unsqueeze(-2)).squeeze(-1)
        precisions, other_volume = q._precision_diagonal(), q._decomposition[2]
    if diagonal is not None:
        spread = spread + (precisions * diagonal).sum(-1)
    return ((spread - size) / 2 + other_volume - own_volume).to(dtype)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise _unknown(p, q)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(HalfCauchy, HalfCauchy)
@register_kl(HalfNormal, HalfNormal)
def _of_bases(p: Any, q: Any) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    is_shared = p.transforms == q.transforms and p.event_shape == q.event_shape
    if not is_shared or not all(each.bijective for each in p.transforms):
        raise _unknown(p, q)
    return _of_bases(p, q)


@register_kl(ExponentialFamily, ExponentialFamily)
def _within_family(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _unknown(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_plane(q._natural_params)
