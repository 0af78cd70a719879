"""The categorical distribution, with its choices as one-hot vectors."""

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions._odds import Choices
from cygrad.distributions.utils import _Shape

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]


class OneHotCategorical(Choices):
    """A vector of zeros, with a 1 at a place that is chosen as by `Categorical`."""

    support = constraints.one_hot
    has_enumerate_support = True
    _parts = ("probs", "logits", "_num_events")
    mean = property(lambda self: self.probs)
    variance = property(lambda self: self.probs * (1 - self.probs))
    mode = property(lambda self: self._one_hot(self._param.argmax(-1)))

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._take_weights(probs, logits, validate_args, event=True)

    def _one_hot(self, indices: Tensor) -> Tensor:
        places = cygrad.arange(self._num_events, device=indices.device)
        return (indices.unsqueeze(-1) == places).to(self._param.dtype)

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._one_hot(self._indices(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_prob_of(self._checked(value).argmax(-1))

    def entropy(self) -> Tensor:
        return self._entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        places = cygrad.arange(self._num_events, device=self._param.device)
        return self._over_batch(self._one_hot(places), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """`OneHotCategorical`, whose `rsample` has the gradient of the probabilities."""

    has_rsample = True

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
