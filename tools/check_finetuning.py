"""Hold the first losses of examples/finetune_gpt2.py equal to those of the same code on PyTorch.

Run `python -m tools.check_finetuning`. It downloads the model, so no other check includes it.
PyTorch runs in float64, because in float32 its own rounding exceeds the tolerance by step 4.
"""

import re
import sys
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parents[1] / "examples" / "finetune_gpt2.py"
STEPS = 4
TOLERANCE = 1e-4


def first_losses(library: str, dtype: str) -> list[float]:
    source = re.sub(r"(?m)^(import|from) cygrad", rf"\1 {library}", EXAMPLE.read_text())
    example: dict[str, Any] = {"__name__": "example"}
    exec(compile(source, EXAMPLE, "exec"), example)
    example["torch"].set_default_dtype(getattr(example["torch"], dtype))
    model = example["MODEL"]
    tokenizer = example["Tokenizer"].from_file(example["fetch"](model, "tokenizer.json")).compile()
    tokens = tokenizer.encode(example["default_text"]()).ids
    return list(example["fine_tune"](example["pretrained"](model), tokens, STEPS, "cpu"))


def main() -> int:
    runs = first_losses("cygrad", "float32"), first_losses("torch", "float64")
    pairs = list(zip(*runs, strict=True))
    for step, (ours, theirs) in enumerate(pairs, 1):
        print(f"step {step}: cygrad {ours:.6f}, PyTorch {theirs:.6f}, apart {ours - theirs:.1e}")
    return int(not all(abs(ours - theirs) <= TOLERANCE for ours, theirs in pairs))


if __name__ == "__main__":
    sys.exit(main())
