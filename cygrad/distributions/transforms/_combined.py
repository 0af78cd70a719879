"""Transforms that are made of others."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributions import constraints
from cygrad.distributions.transforms._base import Comparable, Transform
from cygrad.distributions.utils import _sum_rightmost


def _cached(transforms: Sequence[Transform], cache_size: int) -> list[Any]:
    return [each.with_cache(cache_size) if cache_size else each for each in transforms]


def _widened(constraint: Any, event_dim: int) -> Any:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra > 0 else constraint


class ComposeTransform(Comparable):
    """The transforms in `parts`, from first to last."""

    bijective = property(lambda self: all(each.bijective for each in self.parts))
    sign = property(lambda self: math.prod(each.sign for each in self.parts))
    _settings = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = _cached(parts, cache_size)

    def _event_dims(self) -> tuple[int, int]:
        """The fewest dims that an event needs for every part to fit, before and after."""
        needed = gained = 0
        for part in self.parts:
            needed = max(needed, part.domain.event_dim - gained)
            gained += part.codomain.event_dim - part.domain.event_dim
        return needed, needed + gained

    @property
    def domain(self) -> Any:
        """The first part's domain, with as many event dims as all parts need."""
        first = self.parts[0].domain if self.parts else constraints.real
        return _widened(first, self._event_dims()[0])

    @property
    def codomain(self) -> Any:
        """The last part's codomain, with as many event dims as all parts need."""
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _widened(last, self._event_dims()[1])

    def _make_inverse(self) -> Any:
        inverse = ComposeTransform([each.inv for each in reversed(self.parts)])
        inverse._inv = weakref.ref(self)
        return inverse

    def with_cache(self, cache_size: int = 1) -> Any:
        if cache_size == self._cache_size:
            return self
        return ComposeTransform([each.with_cache(cache_size) for each in self.parts], cache_size)

    def __call__(self, x: Tensor) -> Any:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total: Any = 0 if self.parts else cygrad.zeros_like(x)
        event_dim = self.domain.event_dim
        for position, part in enumerate(self.parts, 1):
            after = y if position == len(self.parts) else part(x)
            extra = event_dim - part.domain.event_dim
            total = total + _sum_rightmost(part.log_abs_det_jacobian(x, after), extra)
            x, event_dim = after, extra + part.codomain.event_dim
        return total

    def forward_shape(self, shape: Any) -> Any:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Any) -> Any:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts))})"


identity_transform = ComposeTransform([])


class IndependentTransform(Comparable):
    """A transform whose events take in some more dims, over which its determinants multiply."""

    bijective = property(lambda self: self.base_transform.bijective)
    sign = property(lambda self: self.base_transform.sign)
    domain = property(
        lambda self: self._wider(self.base_transform.domain), doc="The set of inputs."
    )
    codomain = property(
        lambda self: self._wider(self.base_transform.codomain), doc="The set of results."
    )
    _settings = ("base_transform", "reinterpreted_batch_ndims")

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        [self.base_transform] = _cached([base_transform], cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    def _wider(self, constraint: Any) -> Any:
        return constraints.independent(constraint, self.reinterpreted_batch_ndims)

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(_whole_events(x, self.domain))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(_whole_events(y, self.codomain))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        each = self.base_transform.log_abs_det_jacobian(x, y)
        return _sum_rightmost(each, self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Any) -> Any:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Any) -> Any:
        return self.base_transform.inverse_shape(shape)


def _whole_events(value: Tensor, constraint: Any) -> Tensor:
    if value.ndim < constraint.event_dim:
        raise ValueError(f"expected at least {constraint.event_dim} dims, but got {value.ndim}")
    return value


class _SideBySide(Comparable):
    """One transform for each piece of a tensor along `dim`."""

    bijective = property(lambda self: all(each.bijective for each in self.transforms))
    domain = property(
        lambda self: self._joined([each.domain for each in self.transforms]),
        doc="The set of inputs.",
    )
    codomain = property(
        lambda self: self._joined([each.codomain for each in self.transforms]),
        doc="The set of results.",
    )
    transforms: list[Any]
    dim: int
    _split: Callable[..., Any]
    _join: Callable[..., Tensor]

    def _each(self, *tensors: Tensor) -> Any:
        return zip(self.transforms, *map(self._split, tensors), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in self._each(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join([part.inv(piece) for part, piece in self._each(y)], self.dim)


class CatTransform(_SideBySide):
    """Each transform on its own stretch of `dim`, which is 1 long unless `lengths` says more."""

    _settings = ("transforms", "dim", "lengths")
    _join = staticmethod(cygrad.cat)

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _cached(tseq, cache_size), dim
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)

    def _split(self, tensor: Tensor) -> Any:
        return tensor.split(self.lengths, self.dim)

    def _joined(self, sets: list[Any]) -> Any:
        return constraints.cat(sets, self.dim, self.lengths)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim = self.event_dim
        pieces = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), event_dim - part.event_dim)
            for part, *pair in self._each(x, y)
        ]
        dim = self.dim % x.ndim
        return cygrad.cat(pieces, dim) if dim < x.ndim - event_dim else sum(pieces[1:], pieces[0])


class StackTransform(_SideBySide):
    """Each transform on its own slice along `dim`."""

    _settings = ("transforms", "dim")
    _join = staticmethod(cygrad.stack)

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _cached(tseq, cache_size), dim

    def _split(self, tensor: Tensor) -> Any:
        return tensor.unbind(self.dim)

    def _joined(self, sets: list[Any]) -> Any:
        return constraints.stack(sets, self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        pieces = [part.log_abs_det_jacobian(*pair) for part, *pair in self._each(x, y)]
        return cygrad.stack(pieces, self.dim)
