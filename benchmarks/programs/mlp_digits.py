"""A 64-64-10 classifier on the digits, batch 32, from raw tensors and plain SGD."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

KIND = "small"
DTYPE = "float32"

Tensor = Any


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(3)
    pixels, digits = load_digits(return_X_y=True)
    images = torch.tensor(pixels, dtype=torch.float32) / 16
    labels = torch.tensor(digits, dtype=torch.long)

    def weight(fan_in: int, fan_out: int) -> Tensor:
        values = rng.normal(0, (2 / fan_in) ** 0.5, (fan_in, fan_out))
        return torch.tensor(values, dtype=torch.float32, requires_grad=True)

    w1, b1 = weight(64, 64), torch.zeros(64, requires_grad=True)
    w2, b2 = weight(64, 10), torch.zeros(10, requires_grad=True)

    def step() -> float:
        batch = torch.from_numpy(rng.integers(len(images), size=32))
        hidden = torch.relu(images[batch] @ w1 + b1)
        log_probs = (hidden @ w2 + b2).log_softmax(dim=1)
        loss = -log_probs[torch.arange(32), labels[batch]].mean()
        loss.backward()
        with torch.no_grad():
            for p in (w1, b1, w2, b2):
                p -= 0.2 * p.grad
                p.grad = None
        return float(loss.item())

    return step
