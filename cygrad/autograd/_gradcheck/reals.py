"""Every tensor as a vector of reals: a complex one as its real parts, then its imaginary parts.

Under the conjugate convention, backward is then the transpose of an ordinary Jacobian.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import cygrad
from cygrad._core.tensor.tensor import Tensor

Reals = NDArray[np.float64]


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def is_tracked(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def real_count(tensor: Tensor) -> int:
    return tensor.numel() * (2 if tensor.is_complex() else 1)


def to_reals(tensor: Tensor) -> Reals:
    flat = tensor.detach().cpu().clone().numpy().reshape(-1)
    parts = (flat.real, flat.imag) if tensor.is_complex() else (flat,)
    return np.concatenate(parts, dtype=np.float64)


def from_reals(reals: Reals, like: Tensor) -> Tensor:
    values: NDArray[Any] = reals
    if like.is_complex():
        values = np.empty(like.numel(), np.complex128)
        values.real, values.imag = reals[: like.numel()], reals[like.numel() :]
    return cygrad.tensor(values.reshape(tuple(like.shape)), dtype=like.dtype, device=like.device)


def basis_vector(length: int, index: int) -> Reals:
    vector = np.zeros(length)
    vector[index] = 1
    return vector


def random_direction(generator: np.random.Generator, length: int) -> Reals:
    """No entry is near zero, so that no part of the Jacobian can hide."""
    return generator.uniform(0.5, 1, length) * generator.choice([-1, 1], length)


def name_entry(tensor: Tensor, index: int) -> str:
    part, flat = divmod(index, tensor.numel())
    where = [int(i) for i in np.unravel_index(flat, tuple(tensor.shape))]
    return f"{where}{('.real', '.imag')[part] if tensor.is_complex() else ''}"
