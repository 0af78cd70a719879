"""Fit predator-prey rates to the Hudson's Bay pelt counts through 200 RK4 steps."""

from collections.abc import Callable
from typing import Any

KIND = "small"
DTYPE = "float64"

Tensor = Any

# Thousands of pelts a year, 1900 to 1920.
# fmt: off
HARE = [30.0, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22.0, 25.4, 27.1,
        40.3, 57.0, 76.6, 52.3, 19.5, 11.2, 7.6, 14.6, 16.2, 24.7]
LYNX = [4.0, 6.1, 9.8, 35.2, 59.4, 41.7, 19.0, 13.0, 8.3, 9.1, 7.4,
        8.0, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7, 10.1, 8.6]
# fmt: on


def build(torch: Any) -> Callable[[], float]:
    observed = torch.tensor([HARE, LYNX], dtype=torch.float64).T
    log_rates = torch.tensor([0.5, 0.025, 0.9, 0.03], dtype=torch.float64).log()
    log_rates.requires_grad_()
    log_start = observed[0].log().clone().requires_grad_()
    dt = 0.1

    def step() -> float:
        birth, predation, death, growth = log_rates.exp()

        def rhs(state: Tensor) -> Tensor:
            hare, lynx = state[0], state[1]
            return torch.stack(
                [
                    birth * hare - predation * hare * lynx,
                    -death * lynx + growth * hare * lynx,
                ]
            )

        y = log_start.exp()
        path = [y]
        for _ in range(200):
            k1 = rhs(y)
            k2 = rhs(y + 0.5 * dt * k1)
            k3 = rhs(y + 0.5 * dt * k2)
            k4 = rhs(y + dt * k3)
            y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            path.append(y)
        yearly = torch.stack(path)[::10]
        loss = torch.mean((torch.log(yearly) - torch.log(observed)) ** 2)
        loss.backward()
        with torch.no_grad():
            for p in (log_rates, log_start):
                p -= 0.01 * p.grad
                p.grad.zero_()
        return float(loss.item())

    return step
