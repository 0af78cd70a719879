"""A character LSTM with a hand-written cell and truncated backprop through time."""

from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import numpy as np

KIND = "small"
DTYPE = "float32"

Tensor = Any
State = tuple[Tensor, Tensor]
BATCH, LENGTH, EMBED, HIDDEN = 8, 64, 32, 64


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(5)
    text = "".join(topics.values())
    index = {ch: i for i, ch in enumerate(sorted(set(text)))}
    data = torch.tensor([index[ch] for ch in text])
    streams = data[: len(data) // BATCH * BATCH].view(BATCH, -1)

    class CharLSTM(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.embed = nn.Embedding(len(index), EMBED)
            self.gates = nn.Linear(EMBED + HIDDEN, 4 * HIDDEN)
            self.head = nn.Linear(HIDDEN, len(index))

        def forward(self, chars: Tensor, state: State) -> tuple[Tensor, State]:
            h, c = state
            x = self.embed(chars)
            outputs = []
            for t in range(x.size(1)):
                i, f, g, o = self.gates(torch.cat([x[:, t], h], dim=1)).chunk(4, dim=1)
                c = torch.sigmoid(f + 1) * c + torch.sigmoid(i) * torch.tanh(g)
                h = torch.sigmoid(o) * torch.tanh(c)
                outputs.append(h)
            return self.head(torch.stack(outputs, dim=1)), (h, c)

    model = CharLSTM()
    for p in model.parameters():
        p.data.copy_(torch.from_numpy(rng.normal(0, 0.2, p.shape)))
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    state = torch.zeros(BATCH, HIDDEN), torch.zeros(BATCH, HIDDEN)
    start = 0

    def step() -> float:
        nonlocal state, start
        window = streams[:, start : start + LENGTH + 1]
        start = (start + LENGTH) % (streams.size(1) - LENGTH)
        logits, (h, c) = model(window[:, :-1], state)
        state = h.detach(), c.detach()
        loss = F.cross_entropy(logits.flatten(0, 1), window[:, 1:].reshape(-1))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=0.5)
        optimizer.step()
        return float(loss.item())

    return step
