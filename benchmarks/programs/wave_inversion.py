"""Recover a wave speed from echoes, through 40 finite-difference steps on 4 grids of 256 x 256."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
TIER = "core"
DTYPE = "float32"

Tensor = Any
SHOTS, SIZE, STEPS = 4, 256, 40


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(11)
    y, x = np.mgrid[:SIZE, :SIZE] / SIZE
    lens = np.exp(-((x - 0.5) ** 2 + (y - 0.4) ** 2) / 0.05)
    truth = torch.from_numpy(0.45 + 0.15 * lens).float()
    margin = np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y))
    sponge = torch.from_numpy(1 - 0.1 * np.exp(-((20 * margin) ** 2))).float()
    shots = torch.arange(SHOTS)[:, None]
    places = rng.choice((SIZE - 16) ** 2, (SHOTS, 200), replace=False)
    rows, columns = (torch.from_numpy(8 + each) for each in divmod(places, SIZE - 16))
    phase = (np.pi * (np.arange(STEPS) - 10) / 10) ** 2
    pulse = torch.from_numpy((1 - 2 * phase) * np.exp(-phase)).float()

    def echoes(speed: Tensor) -> Tensor:
        stiffness = speed[1:-1, 1:-1] ** 2
        before, now = torch.zeros(SHOTS, SIZE, SIZE), torch.zeros(SHOTS, SIZE, SIZE)
        heard = []
        for t in range(STEPS):
            curvature = (
                now[:, 2:, 1:-1]
                + now[:, :-2, 1:-1]
                + now[:, 1:-1, 2:]
                + now[:, 1:-1, :-2]
                - 4 * now[:, 1:-1, 1:-1]
            )
            after = 2 * now - before
            after[:, 1:-1, 1:-1] += stiffness * curvature
            after[shots, rows, columns] += pulse[t]
            after[:, 0] = after[:, 1]  # A hard surface.
            after *= sponge
            before, now = now, after
            heard.append(now[:, 4::8, 4::8].clone())
        return torch.stack(heard)

    with torch.no_grad():
        observed = echoes(truth)
    speed = torch.full((SIZE, SIZE), 0.45, requires_grad=True)

    def step() -> float:
        roughness = (speed[1:] - speed[:-1]).square().sum() + speed.diff(dim=1).square().sum()
        loss = (echoes(speed) - observed).square().sum() + roughness
        loss.backward()
        with torch.no_grad():
            speed.sub_(speed.grad, alpha=0.002).clamp_(0.3, 0.65)
        speed.grad = None
        return float(loss.item())

    return step
