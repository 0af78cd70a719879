"""Recover the rates of a predator-prey model from noisy counts, through a compiled solver's steps.

The counts are simulated. The plot goes to the path given, or to fit_ode.png.
"""

import os
import sys

from matplotlib.figure import Figure
from tqdm import trange

import cygrad as torch
from cygrad import nn

TRUE_RATES = [1.1, 0.4, 0.1, 0.4]
START = [5.0, 2.0]
STEPS, STEP_SIZE = 80, 0.25
NOISE = 0.1
ITERATIONS = 300


class LotkaVolterra(nn.Module):
    """The time derivative of the logarithms of the prey and the predators."""

    def __init__(self, rates: list[float]) -> None:
        super().__init__()
        self.log_rates = nn.Parameter(torch.tensor(rates).log())

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        birth, predation, feeding, death = self.log_rates.exp()
        prey, predators = state.exp()
        return torch.stack([birth - predation * predators, feeding * prey - death])


def solve(slope: nn.Module, steps: int) -> torch.Tensor:
    """The states after each step of the classic Runge-Kutta method."""
    y, h, states = torch.tensor(START).log(), STEP_SIZE, []
    for _ in range(steps):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        k4 = slope(y + h * k3)
        y = y + h / 6 * (k1 + 2 * (k2 + k3) + k4)
        states.append(y)
    return torch.stack(states)


def plot(observed: torch.Tensor, fitted: torch.Tensor, path: str) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="time", ylabel="population", title="Counts and fitted model")
    times = torch.arange(1, STEPS + 1).numpy() * STEP_SIZE
    for i, name in enumerate(["prey", "predators"]):
        axes.plot(times, observed[:, i].exp().numpy(), f"C{i}.")
        axes.plot(times, fitted[:, i].exp().numpy(), f"C{i}", label=name)
    axes.legend()
    figure.savefig(path)
    print(f"wrote {path}")


def main() -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        observed = solve(LotkaVolterra(TRUE_RATES), STEPS) + NOISE * torch.randn(STEPS, 2)

    model = LotkaVolterra([0.5, 0.5, 0.5, 0.5])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, ITERATIONS)

    @torch.compile
    def improve(steps: int) -> float:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(solve(model, steps), observed[:steps])
        loss.backward()
        optimizer.step()
        schedule.step()
        return loss.item()

    for iteration in (progress := trange(ITERATIONS)):
        # A long horizon has many local minima, so it starts short and grows.
        steps = min(STEPS, 10 + iteration // 15 * 5)
        progress.set_postfix(loss=improve(steps), refresh=False)
    if os.environ.get("CYGRAD_COMPILE") != "never":
        print(torch.compiler.explain(improve))

    rates = model.requires_grad_(False).log_rates.exp()
    print(f"true rates:   {torch.tensor(TRUE_RATES)}\nfitted rates: {rates}")
    plot(observed, solve(model, STEPS), sys.argv[1] if len(sys.argv) > 1 else "fit_ode.png")
    if not torch.allclose(rates, torch.tensor(TRUE_RATES), rtol=0.1):
        sys.exit("expected every rate within 10%")


if __name__ == "__main__":
    main()
