"""The beta distribution."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import shares_of
from cygrad.distributions._precise import log_beta_density, widened
from cygrad.distributions.dirichlet import Dirichlet
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.utils import _Parameter, _Shape

__all__ = ["Beta"]


class _OfTwo(Dirichlet):
    """A beta distribution as a Dirichlet. Libraries set its parameters through this."""

    def __init__(self, beta: "Beta") -> None:
        super().__init__(cygrad.stack([beta.concentration1, beta.concentration0], -1), False)
        self._beta = beta

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "concentration" and "_beta" in vars(self):
            self._beta.concentration1, self._beta.concentration0 = value.unbind(-1)


class Beta(Distribution):
    """A share, which `concentration1` pulls towards 1 and `concentration0` towards 0."""

    concentration1: Tensor
    concentration0: Tensor
    arg_constraints = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support = constraints.unit_interval
    has_rsample = True
    _parts = ("concentration1", "concentration0")
    mean = property(lambda self: self._dirichlet.mean[..., 0])
    mode = property(lambda self: self._dirichlet.mode[..., 0])
    variance = property(lambda self: self._dirichlet.variance[..., 0])

    def __init__(
        self,
        concentration1: _Parameter,
        concentration0: _Parameter,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, concentration1=concentration1, concentration0=concentration0)

    @property
    def _dirichlet(self) -> Dirichlet:
        return _OfTwo(self)

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        dtype, a, b, x = widened(self.concentration1, self.concentration0, self._checked(value))
        return log_beta_density(a, b, *shares_of(x)).to(dtype)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()
