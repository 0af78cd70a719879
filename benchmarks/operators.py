"""Time forward plus backward of single operators beside PyTorch, at 8 x 8 and 1024 x 1024.

A step computes the expression, and `autograd.grad` of it with a fixed gradient, if it has one.
Results and gradients must agree first. The libraries then take turns, and a time is the median of a
side's rounds.
"""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import results
from .operator_cases import CASES, RANDOM, prepare

SIDES = (8, 1024)
ROUND_SECONDS = {8: 0.004, 1024: 0.02}
SETTLE_SECONDS = {8: 0.0, 1024: 0.02}  # Lets the other library's threads stop spinning.
TOLERANCE = 2e-3  # Of the largest element; sums of a million float32 values set it.
ROW = "{:<20}{:<52}{:>11}{:>11}{:>9}"


def make_step(torch: Any, expression: str, n: int) -> tuple[Callable[[], Any], list[np.ndarray]]:
    """One step, and the result and gradients that it gives."""
    compute, leaves = prepare(torch, expression, n)
    result = compute()
    result, tracked = result.detach(), result.requires_grad
    weights = torch.tensor(np.random.default_rng(0).random(tuple(result.shape))).to(result.dtype)

    def step() -> Any:
        return torch.autograd.grad(compute(), leaves, weights) if tracked else (compute(),)

    return step, [each.resolve_conj().numpy() for each in (result, *step())]


def seconds_per_step(step: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def measure(libraries: Sequence[Any], expression: str, n: int, rounds: int) -> list[float]:
    steps, values = zip(*(make_step(torch, expression, n) for torch in libraries), strict=True)
    for ours, theirs in () if expression in RANDOM else zip(*values, strict=True):
        if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise ArithmeticError(f"{expression} disagrees at {n} x {n}")
    estimates = [min(seconds_per_step(step, 1) for _ in range(3)) for step in steps]
    counts = [max(1, round(ROUND_SECONDS[n] / estimate)) for estimate in estimates]
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for step, count, side in zip(steps, counts, times, strict=True):
            if SETTLE_SECONDS[n]:
                time.sleep(SETTLE_SECONDS[n])
            if count > 1:
                step()
            side.append(seconds_per_step(step, count))
    return [statistics.median(side) for side in times]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks operators", description=__doc__)
    parser.add_argument("words", nargs="*", help="keep the families and expressions with any")
    parser.add_argument("--side", type=int, choices=SIDES, help="one size alone")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    libraries = [importlib.import_module(name) for name in ("cygrad", "torch")]
    cases = [
        (family, expression)
        for family, expressions in CASES.items()
        for expression in expressions
        if any(word in family or word in expression for word in options.words or [""])
    ]
    if not cases:
        parser.error("no operator has any of these words")
    for n in [options.side] if options.side else SIDES:
        print(ROW.format(f"{n} x {n}", "", "cygrad us", "torch us", "speedup"))
        speedups = {}
        for family, expression in cases:
            ours, theirs = measure(libraries, expression, n, options.rounds)
            speedups[expression] = speedup = theirs / ours
            figures = f"{1e6 * ours:.1f}", f"{1e6 * theirs:.1f}", f"{speedup:.2f}x"
            print(ROW.format(family, expression[:51], *figures), flush=True)
        results.report(f"Single operators, {n} x {n}", speedups, not options.words)
    return 0


if __name__ == "__main__":
    sys.exit(main())
