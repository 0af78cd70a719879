"""Time each single operator on one thread and on all, and list those that are slower on all.

The sides lie around the sizes at which kernels begin to share their work. The counts take turns,
and each keeps its best round. An operator that seems slower is timed five times more, and the
median counts.
"""

import argparse
import statistics
import sys

import cygrad

from .operator_cases import CASES
from .operators import make_step, seconds_per_step

SIDES = (48, 96, 192, 384, 1024)
ROUNDS, ROUND_SECONDS = 5, 0.004
NOISE = 1.15


def gain(expression: str, side: int, threads: int) -> float:
    step, _ = make_step(cygrad, expression, side)
    count = max(1, round(ROUND_SECONDS / seconds_per_step(step, 1)))
    best = dict.fromkeys((1, threads), float("inf"))
    for _ in range(ROUNDS):
        for each in best:
            cygrad.set_num_threads(each)
            step()
            best[each] = min(best[each], seconds_per_step(step, count))
    return best[1] / best[threads]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks threads", description=__doc__)
    parser.parse_args()
    threads = cygrad.get_num_threads()
    expressions = [each for family in CASES.values() for each in family]
    for side in SIDES:
        gains = {each: gain(each, side, threads) for each in expressions}
        for each in [each for each, figure in gains.items() if figure * NOISE < 1]:
            gains[each] = statistics.median(gain(each, side, threads) for _ in range(ROUNDS))
        mean, least = statistics.geometric_mean(gains.values()), min(gains.values())
        print(f"{side} x {side}: {threads} threads over one, {mean:.2f}x, least {least:.2f}x")
        for expression, figure in gains.items():
            if figure * NOISE < 1:
                print(f"    {expression}: {figure:.2f}x", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
