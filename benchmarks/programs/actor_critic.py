"""One episode of an actor-critic that steers a point to the origin, and one update."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float32"

Tensor = Any
MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
EPISODE, DISCOUNT = 32, 0.95


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(9)

    class Agent(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.body = nn.Sequential(nn.Linear(4, 32), nn.LayerNorm(32), nn.ReLU())
            self.actor = nn.Linear(32, len(MOVES))
            self.critic = nn.Linear(32, 1)

        def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
            features = self.body(state)
            return F.softmax(self.actor(features), dim=-1), self.critic(features)

    agent = Agent()
    for p in agent.parameters():
        p.data.copy_(torch.from_numpy(rng.normal(0, 0.3, p.shape)))
    optimizer = torch.optim.AdamW(agent.parameters(), lr=3e-3)

    def step() -> float:
        place, speed = rng.normal(size=2), np.zeros(2)
        log_probs, entropies, values, rewards = [], [], [], []
        for _ in range(EPISODE):
            probs, value = agent(torch.from_numpy(np.concatenate([place, speed])).float())
            policy = torch.distributions.Categorical(probs)
            # Drawn with NumPy's numbers, so that every library sees the same episode.
            action = (probs.cumsum(-1)[:-1] < rng.random()).sum()
            log_probs.append(policy.log_prob(action))
            entropies.append(policy.entropy())
            values.append(value)
            speed = 0.8 * speed + 0.1 * MOVES[action.item()]
            place = place + speed
            rewards.append(-float(place @ place))

        total, totals = 0.0, []
        for reward in reversed(rewards):
            total = reward + DISCOUNT * total
            totals.append(total)
        returns = torch.tensor(totals[::-1])
        returns = (returns - returns.mean()) / (returns.std() + 1e-6)
        predicted = torch.cat(values)
        loss = (
            -(torch.stack(log_probs) * (returns - predicted.detach())).mean()
            + F.mse_loss(predicted, returns)
            - 0.01 * torch.stack(entropies).mean()
        )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(agent.parameters(), 1.0)
        optimizer.step()
        return float(loss.item())

    return step
