"""A residual network denoises 16 images of 32 x 32, with strided and transposed convolutions."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
DTYPE = "float32"

Tensor = Any


def build(torch: Any) -> Callable[[], float]:
    nn = torch.nn
    rng = np.random.default_rng(13)

    class Residual(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self, width: int) -> None:
            super().__init__()
            halves = [(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)) for _ in "ab"]
            self.body = nn.Sequential(*halves[0], nn.ReLU(), *halves[1])

        def forward(self, x: Tensor) -> Tensor:
            return (x + self.body(x)).relu()

    model = nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, 2, 1), Residual(64), nn.Conv2d(64, 128, 3, 2, 1), Residual(128)),
        *(nn.ConvTranspose2d(128, 64, 4, 2, 1), Residual(64), nn.ConvTranspose2d(64, 3, 4, 2, 1)),
    )
    for p in model.parameters():
        values = rng.normal(0, p[0].numel() ** -0.5 / 2, p.shape)
        p.data.copy_(torch.from_numpy(values))
    clean, noise = (torch.from_numpy(x).float() for x in rng.normal(0, 1, (2, 16, 3, 32, 32)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(clean + 0.3 * noise), clean)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
