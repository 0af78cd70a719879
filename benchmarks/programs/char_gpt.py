"""A 4-layer character GPT (width 128, context 128, batch 16) with tied embeddings."""

from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import numpy as np

KIND = "large"
DTYPE = "float32"

Tensor = Any
BATCH, CONTEXT, WIDTH, HEADS, LAYERS = 16, 128, 128, 4, 4


def build(torch: Any) -> Callable[[], float]:
    nn, F = torch.nn, torch.nn.functional
    rng = np.random.default_rng(9)
    text = "".join(topics.values())
    index = {ch: i for i, ch in enumerate(sorted(set(text)))}
    data = torch.tensor([index[ch] for ch in text], dtype=torch.long)

    class Block(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
            self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
            self.mix = nn.Linear(WIDTH, WIDTH)
            self.up = nn.Linear(WIDTH, 4 * WIDTH)
            self.down = nn.Linear(4 * WIDTH, WIDTH)

        def forward(self, x: Tensor) -> Tensor:
            b, t, d = x.size()
            q, k, v = (
                part.view(b, t, HEADS, d // HEADS).transpose(1, 2)
                for part in self.qkv(self.norm1(x)).split(d, dim=-1)
            )
            heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.mix(heads.transpose(1, 2).reshape(b, t, d))
            return x + self.down(F.gelu(self.up(self.norm2(x))))

    class GPT(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(len(index), WIDTH)
            self.positions = nn.Parameter(torch.empty(1, CONTEXT, WIDTH))
            self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
            self.norm = nn.LayerNorm(WIDTH)
            self.head = nn.Linear(WIDTH, len(index), bias=False)
            self.head.weight = self.tokens.weight

        def forward(self, chars: Tensor) -> Tensor:
            x = self.tokens(chars) + self.positions[:, : chars.shape[1]]
            for block in self.blocks:
                x = block(x)
            return self.head(self.norm(x))

    model = GPT()
    matrices = [p for p in model.parameters() if p.dim() > 1]
    vectors = [p for p in model.parameters() if p.dim() == 1]
    with torch.no_grad():
        for name, p in model.named_parameters():
            if p.ndim > 1:
                p.copy_(torch.from_numpy(rng.normal(0, 0.05, p.shape)))
            elif name.endswith("bias"):
                p.zero_()
    optimizer = torch.optim.AdamW(
        [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
        lr=1e-3,
        betas=(0.9, 0.95),
        weight_decay=0.1,
    )

    def step() -> float:
        starts = rng.integers(len(data) - CONTEXT, size=BATCH)
        window = torch.stack([data[i : i + CONTEXT + 1] for i in starts])
        logits = model(window[:, :-1])
        loss = F.cross_entropy(logits.view(-1, len(index)), window[:, 1:].flatten())
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
