"""A 784-1024-1024-10 classifier, batch 256, with Adam: matrix products and updates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

KIND = "large"
DTYPE = "float32"


def build(torch: Any) -> Callable[[], float]:
    nn = torch.nn
    rng = np.random.default_rng(7)
    digits = load_digits()
    pixels = np.kron(digits.images / 16, np.ones((3, 3)))
    pixels = np.pad(pixels, ((0, 0), (2, 2), (2, 2)))
    pixels += rng.normal(0, 0.3, pixels.shape)
    device = torch.get_default_device()
    images = torch.from_numpy(pixels).to(device, torch.float32)
    labels = torch.from_numpy(digits.target).long().to(device)

    model = nn.Sequential(
        nn.Flatten(),
        nn.Linear(784, 1024),
        nn.ReLU(),
        nn.Linear(1024, 1024),
        nn.ReLU(),
        nn.Linear(1024, 10),
    ).to(device)
    model.load_state_dict(
        {
            name: torch.from_numpy(rng.normal(0, 0.03, value.shape))
            for name, value in model.state_dict().items()
        }
    )
    criterion = nn.CrossEntropyLoss()
    # With the default eps, Adam would hide a gradient that is off by a constant factor.
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4, eps=1e-3)

    def step() -> float:
        batch = rng.choice(len(images), size=256, replace=False)
        optimizer.zero_grad()
        loss = criterion(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
