"""The base class of distributions."""

import warnings
from typing import Any, NoReturn, Self

import cygrad
from cygrad import Size, Tensor
from cygrad.distributions import constraints
from cygrad.distributions._checks import fails
from cygrad.distributions.utils import _Shape, broadcast_all, lazy_property

__all__ = ["Distribution"]


def _undefined(distribution: object, what: str) -> NoReturn:
    raise NotImplementedError(f"{type(distribution).__name__} does not define {what}")


def _optional(name: str, doc: str) -> Any:
    return property(lambda self: _undefined(self, name), doc=doc)


class Distribution:
    """A batch of distributions. Samples have the shape `sample_shape + batch_shape + event_shape`.

    With `validate_args`, which is the default, parameters and values out of range raise.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__
    # The attributes that `expand` carries over. Tensors and distributions begin with the batch.
    _parts: tuple[str, ...] = ()

    arg_constraints: Any = _optional("arg_constraints", "The range of each parameter, by name.")
    support: Any = _optional("support", "The set in which samples lie.")
    mean: Any = _optional("mean", "The expected value.")
    mode: Any = _optional("mode", "The likeliest value.")
    variance: Any = _optional("variance", "The variance of each element.")

    def __init__(
        self, batch_shape: _Shape = (), event_shape: _Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    def _take(self, validate_args: bool | None, **parameters: Any) -> None:
        """Begin as a distribution of numbers, with parameters that broadcast together."""
        values = broadcast_all(*parameters.values())
        vars(self).update(zip(parameters, values, strict=True))
        Distribution.__init__(self, values[0].shape, (), validate_args)

    def _validate_parameters(self) -> None:
        try:
            ranges = self.arg_constraints
        except NotImplementedError:
            warnings.warn(f"{type(self).__name__} has no arg_constraints to check", stacklevel=3)
            return
        for name, allowed in ranges.items():
            if constraints.is_dependent(allowed) or (
                name not in vars(self)
                and isinstance(getattr(type(self), name, None), lazy_property)
            ):
                continue
            value = getattr(self, name)
            if fails(allowed.check(cygrad.as_tensor(value))):
                raise ValueError(
                    f"Expected parameter {name} of {type(self).__name__} to satisfy the "
                    f"constraint {allowed}, but found invalid values:\n{value}"
                )

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a Tensor, not {type(value).__name__}")
        if (value.ndim or self._event_shape) and value.shape != self._extended_shape():
            self._validate_shape(value.shape)
        try:
            support = self.support
        except NotImplementedError:
            warnings.warn(f"{type(self).__name__} has no support to check", stacklevel=3)
            return
        if fails(support.check(value)):
            raise ValueError(
                f"Expected the value to be within the support {support} of "
                f"{type(self).__name__}, but found invalid values:\n{value}"
            )

    def _validate_shape(self, shape: Size) -> None:
        whole, event = self._batch_shape + self._event_shape, self._event_shape
        pairs = zip(reversed(shape), reversed(whole), strict=False)
        ending = shape[len(shape) - len(event) :]
        if ending != event or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"a value of shape {list(shape)} does not fit the batch shape "
                f"{list(self._batch_shape)} and the event shape {list(event)}"
            )

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set whether distributions check their parameters and values, which takes time."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, but got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The dims over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution."""
        return self._event_shape

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def _extended_shape(self, sample_shape: _Shape = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _get_checked_instance(self, cls: Any, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:  # It may have state that `cls` cannot expand.
            _undefined(self, "expand(), which a subclass with its own __init__ must")
        return object.__new__(type(self))

    def expand(self, batch_shape: _Shape, _instance: Any = None) -> Self:
        """The same distributions, broadcast to a larger batch without copying."""
        owner = next(each for each in type(self).__mro__ if "_parts" in vars(each))
        if owner is Distribution:
            _undefined(self, "expand()")
        new, old = self._get_checked_instance(owner, _instance), len(self._batch_shape)
        for name in filter(vars(self).__contains__, self._parts):
            part = vars(self)[name]
            if isinstance(part, Tensor):
                part = part.expand((*batch_shape, *part.shape[old:]))
            elif isinstance(part, Distribution):
                part = part.expand(Size((*batch_shape, *part.batch_shape[old:])))
            vars(new)[name] = part
        Distribution.__init__(new, batch_shape, self._event_shape, validate_args=False)
        new._validate_args = self._validate_args
        return new

    def sample(self, sample_shape: _Shape = ()) -> Tensor:
        """Draws that have no history."""
        with cygrad.no_grad():
            return self.rsample(Size(sample_shape))

    def rsample(self, sample_shape: _Shape = ()) -> Tensor:
        """Draws through which gradients reach the parameters, where `has_rsample`."""
        _undefined(self, "rsample()")

    def sample_n(self, n: int) -> Tensor:
        """`sample((n,))`."""
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, of each event."""
        _undefined(self, "log_prob()")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most `value`."""
        _undefined(self, "cdf()")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        _undefined(self, "icdf()")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value, along a new first dim. Without `expand` the batch dims are 1."""
        _undefined(self, "enumerate_support()")

    def _over_batch(self, values: Tensor, expand: bool) -> Tensor:
        values = values.view(len(values), *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def entropy(self) -> Tensor:
        """The entropy of each distribution, in nats."""
        _undefined(self, "entropy()")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def __repr__(self) -> str:
        try:
            names = [name for name in self.arg_constraints if name in vars(self)]
        except NotImplementedError:
            names = []
        values = {name: cygrad.as_tensor(vars(self)[name]) for name in names}
        shown = (f"{k}: {v.item() if v.numel() == 1 else v.shape}" for k, v in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"
