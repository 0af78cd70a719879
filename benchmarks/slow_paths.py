"""What simulations are made of, on 8 doubles, as multiples of the time of a plain operator.

A step is a chain of 100 of them and its backward pass. The cases take turns, and each keeps its
best round.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import cygrad as torch
from cygrad import Tensor
from cygrad.utils.checkpoint import checkpoint

LENGTH, STEPS, ROUNDS = 100, 20, 40
WEIGHT = torch.full((8,), 1.001, dtype=torch.float64, requires_grad=True)
SHIFT = torch.ones(7, dtype=torch.float64, requires_grad=True)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x * 1.001

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (_x,) = ctx.saved_tensors
        return grad * 1.001


def plain(x: Tensor) -> Tensor:
    for _ in range(LENGTH // 2):
        x = (x * WEIGHT).sin()
    return x


def slice_writes(x: Tensor) -> Tensor:
    x = x.clone()
    for _ in range(LENGTH):
        x[1:] += SHIFT
    return x


def functions(x: Tensor) -> Tensor:
    for _ in range(LENGTH):
        x = Scale.apply(x)
    return x


def checkpointed(x: Tensor) -> Any:
    return checkpoint(plain, x, use_reentrant=False)


# The name, the chain, and the most that it may cost.
CASES: list[tuple[str, Callable[[Tensor], Tensor], float]] = [
    ("A plain operator", plain, 1),
    ("`f[1:] += d`", slice_writes, 3),
    ("A custom `Function`", functions, 3),
    ("An operator under `checkpoint`", checkpointed, 4),
]


def microseconds_each(chain: Callable[[Tensor], Tensor]) -> float:
    x = torch.ones(8, dtype=torch.float64, requires_grad=True)
    start = time.perf_counter()
    for _ in range(STEPS):
        chain(x).sum().backward()
    return (time.perf_counter() - start) / (STEPS * LENGTH) * 1e6


def main() -> int:
    rounds = [[microseconds_each(chain) for _, chain, _ in CASES] for _ in range(ROUNDS)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print("| Forward and backward | us | Times a plain operator (aim) |\n| --- | --- | --- |")
    for (name, _, aim), each in zip(CASES, best, strict=True):
        missed = ", missed" if each > aim * best[0] else ""
        print(f"| {name} | {each:.2f} | {each / best[0]:.1f} ({aim}{missed}) |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
