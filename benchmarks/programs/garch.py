"""Fit a GARCH(1, 1) model to 1,000 returns by its likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

RETURNS = np.random.default_rng(8).standard_t(6, 1000) * (1 + 0.5 * np.sin(np.arange(1000) / 40))


def build(torch: Any) -> Callable[[], float]:
    returns = torch.tensor(RETURNS)
    raw = torch.tensor([-2.0, -2.0, 1.5], dtype=torch.float64, requires_grad=True)

    def step() -> float:
        omega, alpha, beta = raw[0].exp(), raw[1].sigmoid(), raw[2].sigmoid()
        variance = returns.var()
        loss: Any = 0
        for t in range(len(returns)):
            square = returns[t] ** 2
            loss = loss + 0.5 * (torch.log(variance) + square / variance)
            variance = omega + alpha * square + beta * variance
        loss = loss / len(returns)
        (slope,) = torch.autograd.grad(loss, raw)
        with torch.no_grad():
            raw.sub_(0.5 * slope)
        return float(loss.item())

    return step
