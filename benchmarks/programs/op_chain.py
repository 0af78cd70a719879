"""Pure overhead: 300 operators on 8 elements, forward and backward."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"


def build(torch: Any) -> Callable[[], float]:
    values = np.linspace(-1, 1, 8)
    start = torch.tensor(values)
    scale = torch.tensor(values, requires_grad=True)
    shift = torch.tensor(values / 2 + 0.1, requires_grad=True)

    def step() -> float:
        y = start
        for _ in range(100):
            y = (y * scale + shift).tanh()
        by_scale, by_shift = torch.autograd.grad(y.sum(), (scale, shift))
        return float((by_scale + by_shift).sum().item())

    return step
