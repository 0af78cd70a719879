"""One Hamiltonian Monte Carlo draw for Bayesian logistic regression."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer

KIND = "small"
DTYPE = "float64"

Tensor = Any


def build(torch: Any) -> Callable[[], float]:
    rng = np.random.default_rng(2)
    features, labels = load_breast_cancer(return_X_y=True)
    x = torch.from_numpy(features)
    x = (x - x.mean(dim=0)) / x.std(dim=0)
    y = torch.from_numpy(labels).double()
    # Intercept, log of the prior's scale, then one weight per feature.
    position = torch.zeros(2 + x.shape[1], dtype=torch.float64)
    step_size, leaps = 0.01, 20

    def potential(q: Tensor) -> Tensor:
        intercept, log_scale, weights = q[0], q[1], q[2:]
        logits = x @ (weights * log_scale.exp()) + intercept
        softplus = logits.clamp(min=0) + torch.log1p(torch.exp(-logits.abs()))
        log_likelihood = (y * logits - softplus).sum()
        log_prior = -0.5 * (weights.dot(weights) + log_scale**2 + intercept**2 / 25)
        return -(log_likelihood + log_prior)

    def energy_and_grad(q: Tensor) -> tuple[Tensor, Tensor]:
        q = q.detach().requires_grad_(True)
        energy = potential(q)
        (grad,) = torch.autograd.grad(energy, q)
        return energy.detach(), grad

    def step() -> float:
        nonlocal position
        q = position.clone()
        p = torch.as_tensor(rng.standard_normal(len(q)))
        energy, grad = energy_and_grad(q)
        before = energy + 0.5 * p.pow(2).sum()
        for _ in range(leaps):
            p = p - 0.5 * step_size * grad
            q = q + step_size * p
            energy, grad = energy_and_grad(q)
            p = p - 0.5 * step_size * grad
        after = energy + 0.5 * p.pow(2).sum()
        if torch.isfinite(after) and math.log(rng.random()) < before - after:
            position = q
        return float(energy)

    return step
