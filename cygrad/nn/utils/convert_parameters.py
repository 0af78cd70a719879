"""All parameters as one vector, and back."""

from collections.abc import Iterable

import cygrad
from cygrad import Tensor

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of the parameters, end to end. It is differentiable."""
    return cygrad.cat([each.reshape(-1) for each in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter share the memory of its part of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"expected a Tensor, but got {type(vec).__name__}")
    parameters = list(parameters)
    sizes = [each.numel() for each in parameters]
    if vec.numel() < sum(sizes):
        raise RuntimeError(
            f"the parameters have {sum(sizes)} elements, and the vector {vec.numel()}"
        )
    parts = vec.detach().reshape(-1)[: sum(sizes)].split(sizes)
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.data = part.view_as(parameter)
