"""Draws from the common distributions. None of them has a gradient."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.modes import batch_levels
from cygrad._core.registry import ops
from cygrad._core.tensor import generators
from cygrad._core.tensor.devices import resolve_device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.generators import Generator, laid_out_like, rand, randn
from cygrad._core.tensor.limits import finfo, iinfo
from cygrad._core.tensor.tensor import Tensor, install
from cygrad._ops import pieces
from cygrad._ops.checks import require
from cygrad._ops.sampling import categories, integers, streams
from cygrad._ops.sampling.seeding import randint

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson", "randint_like", "randperm"]

_BOOL, _INT64, _FLOAT64 = (ops.dtypes[name] for name in ("bool", "int64", "float64"))
_INT32, _CPU = ops.dtypes["int32"], resolve_device("cpu")


def _require_within(values: Tensor, low: float, high: float, message: str) -> None:
    """NaN is within no bounds."""
    if values.numel() > pieces.PIECE:
        values = ops.stack([values.amin(), values.amax()])
    require((values >= low) & (values <= high), RuntimeError, message, waits=True)


def _require_real(tensor: Tensor, name: str) -> None:
    if not tensor.is_floating_point():
        raise NotImplementedError(f"{name} is not implemented for {tensor.dtype}")


def _even(shape: Sequence[int], like: Tensor, generator: Generator | None) -> Tensor:
    """Draws from [0, 1) in double precision, which keeps the tails of what is made from them."""
    return rand(shape, dtype=_FLOAT64, device=like.device, generator=generator)


def exponentials(shape: Sequence[int], like: Tensor, generator: Generator | None) -> Tensor:
    # Never zero, since callers divide by it or take its logarithm.
    if like.is_cpu:
        return generators.drawn("exponential", shape, _FLOAT64, generator, (1.0,))
    return _even(shape, like, generator).clamp_min_(2**-54).log_().neg_()


def _trials(
    shape: Sequence[int], p: Tensor | float, like: Tensor, generator: Generator | None
) -> Tensor:
    if not like.is_cpu or (isinstance(p, Tensor) and p.dtype is _FLOAT64):
        return _even(shape, like, generator) < p
    if isinstance(p, Tensor):
        return generators.drawn("fine_fractions", shape, _FLOAT64, generator, ()) < p.double()
    return generators.drawn("bernoulli", shape, _BOOL, generator, (p,))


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
    if resolve_device(device) is _CPU:
        own = dtype if dtype is _INT32 else _INT64
        order = generators.drawn("permutation", (n,), own, generator, ())
    else:
        order = ops.argsort(generators.random_bits((n,), device, generator))
    order = order if dtype is None else order.to(dtype)
    return generators.finish(order, requires_grad, out, layout, pin_memory)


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

    def draw(shape: Sequence[int]) -> Tensor:
        return randint(low, high, shape, generator=generator, dtype=like.dtype, device=like.device)

    values = streams.laid_out_as(like, draw)
    values = values if values.stride() == like.stride() else laid_out_like(like, values)
    return generators.finish(values, requires_grad, None, layout, pin_memory)


def _probability(p: Tensor | float, like: Tensor) -> Tensor | float:
    if isinstance(p, Tensor):
        _require_real(p, "bernoulli")
        p = p.detach().to(like.device)
        _require_within(p, 0, 1, "bernoulli needs every probability to be in [0, 1]")
    elif not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli needs p to be in [0, 1], but got {p}")
    return p


def bernoulli(
    input: Tensor,
    p: float | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Ones with the probabilities in `input`, or else with the probability `p`, and zeros."""
    drawn = pieces.computed(
        input.shape,
        input.dtype if out is None else out.dtype,
        input.device,
        lambda shape, chance: _trials(shape, chance, input, generator),
        _probability(input if p is None else p, input),
    )
    return generators.finish(drawn, out=out)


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
        _require_within(std, 0, math.inf, "normal expects all elements of std >= 0.0")
    elif not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        if size is not None or dtype is not None or device is not None:
            raise TypeError("normal() takes a size, a dtype and a device only with two numbers")
        mean = mean.detach() if isinstance(mean, Tensor) else mean
        like = ops.add(mean, std)
        size, dtype, device = like.shape, like.dtype, like.device
        del like

        def draw(shape: Sequence[int], mean: Tensor | float, std: Tensor | float) -> Tensor:
            return randn(shape, generator=generator, dtype=dtype, device=device) * std + mean

        if device is _CPU:  # There the last normals depend on how many are drawn at once.
            drawn = randn(size, generator=generator, dtype=dtype, device=device)
            is_whole = drawn.numel() <= pieces.PIECE or batch_levels()
            drawn = drawn * std + mean if is_whole else drawn.mul_(std).add_(mean)
        else:
            drawn = pieces.computed(size, dtype, device, draw, mean, std)
    elif size is None:
        raise TypeError("normal() needs a size, unless mean or std is a tensor")
    else:
        drawn = randn(size, generator=generator, dtype=dtype, device=device).mul_(std).add_(mean)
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
    rows = input.detach().reshape(-1, count)
    if (num_samples == 1 and not rows.is_cpu) or (num_samples > 1 and replacement):
        chosen = ops._pick_categories(rows, _even((len(rows), num_samples), rows, generator))
    else:
        size = pieces.piece_for(rows.numel(), rows.device, rows)
        groups = [rows] if size is None else rows.split(max(size // count, 1))
        parts = [_without_replacement(each, num_samples, generator) for each in groups]
        chosen = parts[0] if len(parts) == 1 else ops.cat(parts)
    return generators.finish(chosen.view(*input.shape[:-1], num_samples), out=out)


def _without_replacement(weights: Tensor, count: int, generator: Generator | None) -> Tensor:
    # Exponential clocks with these rates ring in the order of the draws.
    if count == 1:
        return ops._first_to_ring(weights, exponentials(weights.shape, weights, generator))
    categories.checked_peaks(weights)
    message = f"cannot draw {count} categories without replacement: too few have any weight"
    require((weights > 0).sum(-1) >= count, RuntimeError, message, waits=True)

    def earliness(shape: Sequence[int], rates: Tensor) -> Tensor:
        return rates.double().log() - exponentials(shape, weights, generator).log_()

    keys = pieces.computed(weights.shape, _FLOAT64, weights.device, earliness, weights)
    return keys.topk(count).indices


def _on_host(name: str, generator: Generator | None, like: Tensor, *parameters: Tensor) -> Tensor:
    """One of NumPy's samplers, on a stream that is seeded from the generator."""
    seeds = generators.random_bits((2,), like.device, generator)
    return ops._drawn_on_host(seeds, parameters, name, like.dtype)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from Poisson distributions with the rates in `input`, drawn on the host."""
    _require_real(input, "poisson")
    return _on_host("poisson", generator, input, input.detach())


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """How many of `count` trials succeed, each with the probability `prob`; drawn on the host."""
    _require_real(count, "binomial")
    _require_real(prob, "binomial")
    largest = finfo(count.dtype).max
    _require_within(count.detach(), -largest, largest, "binomial needs finite counts")
    return _on_host("binomial", generator, count, count.detach(), prob.detach())


def bernoulli_(
    self: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with ones with the probability `p`, and zeros."""
    chances = _probability(p, self)
    if self.is_cpu and not isinstance(chances, Tensor) and not self.is_complex():
        return streams.fill(self, "bernoulli", generator, chances)
    return streams.fill_in_order(self, lambda shape, x: _trials(shape, x, self, generator), chances)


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
    low, high = int(low), int(high)
    integers.check_range(low, high, None)
    if not self.is_cpu or self.is_complex():
        return pieces.fill(self, integers.between, low, high, self.device, generator)
    if not bounds and self.dtype is _INT32:
        return streams.fill(self, "31_bits", generator)
    return streams.fill(self, "integers", generator, low, high - 1)


def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lambd`."""
    _require_real(self, "exponential_")
    if not lambd > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    if self.is_cpu:
        return streams.fill(self, "exponential", generator, lambd)
    return pieces.fill(self, lambda shape: exponentials(shape, self, generator).div_(lambd))


def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the number of trials up to a first success, which has the probability `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ expects p to be in (0, 1), but got p={p}")

    def draw(shape: Sequence[int]) -> Tensor:
        return _even(shape, self, generator).clamp_min_(2**-54).log_().div_(math.log1p(-p)).ceil_()

    return streams.fill_in_order(self, draw)


def cauchy_(
    self: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a Cauchy distribution, whose quartiles are `sigma` from the median."""
    _require_real(self, "cauchy_")
    if not sigma > 0:
        raise RuntimeError(f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")

    def draw(shape: Sequence[int]) -> Tensor:
        return _even(shape, self, generator).sub_(0.5).mul_(math.pi).tan_() * sigma + median

    return streams.fill_in_order(self, draw)


def log_normal_(
    self: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithms are normal, with this mean and deviation."""
    _require_real(self, "log_normal_")
    if not std > 0:
        raise RuntimeError(f"log_normal_ expects std > 0.0, but found std={std}")

    def draw(shape: Sequence[int]) -> Tensor:
        if self.is_cpu:
            return generators.drawn("normal_singly", shape, _FLOAT64, generator, (mean, std)).exp_()
        drawn = randn(shape, dtype=_FLOAT64, device=self.device, generator=generator)
        return drawn.mul_(std).add_(mean).exp_()

    return streams.fill_in_order(self, draw)


for _method in (
    bernoulli, bernoulli_, multinomial, random_, exponential_, geometric_, cauchy_, log_normal_
):  # fmt: skip
    install(_method.__name__, _method)
