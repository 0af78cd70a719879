"""Draws from the common distributions. None of them has a gradient."""

import math
import operator
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor import generators
from cygrad._core.tensor.devices import resolve_device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.generators import Generator, laid_out_like, rand, randn
from cygrad._core.tensor.limits import finfo, iinfo
from cygrad._core.tensor.tensor import Tensor, install
from cygrad._ops.checks import everywhere
from cygrad._ops.sampling.seeding import randint

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson", "randint_like", "randperm"]

_BOOL, _INT64, _FLOAT64 = (ops.dtypes[name] for name in ("bool", "int64", "float64"))
_WORTH_SHUFFLING = 1024


def _require(condition: Tensor, message: str) -> None:
    if not everywhere(condition):
        raise RuntimeError(message)


def _require_real(tensor: Tensor, name: str) -> None:
    if not tensor.is_floating_point():
        raise NotImplementedError(f"{name} is not implemented for {tensor.dtype}")


def _even(like: Tensor, generator: Generator | None) -> Tensor:
    """Draws from [0, 1) in double precision, which keeps the tails of what is made from them."""
    return rand(like.shape, dtype=_FLOAT64, device=like.device, generator=generator)


def _exponential(like: Tensor, generator: Generator | None) -> Tensor:
    # Never zero, since callers divide by it or take its logarithm.
    return _even(like, generator).clamp_min_(2**-54).log_().neg_()


def _whole_range(dtype: DType) -> tuple[int, int]:
    """The first and last of the consecutive integers that a dtype holds."""
    if dtype is _BOOL:
        return 0, 1
    if dtype.is_floating_point or dtype.is_complex:
        last = round(2 / finfo(dtype).eps)
        return -last, last
    return iinfo(dtype).min, iinfo(dtype).max


def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """The integers from 0 to n - 1 in a random order."""
    if n < 0:
        raise RuntimeError(f"randperm needs n >= 0, but got {n}")
    if dtype is not None and n - 1 > _whole_range(dtype)[1]:
        raise RuntimeError(f"randperm: {dtype} cannot hold all the integers below {n}")
    # A shuffle on the host is ten times as fast as a sort, but slow to start.
    if n > _WORTH_SHUFFLING and resolve_device(device).type == "cpu":
        count = ops.full((), operator.index(n), device="cpu")
        order = _on_host("permutation", generator, count, count)
    else:
        order = ops.argsort(generators.random_bits((n,), device, generator))
    return generators.finish(order.to(dtype=dtype), requires_grad, out, layout, pin_memory)


