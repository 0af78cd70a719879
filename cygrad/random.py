"""The default generators: seeding them, and saving and restoring their state."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from cygrad._core.tensor.devices import resolve_device
from cygrad._core.tensor.generators import Generator
from cygrad._ops.sampling import seeding as _random
from cygrad._ops.sampling.seeding import (
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)

__all__ = [
    "Generator", "default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed",
    "seed", "set_rng_state",
]  # fmt: skip
__dir__ = __all__.copy


@contextmanager
def fork_rng(
    devices: Iterable[Any] | None = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Afterwards, put the default generators back, for the CPU and the given or all GPUs."""
    if device_type not in ("cpu", "cuda"):
        raise RuntimeError(f"Expected a device of type cpu or cuda, but got {device_type!r}")
    if not enabled:
        yield
        return
    places = None
    if devices is not None or device_type == "cpu":
        places = {resolve_device(each) for each in ("cpu", *(devices or ()))}
    saved = _random.snapshot(places)
    try:
        yield
    finally:
        _random.restore(saved)
