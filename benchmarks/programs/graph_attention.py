"""Classify 10,000 nodes with two layers of attention along 100,000 edges: gather and scatter."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
TIER = "nn"
DTYPE = "float32"

Tensor = Any
NODES, EDGES, FEATURES, HEADS, WIDTH, CLASSES = 10_000, 100_000, 48, 4, 16, 7


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(12)
    classes = np.arange(NODES) % CLASSES
    noisy = rng.normal(0, 0.3, (CLASSES, FEATURES))[classes] + rng.normal(size=(NODES, FEATURES))
    features, labels = torch.from_numpy(noisy).float(), torch.from_numpy(classes)
    known = torch.from_numpy(rng.random(NODES) < 0.3)
    # Most edges join nodes of one class, and a few nodes have very many.
    starts = (NODES * rng.random(EDGES) ** 2).astype(np.int64)
    ends = (starts + CLASSES * rng.integers(1, 400, EDGES) + (rng.random(EDGES) < 0.2)) % NODES
    loops = torch.arange(NODES)
    source = torch.cat([torch.from_numpy(starts), loops])
    target = torch.cat([torch.from_numpy(ends), loops])

    class Attention(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self, inputs: int) -> None:
            super().__init__()
            self.project = nn.Linear(inputs, HEADS * WIDTH)
            self.speak = nn.Parameter(torch.empty(HEADS, WIDTH))
            self.listen = nn.Parameter(torch.empty(HEADS, WIDTH))

        def forward(self, x: Tensor) -> Tensor:
            h = self.project(x).view(NODES, HEADS, WIDTH)
            scores = (h * self.speak).sum(-1)[source] + (h * self.listen).sum(-1)[target]
            scores = F.leaky_relu(scores, 0.2)
            index = target[:, None].expand_as(scores)
            blank = scores.new_zeros(NODES, HEADS)
            peaks = blank.scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
            weights = (scores - peaks.gather(0, index)).exp()
            weights = weights / blank.scatter_add(0, index, weights)[target]
            messages = h.index_select(0, source) * weights.unsqueeze(-1)
            return F.elu(torch.zeros_like(h).index_add_(0, target, messages)).flatten(1)

    hidden = HEADS * WIDTH
    model = nn.Sequential(Attention(FEATURES), Attention(hidden), nn.Linear(hidden, CLASSES))
    with torch.no_grad():
        for p in model.parameters():
            p.copy_(torch.from_numpy(rng.normal(0, 0.1, p.shape)))
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3, eps=1e-4, weight_decay=5e-4)

    def step() -> float:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(features)[known], labels[known])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
