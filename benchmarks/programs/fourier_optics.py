"""Design three phase plates of 512 x 512 that turn a beam into a ring, in complex64."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
DTYPE = "float32"

SIZE, PLATES = 512, 3


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(14)
    axis, waves = np.linspace(-1, 1, SIZE), np.fft.fftfreq(SIZE)
    radius = np.hypot(axis, axis[:, None])
    beam = torch.from_numpy(np.exp(-4 * radius**2).astype(np.complex64))
    ring = torch.from_numpy(np.exp(-50 * (radius - 0.5) ** 2)).float()
    transfer = np.exp(-300j * (waves**2 + waves[:, None] ** 2))
    free_space = torch.from_numpy(transfer.astype(np.complex64))
    phases = [
        torch.tensor(each, dtype=torch.float32, requires_grad=True)
        for each in rng.normal(0, 0.1, (PLATES, SIZE, SIZE))
    ]

    def step() -> float:
        field = beam
        for phase in phases:
            field = torch.fft.ifft2(torch.fft.fft2(field * torch.exp(1j * phase)) * free_space)
        loss = (field.abs() ** 2 - ring).square().mean()
        loss.backward()
        with torch.no_grad():
            for phase in phases:
                phase -= 1e3 * phase.grad
                phase.grad = None
        return float(loss.item())

    return step
