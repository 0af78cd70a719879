"""Time programs on cygrad, eager and compiled, beside PyTorch and `jax.jit`.

To add a program, put a file in benchmarks/programs. Its `build(torch)` returns `step()`, which does
one iteration and returns its loss. It sets DTYPE, and KIND: "small" if overhead bounds it, "large"
if kernels do. Its twin under `jax.jit`, if it has one, is in benchmarks/programs/jax.

Each side has its own process, and only one computes at a time. The first eight losses must agree,
and the warm-up is what those steps took beyond as many later ones. The sides then alternate over
short rounds, and a time is the median over the rounds. Memory is the peak resident size above its
level after imports. A large program's time differs between processes, so it is launched three times
and each side keeps its best. A row is marked "noisy" if threads waited for a CPU (Linux only): run
again on an idle machine.
"""

import argparse
import ast
import math
import os
import statistics
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from . import results
from .worker import ProgramError, Round, Worker, twin_of

PROGRAMS = Path(__file__).with_name("programs")
TOLERANCE = {"float32": 1e-4, "float64": 1e-8}  # Relative, on each loss.
LAUNCHES = {"small": 1, "large": 3}
CHECKED_STEPS = 8
MIN_ROUNDS, MAX_ROUNDS = 3, 9
TIMING_SECONDS = 2.5  # No round beyond the minimum starts after this.
ROUND_SECONDS = 0.06
SETTLE_SECONDS = 0.05  # Lets the other side's thread pool stop spinning.
NOISY_SHARE = 0.15
THREAD_ENV = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
SIDES = ("cygrad", "compiled", "torch", "jax")


@dataclass(frozen=True)
class Program:
    path: Path
    kind: str
    dtype: str

    @classmethod
    def read(cls, path: Path) -> "Program":
        # Importing the program would raise this process's peak memory, which children inherit.
        constants = {
            ast.unparse(node.targets[0]): str(node.value.value)
            for node in ast.parse(path.read_bytes(), path).body
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        }
        for name, choices in (("KIND", LAUNCHES), ("DTYPE", TOLERANCE)):
            if constants.get(name) not in choices:
                sys.exit(f"{path}: {name} must be one of {', '.join(choices)}")
        return cls(path, constants["KIND"], constants["DTYPE"])


def figures_of(first: Sequence[Round], rounds: Sequence[Round]) -> results.Figures:
    step_ms = statistics.median(each.step_ms for each in rounds)
    warm_up_ms = max(1, sum(each.step_ms - step_ms for each in first))
    noisy = statistics.median(each.queued_share for each in rounds) > NOISY_SHARE
    return results.Figures(step_ms, warm_up_ms, rounds[-1].peak_mb, noisy)


def launch(program: Program, sides: Sequence[str]) -> list[results.Figures]:
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(name, program.path))) for name in sides]
        for worker in workers:
            worker.wait_until_ready()

        first = [[worker.run(1) for _ in range(CHECKED_STEPS)] for worker in workers]
        ours, *others = ([each.losses[0] for each in side] for side in first)
        for side, theirs in zip(sides[1:], others, strict=True):
            for got, want in zip(ours, theirs, strict=True):
                if not abs(got - want) <= TOLERANCE[program.dtype] * (abs(want) or 1) < math.inf:
                    raise ProgramError(f"the losses of {side} disagree\n{ours}\n{theirs}")

        counts = [math.ceil(1e3 * ROUND_SECONDS / min(x.step_ms for x in side)) for side in first]
        rounds: list[list[Round]] = [[] for _ in workers]
        deadline = time.monotonic() + TIMING_SECONDS
        for done in range(MAX_ROUNDS):
            if done >= MIN_ROUNDS and time.monotonic() > deadline:
                break
            for worker, steps, timed in zip(workers, counts, rounds, strict=True):
                time.sleep(SETTLE_SECONDS)
                timed.append(worker.run(steps))
                if not all(map(math.isfinite, timed[-1].losses)):
                    raise ProgramError(f"{worker.library} gave a loss that is not finite")
        return list(map(figures_of, first, rounds))


def measure(program: Program, sides: Sequence[str]) -> dict[str, results.Figures]:
    sides = [side for side in sides if side != "jax" or twin_of(program.path).exists()]
    launches = [launch(program, sides) for _ in range(LAUNCHES[program.kind])]
    best = [min(side, key=lambda each: each.step_ms) for side in zip(*launches, strict=True)]
    return dict(zip(sides, best, strict=True))


def print_row(name: str, found: dict[str, results.Figures], sides: Sequence[str]) -> None:
    def each(field: str, style: str) -> list[str]:
        return [
            format(getattr(found[side], field), style) if side in found else "" for side in sides
        ]

    lists = (" / ".join(filter(None, each(field, ".0f"))) for field in ("warm_up_ms", "peak_mb"))
    note = " noisy" * any(figures.noisy for figures in found.values())
    print(f"| `{name}` |", " | ".join([*each("step_ms", ".3g"), *lists]), f"|{note}", flush=True)


def main() -> int:
    known = {path.stem: path for path in sorted(PROGRAMS.glob("[!_]*.py"))}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks whole_programs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help=f"a file, or one of {', '.join(known)}")
    add("--sides", nargs="+", choices=SIDES, default=SIDES, help="what to run (default: all)")
    add("--kind", choices=LAUNCHES, help="keep the programs of one kind")
    add("--threads", type=int, metavar="N", help="threads for each side (default: all)")
    arguments = parser.parse_args()
    paths = [known.get(name, Path(name)) for name in arguments.programs or known]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"no such program: {', '.join(missing)}")
    programs = sorted(map(Program.read, paths), key=lambda each: each.kind, reverse=True)
    if arguments.threads:
        os.environ.update(dict.fromkeys(THREAD_ENV, str(arguments.threads)))

    columns = ["Program", *(f"{side}, ms" for side in arguments.sides), "Warm-up, ms", "MB"]
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    found: dict[str, dict[str, dict[str, results.Figures]]] = {}
    failed = False
    for program in programs:
        if arguments.kind in (None, program.kind):
            try:
                figures = measure(program, arguments.sides)
            except ProgramError as error:
                print(f"| `{program.path.stem}` | FAILED: {error}", flush=True)
                failed = True
                continue
            found.setdefault(program.kind, {})[program.path.stem] = figures
            print_row(program.path.stem, figures, arguments.sides)
    is_whole = not (failed or arguments.programs or arguments.threads) and arguments.sides == SIDES
    for kind, table in found.items():
        results.report_programs(kind, table, is_whole)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
