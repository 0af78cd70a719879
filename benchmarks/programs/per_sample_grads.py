"""The gradient of a 64-64-10 network for each of 64 examples, by `vmap` of `grad`."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float32"

Tensor = Any


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> Tensor:
        return torch.tensor(rng.normal(0, 1 / 8, shape), dtype=torch.float32)

    parameters = {"w1": normal(64, 64), "b1": normal(64), "w2": normal(10, 64), "b2": normal(10)}
    inputs, labels = normal(64, 64) * 8, torch.tensor(rng.integers(10, size=64))
    functional = torch.nn.functional

    def loss(p: dict[str, Tensor], x: Tensor, label: Tensor) -> Tensor:
        hidden = functional.linear(x[None], p["w1"], p["b1"]).relu()
        return functional.cross_entropy(functional.linear(hidden, p["w2"], p["b2"]), label[None])

    gradients = torch.func.vmap(torch.func.grad(loss), in_dims=(None, 0, 0))

    def step() -> float:
        found = gradients(parameters, inputs, labels)
        return float(sum(each[-1].abs().sum().item() for each in found.values()))

    return step
