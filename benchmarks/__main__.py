"""Run every benchmark, each in a process of its own, and hold the results to the project's aims.

Name a benchmark to run it alone, with its own arguments after the name.
"""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

from . import results
from .worker import DROPPED_ENV

PARTS = (
    "whole_programs", "unrepeated", "operators", "threads", "slow_paths", "sweep",
    "graph_size", "frozen_layers", "numpy_programs", "sparse", "ranks",
)  # fmt: skip
# The programs that `compile` was designed on. The others were written to see if its speed holds.
SMALL = (
    "char_lstm", "gaussian_process", "hmc_logistic", "lotka_volterra", "mlp_digits", "op_chain",
    "pinn_burgers",
)  # fmt: skip
LARGE = ("char_gpt", "cnn_digits", "option_greeks", "wide_mlp")
# A group of results, the cases that count (or all), the least geometric mean, and the least of any.
AIMS: list[tuple[str, tuple[str, ...], float, float | None]] = [
    ("Small programs, compiled over PyTorch", ("op_chain",), 80, None),
    ("Small programs, compiled over PyTorch", SMALL, 15, None),
    ("Small programs, compiled over jax.jit", SMALL, 1.4, 0.8),
    ("Small programs, warm-up under jax.jit's", SMALL, 20, None),
    ("Small programs, compiled over eager", (), 1, 1),
    ("Small programs, eager over PyTorch", (), 6, 1.2),
    ("Large programs, eager over PyTorch", LARGE, 1.7, 1.15),
    ("Large programs, compiled over PyTorch", LARGE, 2.2, 1.25),
    ("Large programs, compiled over PyTorch", ("option_greeks",), 6, None),
    ("Large programs, compiled over jax.jit", ("option_greeks",), 2, None),
    ("Single operators, 8 x 8", (), 8, 2),
    ("Single operators, 1024 x 1024", (), 2.3, 0.8),
    ("Sparse products, over PyTorch", ("graph_convolution",), 1.5, None),
    ("Sparse solve with its gradient, over SciPy's alone", ("grid",), 0.77, None),
    ("NumPy programs, over HIPS autograd", (), 10, None),
]


def run(part: str, *arguments: str) -> int:
    environment = {name: value for name, value in os.environ.items() if name not in DROPPED_ENV}
    command = [sys.executable, "-m", f"benchmarks.{part}", *arguments]
    return subprocess.run(command, env=environment, check=False).returncode


def beside(figure: float, aim: float | None) -> str:
    note = "" if aim is None else f" ({aim}x{'' if figure >= aim else ', missed'})"
    return f"{figure:.2f}x{note}"


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def print_summary() -> None:
    print(f"On {processor()}, with {os.cpu_count()} cores:\n")
    print("| Speed-up (aim) | Cases | Geometric mean | Least |\n| --- | --- | --- | --- |")
    for group, names, mean_aim, least_aim in AIMS:
        found = {name: x for name, x in results.load(group).items() if name in (names or [name])}
        if found:
            cases = f"`{names[0]}`" if len(names) == 1 else len(found)
            mean = beside(statistics.geometric_mean(found.values()), mean_aim)
            least = beside(min(found.values()), least_aim) if len(found) > 1 else ""
            print(f"| {group} | {cases} | {mean} | {least} |")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.part:
        status = run(options.part, *options.arguments)
        if options.part == "whole_programs":
            print_summary()
        return status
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
