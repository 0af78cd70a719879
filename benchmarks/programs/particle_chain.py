"""Steer a chain of 32 particles for 200 steps: slice writes, a custom function and checkpoints."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

Tensor = Any
COUNT, SEGMENTS, STEPS, DT = 32, 10, 20, 0.02
START = np.stack([np.arange(COUNT), np.random.default_rng(9).normal(0, 0.1, COUNT)], 1)


def build(torch: Any) -> Callable[[], float]:
    checkpoint = importlib.import_module(f"{torch.__name__}.utils.checkpoint").checkpoint
    start = torch.tensor(START)
    stiffness = torch.full((COUNT - 1, 1), 20.0, dtype=torch.float64, requires_grad=True)
    push = torch.zeros(COUNT, 2, dtype=torch.float64, requires_grad=True)

    class Drag(torch.autograd.Function):  # type: ignore[misc,name-defined]
        @staticmethod
        def forward(ctx: Any, velocity: Tensor) -> Tensor:
            ctx.save_for_backward(velocity)
            return -0.1 * velocity * velocity.abs()

        @staticmethod
        def backward(ctx: Any, grad: Tensor) -> Tensor:
            (velocity,) = ctx.saved_tensors
            return -0.2 * velocity.abs() * grad

    def segment(position: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor]:
        for _ in range(STEPS):
            link = position[1:] - position[:-1]
            length = link.norm(dim=1, keepdim=True)
            pull = stiffness * (length - 1) * link / length
            force = Drag.apply(velocity)
            force[:-1] += pull
            force[1:] -= pull
            force[:, 1] -= 1.0
            force[0] = 0
            velocity = velocity + DT * force
            position = position + DT * velocity
        return position, velocity

    def step() -> float:
        position, velocity = start, push
        for _ in range(SEGMENTS):
            position, velocity = checkpoint(segment, position, velocity, use_reentrant=False)
        loss = (position - start).square().mean()
        loss.backward()
        with torch.no_grad():
            for p in (stiffness, push):
                p -= 0.1 * p.grad
                p.grad = None
        return float(loss.item())

    return step
