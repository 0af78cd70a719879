"""The geometric distribution."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._checks import fails
from cygrad.distributions._odds import Trials, one_of
from cygrad.distributions.utils import _Parameter, _Shape, _times_log

__all__ = ["Geometric"]


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer
    _parts = ("probs", "logits")
    mean = property(lambda self: self._chances()[1].to(self._param.dtype) / self.probs)
    mode = property(lambda self: cygrad.zeros_like(self.probs))
    variance = property(lambda self: self.mean / self.probs)

    def __init__(
        self,
        probs: _Parameter | None = None,
        logits: _Parameter | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take(validate_args, **one_of(probs=probs, logits=logits))
        if self._validate_args and probs is not None and fails(self.probs != 0):
            raise ValueError("Expected parameter probs of Geometric to be positive, but found 0")

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        waits = self.probs.new_empty(self._extended_shape(sample_shape)).exponential_()
        return (waits / -(-self.probs.detach()).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        _, _, log_p, log_q = self._chances()
        return (log_p + _times_log(self._checked(value).double(), log_q)).to(self._param.dtype)

    def entropy(self) -> Tensor:
        p, q, log_p, log_q = self._chances()
        return (-log_p - _times_log(q, log_q) / p).to(self._param.dtype)
