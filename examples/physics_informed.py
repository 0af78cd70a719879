"""Solve the heat equation with a network whose loss is the equation itself.

u_t = DIFFUSIVITY * u_xx on the unit square, with cold ends and a given start. The network never
sees the exact solution. The plot goes to the path given, or to physics_informed.png.
"""

import sys

from matplotlib.figure import Figure
from tqdm import trange

import cygrad as torch
from cygrad import Tensor, nn

DIFFUSIVITY = 0.05
# The start is a sum of sines.
WAVES, SIZES = torch.tensor([1.0, 3.0]) * torch.pi, torch.tensor([1.0, 0.5])
POINTS = 256
ITERATIONS = 2000
REQUIRED_ERROR = 0.02


def start(x: Tensor) -> Tensor:
    return torch.sin(x[..., None] * WAVES) @ SIZES


def exact(x: Tensor, t: Tensor) -> Tensor:
    decay = torch.exp(-DIFFUSIVITY * WAVES**2 * t[..., None])
    return (torch.sin(x[..., None] * WAVES) * decay) @ SIZES


class Temperature(nn.Module):
    """A network in a form that meets the start and the ends, whatever its weights."""

    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1)
        )

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        correction = self.net(4 * torch.stack([x, t], dim=-1) - 2).squeeze(-1)
        return start(x) + t * torch.sin(torch.pi * x) * correction


def derivative(y: Tensor, x: Tensor) -> Tensor:
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


def plot(x: Tensor, t: Tensor, predicted: Tensor, path: str) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="x", ylabel="u", title="Network (lines) and exact (dots)")
    for color, row in enumerate([0, 10, 30, 100]):
        axes.plot(x[row].numpy(), predicted[row].numpy(), f"C{color}", label=f"t = {t[row, 0]:.1f}")
        axes.plot(x[row, ::5].numpy(), exact(x, t)[row, ::5].numpy(), f"C{color}.")
    axes.legend()
    figure.savefig(path)
    print(f"wrote {path}")


def main() -> None:
    torch.manual_seed(0)
    model = Temperature()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, ITERATIONS)
    for _ in (progress := trange(ITERATIONS)):
        x, t = (torch.rand(POINTS, requires_grad=True) for _ in "xt")
        u = model(x, t)
        residual = derivative(u, t) - DIFFUSIVITY * derivative(derivative(u, x), x)
        loss = residual.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)

    t, x = torch.meshgrid(torch.linspace(0, 1, 101), torch.linspace(0, 1, 101), indexing="ij")
    with torch.no_grad():
        predicted = model(x, t)
    error = float((predicted - exact(x, t)).abs().max())
    print(f"largest error: {error:.4f}")
    plot(x, t, predicted, sys.argv[1] if len(sys.argv) > 1 else "physics_informed.png")
    if not error <= REQUIRED_ERROR:
        sys.exit(f"expected at most {REQUIRED_ERROR}")


if __name__ == "__main__":
    main()
