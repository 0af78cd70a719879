"""Run every benchmark, each in a process of its own, and hold the results to the project's aims.

Name a benchmark to run it alone, with its own arguments after the name.
"""

import argparse
import os
import statistics
import subprocess
import sys

from . import results
from .worker import DROPPED_ENV

PARTS = (
    "whole_programs", "jit", "operators", "slow_paths", "sweep", "graph_size", "frozen_layers",
    "ranks",
)  # fmt: skip
# The least geometric mean, and the least for any one case.
AIMS = {
    "Small programs": (6, 1.2),
    "Large programs": (1.5, 1.0),
    "Single operators, 8 x 8": (8, 2),
    "Single operators, 1024 x 1024": (1.5, 0.8),
}
OP_CHAIN_AIM = 15


def run(part: str, *arguments: str) -> int:
    environment = {name: value for name, value in os.environ.items() if name not in DROPPED_ENV}
    command = [sys.executable, "-m", f"benchmarks.{part}", *arguments]
    return subprocess.run(command, env=environment, check=False).returncode


def beside(figure: float, aim: float) -> str:
    return f"{figure:.2f}x ({aim}x{'' if figure >= aim else ', missed'})"


def print_summary() -> None:
    print("| Beside PyTorch (aim) | Geometric mean | Least |\n| --- | --- | --- |")
    if chain := results.load("Small programs").get("op_chain"):
        print(f"| `op_chain` | {beside(chain, OP_CHAIN_AIM)} | |")
    for group, (mean_aim, least_aim) in AIMS.items():
        if speedups := results.load(group).values():
            mean = beside(statistics.geometric_mean(speedups), mean_aim)
            print(f"| {group} | {mean} | {beside(min(speedups), least_aim)} |")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.part:
        return run(options.part, *options.arguments)
    results.forget()
    failed = []
    for part in PARTS:
        print(f"== {part} ==", flush=True)
        if run(part):
            failed.append(part)
        print()
    print_summary()
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
