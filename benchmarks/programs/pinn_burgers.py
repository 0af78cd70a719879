"""A physics-informed network for Burgers' equation: second derivatives in the loss."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float32"

Tensor = Any
VISCOSITY = 0.01 / math.pi


def build(torch: Any) -> Callable[[], float]:
    nn = torch.nn
    rng = np.random.default_rng(6)
    layers = []
    for fan_in in (2, 32, 32, 32):
        layers += [nn.Linear(fan_in, 32), nn.Tanh()]
    net = nn.Sequential(*layers, nn.Linear(32, 1))

    def init(module: Any) -> None:
        if isinstance(module, nn.Linear):
            values = rng.normal(0, module.in_features**-0.5, module.weight.shape)
            with torch.no_grad():
                module.weight.copy_(torch.from_numpy(values))
            nn.init.zeros_(module.bias)

    net.apply(init)
    optimizer = torch.optim.Adam(net.parameters(), lr=2e-3)
    mse = nn.MSELoss()

    line = torch.linspace(-1, 1, 32).unsqueeze(1)
    initial = torch.hstack([line, torch.zeros_like(line)])
    walls = torch.hstack([line.sign(), line.abs()])

    def sample(low: float, high: float) -> Tensor:
        values = rng.uniform(low, high, (256, 1))
        return torch.tensor(values, dtype=torch.float32, requires_grad=True)

    def derivative(y: Tensor, x: Tensor) -> Tensor:
        ones = torch.ones_like(y)
        return torch.autograd.grad(y, x, grad_outputs=ones, create_graph=True)[0]

    def step() -> float:
        optimizer.zero_grad()
        x, t = sample(-1, 1), sample(0, 1)
        u = net(torch.cat([x, t], dim=1))
        u_x = derivative(u, x)
        residual = derivative(u, t) + u * u_x - VISCOSITY * derivative(u_x, x)
        loss = (
            residual.pow(2).mean()
            + mse(net(initial), -torch.sin(torch.pi * line))
            + net(walls).pow(2).mean()
        )
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