def randint_like(
    input: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """`randint`, with the shape, dtype and device of `input`."""
    like = ops.empty_like(input, dtype=dtype, device=device, memory_format=memory_format)
    values = randint(
        low, high, like.shape, generator=generator, dtype=like.dtype, device=like.device
    )
    return generators.finish(laid_out_like(like, values), requires_grad, None, layout, pin_memory)


def _trials(like: Tensor, p: Tensor | float, generator: Generator | None) -> Tensor:
    if isinstance(p, Tensor):
        _require_real(p, "bernoulli")
        p = p.detach().to(like.device)
        _require((p >= 0) & (p <= 1), "bernoulli needs every probability to be in [0, 1]")
    elif not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli needs p to be in [0, 1], but got {p}")
    return _even(like, generator) < p


def bernoulli(
    input: Tensor,
    p: float | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Ones with the probabilities in `input`, or else with the probability `p`, and zeros."""
    drawn = _trials(input, input if p is None else p, generator)
    return generators.finish(drawn.to(input.dtype if out is None else out.dtype), out=out)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Draws from normal distributions: in the shape of `mean` and `std`, or of `size`."""
    if isinstance(std, Tensor):
        _require_real(std, "normal")
        std = std.detach()
        _require(std >= 0, "normal expects all elements of std >= 0.0")
    elif not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        if size is not None or dtype is not None or device is not None:
            raise TypeError("normal() takes a size, a dtype and a device only with two numbers")
        mean = mean.detach() if isinstance(mean, Tensor) else mean
        like = ops.add(mean, std)
        size, dtype, device = like.shape, like.dtype, like.device
    elif size is None:
        raise TypeError("normal() needs a size, unless mean or std is a tensor")
    drawn = randn(size, generator=generator, dtype=dtype, device=device) * std + mean
    return generators.finish(drawn, requires_grad, out, layout, pin_memory)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Indices drawn in proportion to the weights in a vector, or in each row of a matrix."""
    _require_real(input, "multinomial")
    if input.ndim not in (1, 2):
        raise RuntimeError(f"multinomial takes a vector or a matrix, but got {input.ndim} dims")
    count = input.shape[-1]
    if num_samples <= 0 or count == 0 or (num_samples > count and not replacement):
        how = "with" if replacement else "without"
        raise RuntimeError(f"cannot draw {num_samples} of {count} categories {how} replacement")
    weights = input.detach().double()
    _require(
        (weights >= 0) & (weights < math.inf),
        "probability tensor contains either `inf`, `nan` or element < 0",
    )
    largest = weights.amax(-1, keepdim=True)
    _require(largest > 0, "invalid multinomial distribution (sum of probabilities <= 0)")
    given, positive, weights = weights, weights > 0, weights / largest
    if num_samples == 1:
        bounds = weights.cumsum(-1)
        chosen = (bounds <= _even(largest, generator) * bounds[..., -1:]).sum(-1, True)
    elif replacement:
        bounds = weights.cumsum(-1)
        totals = bounds[..., -1:].expand(*bounds.shape[:-1], num_samples)
        chosen = ops.searchsorted(bounds, _even(totals, generator) * totals, right=True)
    else:
        # Exponential clocks with these rates ring in the order of draws without replacement.
        _require(
            positive.sum(-1) >= num_samples,
            f"cannot draw {num_samples} categories without replacement: too few have any weight",
        )
        clocks = _exponential(weights, generator).log_()
        chosen = (given.log() - clocks).topk(num_samples).indices
    return generators.finish(chosen, out=out)


def _on_host(name: str, generator: Generator | None, like: Tensor, *parameters: Tensor) -> Tensor:
    """One of NumPy's samplers, on a stream that is seeded from the generator."""
    seeds = generators.random_bits((2,), like.device, generator)
    return ops._drawn_on_host(seeds, parameters, name).to(like.dtype)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from Poisson distributions with the rates in `input`, drawn on the host."""
    _require_real(input, "poisson")
    return _on_host("poisson", generator, input, input.detach())


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """How many of `count` trials succeed, each with the probability `prob`; drawn on the host."""
    _require_real(count, "binomial")
    _require_real(prob, "binomial")
    _require(count.isfinite(), "binomial needs finite counts")
    return _on_host("binomial", generator, count, count.long(), prob.detach())


def bernoulli_(
    self: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with ones with the probability `p`, and zeros."""
    return self.copy_(_trials(self, p, generator))


def random_(self: Tensor, *bounds: Any, generator: Generator | None = None, **named: Any) -> Tensor:
    """Fill with integers drawn evenly from [from, to). With one bound, it is `to`.

    `from` is 0 unless it is given, and `to` lies after the last integer that the dtype holds.
    """
    bounds += tuple(named.pop(name) for name in ("from", "to") if name in named)
    if named or len(bounds) > 2:
        raise TypeError("random_() takes the bounds 'from' and 'to', and a generator")
    low = bounds[0] if len(bounds) == 2 else 0
    high = bounds[-1] if bounds else None
    first, last = _whole_range(self.dtype)
    high = last + 1 if high is None else high
    if not self.is_floating_point() and not (first <= low and high <= last + 1):
        raise RuntimeError(f"random_: the range [{low}, {high}) does not fit {self.dtype}")
    return self.copy_(randint(low, high, self.shape, generator=generator, device=self.device))


def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lambd`."""
    _require_real(self, "exponential_")
    if not lambd > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    return self.copy_(_exponential(self, generator).div_(lambd))


def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to a first success, which has the probability `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ expects p to be in (0, 1), but got p={p}")
    return self.copy_(_exponential(self, generator).div_(-math.log1p(-p)).ceil_())


def cauchy_(
    self: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a Cauchy distribution, whose quartiles are `sigma` from the median."""
    _require_real(self, "cauchy_")
    if not sigma > 0:
        raise RuntimeError(f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    return self.copy_(_even(self, generator).sub_(0.5).mul_(math.pi).tan_() * sigma + median)


def log_normal_(
    self: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithms are normal, with this mean and deviation."""
    _require_real(self, "log_normal_")
    if not std > 0:
        raise RuntimeError(f"log_normal_ expects std > 0.0, but found std={std}")
    drawn = randn(self.shape, dtype=_FLOAT64, device=self.device, generator=generator)
    return self.copy_(drawn.mul_(std).add_(mean).exp_())


for _method in (
    bernoulli, bernoulli_, multinomial, random_, exponential_, geometric_, cauchy_, log_normal_
):  # fmt: skip
    install(_method.__name__, _method)
