"""A distribution after a change of variable."""

import math
from typing import Any

import cygrad
from cygrad import Size, Tensor
from cygrad.distributions import constraints
from cygrad.distributions.distribution import Distribution
from cygrad.distributions.independent import Independent
from cygrad.distributions.transforms import ComposeTransform, Transform
from cygrad.distributions.utils import _Shape, _sum_rightmost

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """Draws of `base_distribution` that have gone through a transform, or a list of them."""

    arg_constraints: Any = {}
    _parts: tuple[str, ...] = ("base_dist", "transforms")
    has_rsample = property(lambda self: self.base_dist.has_rsample)

    def __init__(
        self, base_distribution: Distribution, transforms: Any, validate_args: bool | None = None
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(
            isinstance(each, Transform) for each in self.transforms
        ):
            raise ValueError(f"expected a Transform or a list of them, but got {transforms!r}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        before, needed = base.batch_shape + base.event_shape, whole.domain.event_dim
        if len(before) < needed:
            raise ValueError(f"the transforms need {needed} dims, but draws have {len(before)}")
        after = whole.forward_shape(before)
        # The transforms' own parameters may widen the batch, and each member needs its own draw.
        if (widened := whole.inverse_shape(after)) != before:
            base = base.expand(Size(widened[: len(widened) - len(base.event_shape)]))
        if needed > len(base.event_shape):
            base = Independent(base, needed - len(base.event_shape))
        self.base_dist: Any = base
        cut = len(after) - (len(base.event_shape) + whole.codomain.event_dim - needed)
        super().__init__(after[:cut], after[cut:], validate_args)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        """The last transform's codomain, for whole events."""
        each = self.transforms[-1].codomain if self.transforms else self.base_dist.support
        extra = len(self.event_shape) - each.event_dim
        return constraints.independent(each, extra) if extra > 0 else each

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        with cygrad.no_grad():
            return self._forward(self.base_dist.sample(Size(sample_shape)))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(Size(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        y, event_dim = self._checked(value), len(self.event_shape)
        stretch: Any = 0
        for transform in reversed(self.transforms):
            x, extra = transform.inv(y), event_dim - transform.codomain.event_dim
            stretch = stretch + _sum_rightmost(transform.log_abs_det_jacobian(x, y), extra)
            y, event_dim = x, extra + transform.domain.event_dim
        return self.base_dist.log_prob(y) - stretch

    def _oriented(self, share: Tensor) -> Tensor:
        """The share of the other side, where the transforms reverse the order."""
        sign = math.prod(each.sign for each in self.transforms)
        if isinstance(sign, Tensor):
            return cygrad.where(sign > 0, share, 1 - share)
        return share if sign > 0 else 1 - share

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        return self._oriented(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._oriented(value)))
