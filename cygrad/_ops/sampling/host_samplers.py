"""Distributions that NumPy samples, as functions of a seed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import expose


def on_host(seeds: Tensor, parameters: Sequence[Tensor], distribution: str) -> Tensor:
    stream = np.random.Generator(np.random.SFC64(seeds.tolist()))
    samplers: dict[str, Callable[..., Any]] = {
        "poisson": stream.poisson,
        "binomial": stream.binomial,
        "gamma": stream.standard_gamma,
        "von Mises": stream.vonmises,
        "permutation": lambda count: stream.permutation(int(count)),
    }
    try:
        drawn = samplers[distribution](*(expose(each.cpu()) for each in parameters))
    except ValueError as error:
        raise RuntimeError(f"invalid parameters for {distribution}: {error}") from None
    return from_numpy(np.asarray(drawn)).to(seeds.device)
