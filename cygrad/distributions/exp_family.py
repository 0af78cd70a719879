"""A base for exponential families of your own."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributions.distribution import Distribution

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """Gets its entropy, and divergences within the family, from derivatives of its normaliser.

    Subclasses define the tuple `_natural_params`, the method `_log_normalizer` of them, and
    `_mean_carrier_measure`, the expected logarithm of the base measure.
    """

    _natural_params: Any
    _log_normalizer: Any
    _mean_carrier_measure: Any

    def _tangent_plane(self, at: Any) -> Tensor:
        """The linear approximation of the log-normaliser about these parameters, at others."""
        own = tuple(self._natural_params)
        steps = tuple(there - here for there, here in zip(at, own, strict=True))
        points = tuple(here.expand_as(step).clone() for here, step in zip(own, steps, strict=True))
        value, change = cygrad.func.jvp(self._log_normalizer, points, steps)
        return value + change

    def entropy(self) -> Tensor:
        return self._tangent_plane([0] * len(self._natural_params)) - self._mean_carrier_measure
