"""Fit the stiffness and damping of a hanging cloth of 36 masses through 40 simulated steps."""

from collections.abc import Callable
from typing import Any

KIND = "small"
DTYPE = "float32"

Tensor = Any
SIDE, STEPS, DT = 6, 40, 0.01


def build(torch: Any) -> Callable[[], float]:
    F = torch.nn.functional
    grid = torch.arange(SIDE * SIDE).view(SIDE, SIDE)
    first = torch.cat([grid[:-1].flatten(), grid[:, :-1].flatten()])
    second = torch.cat([grid[1:].flatten(), grid[:, 1:].flatten()])
    line = torch.linspace(0, 1, SIDE)
    start = F.pad(torch.cartesian_prod(line, line), (0, 1))
    rest = (start[first] - start[second]).norm(dim=1, keepdim=True)
    pinned = grid[0]
    gravity = torch.tensor([0.0, 0.0, -9.8])

    def simulate(stiffness: Tensor, damping: Tensor) -> Tensor:
        position, velocity = start.clone(), torch.zeros_like(start)
        for _ in range(STEPS):
            stretch = position[second] - position[first]
            length = torch.linalg.norm(stretch, dim=1, keepdim=True)
            pull = stiffness * (length - rest) * F.normalize(stretch, dim=1)
            force = gravity.repeat(len(position), 1) - damping * velocity.clone()
            force.index_add_(0, first, pull)
            force.index_add_(0, second, -pull)
            velocity += DT * force
            velocity[pinned] = 0
            position = position + DT * velocity
            position[:, 2].clamp_(min=-0.5)
        return position

    target = simulate(torch.tensor(300.0), torch.tensor(1.0))
    log_stiffness = torch.full((len(first), 1), 5.0, requires_grad=True)
    damping = torch.tensor(0.5, requires_grad=True)
    optimizer = torch.optim.SGD([log_stiffness, damping], lr=0.5, momentum=0.9)

    def step() -> float:
        optimizer.zero_grad()
        error = F.smooth_l1_loss(simulate(log_stiffness.exp(), damping), target, reduction="sum")
        loss = error + 0.01 * log_stiffness.var()
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
