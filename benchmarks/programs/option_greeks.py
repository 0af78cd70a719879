"""Calibrate a smile to a million Black-Scholes quotes, then hedge by Monte Carlo."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
DTYPE = "float32"

Tensor = Any
N = 1_000_000
RATE = 0.03


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(4)
    strike = torch.from_numpy(rng.uniform(70, 130, N)).float()
    expiry = torch.from_numpy(rng.uniform(0.1, 2, N)).float()
    is_call = torch.from_numpy(rng.random(N) < 0.5)
    shocks = torch.from_numpy(rng.standard_normal(N, dtype=np.float32))
    spot = torch.tensor(100.0, requires_grad=True)
    smile = torch.tensor([0.35, 0.0, 0.0], requires_grad=True)

    def cdf(x: Tensor) -> Tensor:
        return 0.5 * (1 + torch.erf(x / math.sqrt(2)))

    def price(coefficients: Tensor) -> Tensor:
        level, skew, curvature = coefficients.unbind()
        moneyness = torch.log(spot / strike)
        vol = torch.clamp(level + skew * moneyness + curvature * moneyness**2, min=0.01)
        spread = vol * torch.sqrt(expiry)
        d1 = (moneyness + (RATE + 0.5 * vol**2) * expiry) / spread
        discounted = strike * torch.exp(-RATE * expiry)
        call = spot * cdf(d1) - discounted * cdf(d1 - spread)
        return torch.where(is_call, call, call - spot + discounted)

    with torch.no_grad():
        quotes = price(torch.tensor([0.2, 0.1, 0.3]))

    def step() -> float:
        misfit = (price(smile) - quotes).square().mean()
        (slope,) = torch.autograd.grad(misfit, smile)

        vol = smile[0]
        terminal = spot * torch.exp(RATE - 0.5 * vol**2 + vol * shocks)
        payoff = math.exp(-RATE) * (terminal - 105).clamp_min(0)
        delta, vega = torch.autograd.grad(payoff.mean(), (spot, vol))

        with torch.no_grad():
            risk = (payoff - delta * (terminal - spot)).std() + 0.1 * vega.abs()
            smile.sub_(slope, alpha=1e-4)
        return float(misfit.item() + risk.item())

    return step
