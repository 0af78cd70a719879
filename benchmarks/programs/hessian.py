"""The Hessian of Rosenbrock's function of 50 parameters, by `func.hessian`."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

Tensor = Any


def rosenbrock(x: Tensor) -> Tensor:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def build(torch: Any) -> Callable[[], float]:
    point = torch.tensor(np.linspace(-1, 1.5, 50))
    hessian = torch.func.hessian(rosenbrock)

    def step() -> float:
        return float(hessian(point).square().sum().item())

    return step
