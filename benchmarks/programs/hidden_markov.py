"""Fit a hidden Markov model with Gaussian emissions, and decode its most likely states."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float64"

Tensor = Any
SEQUENCES, LENGTH, STATES = 4, 50, 5


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(8)
    levels = rng.integers(STATES, size=(SEQUENCES, LENGTH // 5)).repeat(5, axis=1)
    observed = torch.tensor(levels + rng.normal(0, 0.4, levels.shape))
    initial = nn.Parameter(torch.zeros(STATES, dtype=torch.float64))
    transition = nn.Parameter(torch.tensor(rng.normal(0, 0.1, (STATES, STATES))))
    means = nn.Parameter(torch.linspace(-1, STATES, STATES, dtype=torch.float64))
    spreads = nn.Parameter(torch.zeros(STATES, dtype=torch.float64))
    optimizer = torch.optim.RMSprop([initial, transition, means, spreads], lr=0.01)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def viterbi(log_start: Tensor, log_moves: Tensor, emissions: Tensor) -> Tensor:
        score, pointers = log_start + emissions[:, 0], []
        for t in range(1, LENGTH):
            best, previous = torch.max(score.unsqueeze(2) + log_moves, dim=1)
            score = best + emissions[:, t]
            pointers.append(previous)
        path = [score.argmax(dim=1)]
        for previous in reversed(pointers):
            path.append(previous.gather(1, path[-1].unsqueeze(1)).squeeze(1))
        return torch.stack(path[::-1], dim=1)

    def step() -> float:
        log_start, log_moves = F.log_softmax(initial, dim=0), F.log_softmax(transition, dim=1)
        normal = torch.distributions.Normal(means, F.softplus(spreads))
        emissions = normal.log_prob(observed[..., None])
        alpha = log_start + emissions[:, 0]
        for t in range(1, LENGTH):
            alpha = torch.logsumexp(alpha[:, :, None] + log_moves, dim=1) + emissions[:, t]
        loss = -torch.logsumexp(alpha, dim=1).mean() / LENGTH
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        states = viterbi(log_start, log_moves, emissions)
        return float(loss.item() + (means[states] - observed).abs().mean().item())

    return step
