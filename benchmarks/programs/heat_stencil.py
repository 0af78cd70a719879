"""Recover a conductivity from 20 steps of reaction and diffusion on a 512 x 512 grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
DTYPE = "float32"

SIZE, STEPS = 512, 20


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(12)
    start, target = (torch.from_numpy(x).float() for x in rng.random((2, SIZE, SIZE)))
    log_conductivity = torch.full((SIZE - 2, SIZE - 2), -2.0, requires_grad=True)

    def step() -> float:
        conductivity, u = log_conductivity.exp(), start
        for _ in range(STEPS):
            inner = u[1:-1, 1:-1]
            laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
            inner = inner + conductivity * laplacian + 0.05 * inner * (1 - inner)
            u = torch.nn.functional.pad(inner, (1, 1, 1, 1))
        loss = (u - target).square().mean()
        (slope,) = torch.autograd.grad(loss, log_conductivity)
        with torch.no_grad():
            log_conductivity.sub_(slope, alpha=100)
        return float(loss.item())

    return step
