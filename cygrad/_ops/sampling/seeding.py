"""Seeding, and the samplers."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.tensor import generators
from cygrad._core.tensor.devices import resolve_device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.generators import Generator, default_generator_of, rand, randn
from cygrad._core.tensor.limits import finfo
from cygrad._core.tensor.tensor import Tensor, install
from cygrad._ops import pieces
from cygrad._ops.sampling import integers, streams

_ALWAYS_FITS = 1 << 15
_CPU = resolve_device("cpu")
default_generator = default_generator_of(_CPU)


def manual_seed(seed: int) -> Generator:
    """Seed the default generator of every device, and return the CPU's."""
    generators.seed_device_type("cpu", seed)
    generators.seed_device_type("cuda", seed)
    return default_generator_of("cpu")


def manual_seed_device(device: Any, seed: int) -> None:
    """Seed one device, or with None every CUDA device."""
    if device is None:
        generators.seed_device_type("cuda", seed)
    else:
        default_generator_of(device).manual_seed(seed)


def seed() -> int:
    """Seed every device from the system's randomness, and return the seed."""
    return manual_seed(Generator().seed()).initial_seed()


def initial_seed() -> int:
    """The seed of the CPU's default generator."""
    return default_generator_of("cpu").initial_seed()


def get_rng_state() -> Tensor:
    """The state of the CPU's default generator, as a tensor of bytes."""
    return default_generator_of("cpu").get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Put the CPU's default generator into a state that `get_rng_state` gave."""
    default_generator_of("cpu").set_state(new_state)


def snapshot(places: Collection[Any] | None = None) -> dict[Any, Any]:
    """The states of the default generators on some devices, or on all."""
    if places is not None:
        return {place: default_generator_of(place)._snapshot() for place in places}
    saved = {place: each._snapshot() for place, each in generators.default_generators().items()}
    return {**saved, "first seeds": generators.first_seeds_by_type().copy()}


def restore(saved: dict[Any, Any]) -> None:
    if "first seeds" in saved:
        seeds = generators.first_seeds_by_type()
        seeds.clear()
        seeds.update(saved["first seeds"])
        for place, generator in generators.default_generators().items():
            if place not in saved:  # One that was made since then goes back to its start.
                generator.manual_seed(seeds.get(place.type, generator.initial_seed()))
    for place, state in saved.items():
        if place != "first seeds":
            default_generator_of(place)._restore(state)


def randint(
    low: Any = None,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    layout: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Integers drawn evenly from [low, high). With one bound, it is `high`, and `low` is 0."""
    if size is None:
        high, size = None, high
    if low is None or high is None:
        low, high = 0, high if low is None else low
    if high is None or size is None:
        raise TypeError("randint() needs a bound and a size")
    low, high = int(low), int(high)
    integers.check_range(low, high, dtype)
    how = low, high, device, generator
    if resolve_device(device) is _CPU:
        drawn = generators.drawn("integers", size, dtype, generator, (low, high - 1))
    elif isinstance(size, (tuple, list)) and math.prod(size) > pieces.PIECE:
        dtype = dtype or ops.dtypes["int64"]
        drawn = pieces.computed(size, dtype, resolve_device(device), integers.between, *how)
    else:
        drawn = integers.between(size, *how).to(dtype=dtype)
    return generators.finish(drawn, requires_grad, out, layout, pin_memory)


def uniform_(
    self: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None, **bounds: float
) -> Tensor:
    """Fill with numbers drawn evenly from [a, b)."""
    a, b = bounds.pop("from", a), bounds.pop("to", b)
    if bounds:
        raise TypeError(f"uniform_() got an unexpected keyword argument {next(iter(bounds))!r}")
    if not a <= b:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found {a} > {b}")
    is_real = self.is_floating_point()
    if is_real and not (b - a <= _ALWAYS_FITS or b - a <= finfo(self.dtype).max):
        raise RuntimeError(f"uniform_: the range [{a}, {b}) is too wide for {self.dtype}")
    if self.is_cpu and (is_real or self.is_complex()):
        return streams.fill(self, "uniform", generator, a, b)

    def draw(shape: Sequence[int]) -> Tensor:
        values = rand(shape, dtype=self.dtype, device=self.device, generator=generator).mul_(b - a)
        if self.is_complex():
            return values.add_(complex(a, a))
        return values.add_(a).masked_fill_(values >= b, a)  # Rounding can reach the open end.

    return pieces.fill(self, draw)


def normal_(
    self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers drawn from a normal distribution."""
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    are_numbers = isinstance(mean, (int, float)) and isinstance(std, (int, float))
    if self.is_cpu and are_numbers and self.is_floating_point():
        law = "normal" if self.is_contiguous() else "normal_singly"
        return streams.fill(self, law, generator, mean, std)

    def draw(shape: Sequence[int]) -> Tensor:
        return randn(shape, dtype=self.dtype, device=self.device, generator=generator) * std + mean

    return pieces.fill(self, draw)


install("uniform_", uniform_)
install("normal_", normal_)
