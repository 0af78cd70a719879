"""Distributions that NumPy samples, as functions of a seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.dispatch.host import on_arrays, to_host
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.arrays import runs
from cygrad._ops.copies.shapes import broadcast_shapes

# The method of NumPy's generator, and the dtypes of its result and its parameters.
_SAMPLERS = {
    "poisson": ("poisson", (np.int64, np.float64)),
    "binomial": ("binomial", (np.int64, np.int64, np.float64)),
    "gamma": ("standard_gamma", (np.float64, np.float64)),
    "von Mises": ("vonmises", (np.float64, np.float64, np.float64)),
}


def _draw(xp: Any, out: Any, seeds: Any, *rest: Any) -> None:
    *parameters, distribution = rest
    stream = np.random.Generator(np.random.SFC64(seeds.tolist()))
    method, dtypes = _SAMPLERS[distribution]
    try:
        for part, *given in runs(xp, out, parameters, dtypes):
            part[...] = getattr(stream, method)(*given)
    except ValueError as error:
        raise RuntimeError(f"invalid parameters for {distribution}: {error}") from None


def on_host(seeds: Tensor, parameters: Sequence[Tensor], distribution: str, dtype: DType) -> Tensor:
    if any(each.is_complex() for each in parameters):
        raise NotImplementedError(f"{distribution} draws take no complex parameters")
    shape = broadcast_shapes(*(each.shape for each in parameters))
    inputs = [to_host(each) for each in (seeds, *parameters)]
    out = inputs[0].new_empty(shape, dtype=dtype)
    on_arrays(_draw, (out,), inputs, distribution)
    return out.to(seeds.device)
