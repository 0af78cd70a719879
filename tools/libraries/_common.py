"""What the programs share. They draw from NumPy, so that both sides get the same data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

Results = Iterator[tuple[str, list[Any]]]


def noise(*shape: int, seed: int = 0) -> Any:
    values = np.random.default_rng(seed).normal(size=shape)
    return torch.tensor(values, dtype=torch.get_default_dtype())


def initialised(model: Any, scale: float = 0.3) -> Any:
    for seed, parameter in enumerate(model.parameters()):
        parameter.data.copy_(scale * noise(*parameter.shape, seed=seed))
    return model


def with_gradients(loss: Any, model: Any) -> list[Any]:
    loss.backward()
    return [loss, *(each.grad for each in model.parameters() if each.grad is not None)]


def descend(optimizer: Any, loss: Any) -> Any:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()
