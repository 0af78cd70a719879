"""Time programs on cygrad beside PyTorch, and compare their losses and peak memory.

To add a program, put a file in benchmarks/programs. Its `build(torch)` returns `step()`, which does
one iteration and returns its loss. It sets DTYPE, and KIND: "small" if overhead bounds it, "large"
if kernels do.

Each library has its own process, and only one computes at a time. The first five losses must agree;
they double as warm-up. The two then alternate over short rounds of equal step counts, and a time is
the median over the rounds. Memory is the peak resident size above its level after imports. A large
program's time differs between processes, so it is launched five times and each side keeps its best.
A row is marked "noisy" if threads waited for a CPU (Linux only): run again on an idle machine.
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
from .worker import ProgramError, Round, Worker

PROGRAMS = Path(__file__).with_name("programs")
TOLERANCE = {"float32": 1e-4, "float64": 1e-8}  # Relative, on each loss.
LAUNCHES = {"small": 1, "large": 5}
CHECKED_STEPS = 5
MIN_ROUNDS, MAX_ROUNDS = 3, 9
TIMING_SECONDS = 2.5  # No round beyond the minimum starts after this.
ROUND_SECONDS = 0.08  # For the slower side.
SETTLE_SECONDS = 0.05  # Lets the other side's thread pool stop spinning.
NOISY_SHARE = 0.15
THREAD_ENV = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
ROW = "{:<18}{:<6}{:>11}{:>11}{:>9}{:>11}{:>11}  {}"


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


@dataclass(frozen=True)
class Figures:
    step_ms: float
    peak_mb: float
    noisy: bool

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> "Figures":
        noisy = statistics.median(each.queued_share for each in rounds) > NOISY_SHARE
        return cls(statistics.median(each.step_ms for each in rounds), rounds[-1].peak_mb, noisy)


def launch(program: Program, libraries: Sequence[str]) -> list[Figures]:
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(name, program.path))) for name in libraries]
        for worker in workers:
            worker.wait_until_ready()

        warm_up = [[worker.run(1) for _ in range(CHECKED_STEPS)] for worker in workers]
        ours, theirs = ([each.losses[0] for each in side] for side in warm_up)
        for got, want in zip(ours, theirs, strict=True):
            if not abs(got - want) <= TOLERANCE[program.dtype] * (abs(want) or 1) < math.inf:
                raise ProgramError(f"losses disagree\n{ours}\n{theirs}")

        slower_ms = max(min(each.step_ms for each in side) for side in warm_up)
        steps = math.ceil(1e3 * ROUND_SECONDS / slower_ms)
        rounds: list[list[Round]] = [[] for _ in workers]
        deadline = time.monotonic() + TIMING_SECONDS
        for done in range(MAX_ROUNDS):
            if done >= MIN_ROUNDS and time.monotonic() > deadline:
                break
            for worker, side in zip(workers, rounds, strict=True):
                time.sleep(SETTLE_SECONDS)
                side.append(worker.run(steps))
                if not all(map(math.isfinite, side[-1].losses)):
                    raise ProgramError(f"{worker.library} gave a loss that is not finite")
        return [Figures.of(side) for side in rounds]


def measure(program: Program, libraries: Sequence[str]) -> list[Figures]:
    launches = [launch(program, libraries) for _ in range(LAUNCHES[program.kind])]
    return [min(side, key=lambda each: each.step_ms) for side in zip(*launches, strict=True)]


def main() -> int:
    known = {path.stem: path for path in sorted(PROGRAMS.glob("[!_]*.py"))}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks whole_programs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help=f"a file, or one of {', '.join(known)}")
    add("--lib", default="cygrad", help="the module to measure (default: cygrad)")
    add("--against", default="torch", help="the reference module (default: torch)")
    add("--threads", type=int, metavar="N", help="threads for each side (default: all)")
    arguments = parser.parse_args()
    paths = [known.get(name, Path(name)) for name in arguments.programs or known]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"no such program: {', '.join(missing)}")
    programs = [Program.read(path) for path in paths]
    if arguments.threads:
        os.environ.update(dict.fromkeys(THREAD_ENV, str(arguments.threads)))

    libraries = arguments.lib, arguments.against
    times, memories = ([f"{name[:7]} {unit}" for name in libraries] for unit in ("ms", "MB"))
    print(ROW.format("program", "kind", *times, "speedup", *memories, "").rstrip())
    speedups: dict[str, dict[str, float]] = {}
    failed = False
    for program in programs:
        label = program.path.stem, program.kind
        try:
            ours, theirs = sides = measure(program, libraries)
        except ProgramError as error:
            print(ROW.format(*label, *"-----", f"FAILED: {error}"), flush=True)
            failed = True
            continue
        speedup = theirs.step_ms / ours.step_ms
        speedups.setdefault(program.kind, {})[program.path.stem] = speedup
        times = [f"{side.step_ms:.3f}" for side in sides]
        memories = [f"{side.peak_mb:.1f}" for side in sides]
        note = "noisy" if ours.noisy or theirs.noisy else ""
        print(ROW.format(*label, *times, f"{speedup:.2f}x", *memories, note).rstrip(), flush=True)
    for kind, ratios in speedups.items():
        results.report(f"{kind.title()} programs", ratios, not failed and len(sys.argv) == 1)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
