"""Fine-tune DistilGPT2 from its published weights, and measure it on text that it has not seen.

It needs `pip install '.[pretrained]'`, and downloads 350 MB on its first run. The model is
Hugging Face's distilbert/distilgpt2 (Apache-2.0). The default text is Python's language reference.
"""

import argparse
import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tqdm import tqdm

import cygrad as torch
from cygrad import nn
from cygrad.nn import functional as F

MODEL = "distilbert/distilgpt2"
BATCH, CONTEXT = 2, 64
LEARNING_RATE = 1e-4
HELD_OUT = 8  # Windows at the end of the text.


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.attn["c_attn"](self.ln_1(x)).view(*x.shape[:2], 3, self.heads, -1)
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attn["c_proj"](mixed.transpose(1, 2).flatten(2))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    """Its layers have the names of the published weights. It leaves dropout out."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["n_embd"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.Sequential(*(Block(width, config["n_head"]) for _ in range(config["n_layer"])))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.wte(tokens) + self.wpe.weight[: tokens.shape[1]]
        return F.linear(self.ln_f(self.h(x)), self.wte.weight)


def fetch(model: str, name: str) -> str:
    return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)


def pretrained(model: str) -> GPT2:
    network = GPT2(json.loads(Path(fetch(model, "config.json")).read_text()))
    published = torch.load(fetch(model, "model.safetensors"))
    weights = {key.removeprefix("transformer."): value for key, value in published.items()}
    # The published linear layers are stored transposed.
    network.load_state_dict(
        {key: weights[key].t() if ".c_" in key else weights[key] for key in network.state_dict()}
    )
    return network


def loss_on(network: GPT2, tokens: list[int], starts: Iterable[int], device: str) -> torch.Tensor:
    batch = torch.tensor([tokens[at : at + CONTEXT + 1] for at in starts], device=device)
    return F.cross_entropy(network(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())


def fine_tune(network: GPT2, tokens: list[int], steps: int, device: str) -> Iterator[float]:
    """Train on random windows of the text, and yield each step's loss."""
    optimizer = torch.optim.AdamW(network.parameters(), lr=LEARNING_RATE)
    windows = random.Random(0)
    for _ in range(steps):
        starts = [windows.randrange(len(tokens) - CONTEXT) for _ in range(BATCH)]
        optimizer.zero_grad()
        loss = loss_on(network, tokens, starts, device)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        yield loss.item()


@torch.no_grad()
def held_out_loss(network: GPT2, tokens: list[int], device: str) -> float:
    return loss_on(network, tokens, range(0, HELD_OUT * CONTEXT, CONTEXT), device).item()


def default_text() -> str:
    return " ".join(" ".join(topics.values()).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a GPT-2 on the hub, or a folder with one")
    parser.add_argument("--text", type=Path, help="a UTF-8 file to learn from")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--save", type=Path, help="where to write the new weights")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(fetch(options.model, "tokenizer.json")).compile()
    text = options.text.read_text("utf-8") if options.text else default_text()
    tokens = tokenizer.encode(text).ids
    kept = HELD_OUT * CONTEXT + 1
    if len(tokens) <= kept + CONTEXT:
        parser.error(f"the text has {len(tokens)} tokens, but needs over {kept + CONTEXT}")
    tokens, unseen = tokens[:-kept], tokens[-kept:]
    network = pretrained(options.model).to(options.device)
    print(f"held-out loss before: {held_out_loss(network, unseen, options.device):.3f}")
    progress = tqdm(fine_tune(network, tokens, options.steps, options.device), total=options.steps)
    for loss in progress:
        progress.set_postfix(loss=f"{loss:.3f}")
    print(f"held-out loss after: {held_out_loss(network, unseen, options.device):.3f}")
    if options.save:
        torch.save(network.state_dict(), options.save)


if __name__ == "__main__":
    main()
