"""Second-order meta-learning of sine waves: 4 tasks, each with 3 inner steps on 10 points."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

Tensor = Any
TASKS, INNER_STEPS, POINTS = 4, 3, 10


def first_weights() -> list[Any]:
    rng = np.random.default_rng(10)
    sizes = (1, 32), (32, 32), (32, 1)
    return [x for n, m in sizes for x in (rng.normal(0, n**-0.5, (n, m)), np.zeros(m))]


def draw_tasks(rng: Any) -> tuple[Any, Any]:
    """Inputs and targets, by task, and then for learning and for testing."""
    x = rng.uniform(-3, 3, (TASKS, 2, POINTS, 1))
    amplitude, phase = rng.uniform(0.5, 2, (2, TASKS, 1, 1, 1))
    return x, amplitude * np.sin(x + phase)


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(11)
    weights = [torch.tensor(each, requires_grad=True) for each in first_weights()]

    def misfit(w: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
        hidden = torch.tanh(torch.tanh(x @ w[0] + w[1]) @ w[2] + w[3])
        return torch.nn.functional.mse_loss(hidden @ w[4] + w[5], y)

    def step() -> float:
        loss: Any = 0
        for x, y in zip(*map(torch.from_numpy, draw_tasks(rng)), strict=True):
            fast = weights
            for _ in range(INNER_STEPS):
                slopes = torch.autograd.grad(misfit(fast, x[0], y[0]), fast, create_graph=True)
                fast = [w - 0.01 * slope for w, slope in zip(fast, slopes, strict=True)]
            loss = loss + misfit(fast, x[1], y[1]) / TASKS
        loss.backward()
        with torch.no_grad():
            for w in weights:
                w -= 0.01 * w.grad
                w.grad = None
        return float(loss.item())

    return step
