"""Tag 32 sequences of 64 tokens with a bidirectional `nn.LSTM` under an `nn.GRU`, of width 128."""

from collections.abc import Callable
from typing import Any

import numpy as np

KIND = "large"
TIER = "nn"
DTYPE = "float32"

BATCH, LENGTH, TOKENS, EMBED, HIDDEN, TAGS = 32, 64, 500, 64, 128, 10


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(13)
    embed = nn.Embedding(TOKENS, EMBED)
    lower = nn.LSTM(EMBED, HIDDEN, batch_first=True, bidirectional=True)
    upper = nn.GRU(2 * HIDDEN, HIDDEN, batch_first=True)
    head = nn.Linear(HIDDEN, TAGS)
    parameters = list(nn.ModuleList([embed, lower, upper, head]).parameters())
    with torch.no_grad():
        for p in parameters:
            p.copy_(torch.from_numpy(rng.normal(0, 0.1, p.shape)))
    optimizer = torch.optim.Adam(parameters, lr=1e-3, eps=1e-5)

    def step() -> float:
        tokens = torch.from_numpy(rng.integers(TOKENS, size=(BATCH, LENGTH)))
        tags = (tokens.roll(2, 1) + tokens.roll(-1, 1)) % TAGS
        logits = head(upper(lower(embed(tokens))[0])[0])
        loss = F.cross_entropy(logits.reshape(-1, TAGS), tags.view(-1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
