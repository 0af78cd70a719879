"""The continuous Bernoulli distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.generalized_pareto import _expm1_ratio, _log1p_ratio
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["ContinuousBernoulli"]

_SMALL = 0.05  # Below these log-odds the moments cancel, and their series take over.


class ContinuousBernoulli(Trials):
    """On [0, 1], with a density in proportion to `exp(logits * x)`.

    `lims` is where PyTorch changes to series. cygrad is accurate on both sides, whatever they are.
    """

    support = constraints.unit_interval
    has_rsample = True
    _parts = ("probs", "logits")

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits))

    def _mirrored(self) -> tuple[Tensor, Tensor]:
        """Where the density rises, and the slope of the mirror image that falls. None overflows."""
        slope = self.logits.double()
        return slope > 0, slope.where(slope <= 0, -slope)

    def _parted(self) -> tuple[Tensor, Tensor, Tensor]:
        slope = self.logits.double()
        is_small = slope.abs() < _SMALL
        return is_small, slope.masked_fill(~is_small, 0), slope.masked_fill(is_small, 1)

    @property
    def mean(self) -> Tensor:
        is_small, near, far = self._parted()
        series = near * (1 / 12 - near**2 * (1 / 720 - near**2 * (1 / 30240 - near**2 / 1209600)))
        offset = cygrad.where(is_small, series, 0.5 / (far / 2).tanh() - 1 / far)
        return (0.5 + offset).to(self._param.dtype)

    @property
    def variance(self) -> Tensor:
        is_small, near, far = self._parted()
        series = 1 / 12 - near**2 * (1 / 240 - near**2 * (1 / 6048 - near**2 / 172800))
        exact = far**-2 - (-far.abs()).exp() / (-far.abs()).expm1().square()
        return cygrad.where(is_small, series, exact).to(self._param.dtype)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        like = self._param
        shape = self._extended_shape(sample_shape)
        return self.icdf(cygrad.rand(shape, dtype=like.dtype, device=like.device))

    def _log_density(self, value: Tensor) -> Tensor:
        rises, slope = self._mirrored()
        place = cygrad.where(rises, 1 - value.double(), value)
        return (slope * place - _expm1_ratio(slope).log()).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density(self._checked(value))

    def cdf(self, value: Tensor) -> Tensor:
        rises, slope = self._mirrored()
        x = self._checked(value).double().clamp(0, 1)
        share = x * _expm1_ratio(slope * x) / _expm1_ratio(slope)
        return (share * (slope * (1 - x) * rises).exp()).to(self._param.dtype)

    def icdf(self, value: Tensor) -> Tensor:
        rises, slope = self._mirrored()
        share = cygrad.where(rises, 1 - value.double(), value)
        x = (share * _expm1_ratio(slope) * _log1p_ratio(share * slope.expm1())).clamp(0, 1)
        return cygrad.where(rises, 1 - x, x).to(self._param.dtype)

    def entropy(self) -> Tensor:
        return -self._log_density(self.mean)
