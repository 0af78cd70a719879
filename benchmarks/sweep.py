"""Every entry's peak memory and time, forward and backward, at two sizes and beside PyTorch.

A job is the elements of the inputs and results: about 200,000, and then ten times that, or a tenth
of it where a library is slow already. An entry is listed if it needs more than three times
PyTorch's peak plus 16 MB, or if its time or memory grows over three times as fast as both its job
and PyTorch's. Linux only.
"""

import argparse
import ctypes
import gc
import json
import math
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

import cygrad
from cygrad.testing._samples import Sample, substitute, tensors_in
from tools.compare.operators import LOADED, TABLE, counterparts

from . import sweep_cases

JOB, STRETCH = 200_000, 10
SLOW_MILLISECONDS = 150  # Ten times such a job can take minutes.
HEADER = 100  # What a tensor counts for beside its elements.
MEMORY_FACTOR, MEMORY_SLACK_MB, GROWTH_FACTOR = 3, 16, 3
SECONDS_PER_ENTRY, MOST_BYTES = 300, 8 << 30
# Freed memory leaves the process at once, so that a peak is that of one call.
ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": "131072", "CYGRAD_CACHE_MB": "0"}


class Cost(NamedTuple):
    milliseconds: float
    megabytes: float


class Row(NamedTuple):
    case: str
    growth: float  # Of the job.
    ours: list[Cost]
    theirs: list[Cost]

    def faults(self) -> Iterator[str]:
        for ours, theirs in zip(self.ours, self.theirs, strict=True):
            if ours.megabytes > MEMORY_FACTOR * theirs.megabytes + MEMORY_SLACK_MB:
                yield f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f}"
        # Below these, a figure is mostly noise or fixed cost.
        for which, floor, unit in ((0, 2.0, "ms"), (1, 4.0, "MB")):
            own, peer = ([max(x[which], floor) for x in side] for side in (self.ours, self.theirs))
            if own[1] / own[0] > GROWTH_FACTOR * max(self.growth, peer[1] / peer[0]):
                yield f"grows from {own[0]:.0f} to {own[1]:.0f} {unit}"


def _megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def _results_in(library: Any, value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in _results_in(library, each)]
    return [value] if isinstance(value, library.Tensor) else []


def make_step(
    library: Any, function: Callable[..., Any], sample: Sample, tracks: bool
) -> Callable[[], tuple[int, bool]]:
    """A forward and any backward pass. It gives the size of the job, and whether there was one."""
    given = tensors_in((sample.args, sample.kwargs))
    own = {id(each): library.tensor(each.numpy()) for each in given}
    args, kwargs = substitute((sample.args, sample.kwargs), own)
    dtypes = {each: getattr(library, name) for name, each in cygrad._registry.dtypes.items()}
    kwargs = {key: dtypes[x] if isinstance(x, cygrad.dtype) else x for key, x in kwargs.items()}
    leaves = [own[id(each)].requires_grad_() for each in sample.inputs if tracks]

    def step() -> tuple[int, bool]:
        results = _results_in(library, function(*args, **kwargs))
        if tracked := [each for each in results if each.requires_grad]:
            grads = [library.ones_like(each) for each in tracked]
            library.autograd.grad(tracked, leaves, grads, allow_unused=True)
        return sum(each.numel() + HEADER for each in (*given, *results)), bool(tracked)

    return step


def cost_of(step: Callable[[], object]) -> Cost:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, times = _megabytes("VmRSS"), list[float]()
    while len(times) < 3 and sum(times) < 0.1:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return Cost(1000 * min(times), max(_megabytes("VmHWM") - before, 0))


def measure(name: str, functions: Any, template: str, domain: str, dtype: Any) -> Row:
    tracks = not LOADED[name].name.endswith("_")

    def steps(length: int) -> list[Callable[[], tuple[int, bool]]]:
        sample = sweep_cases.stretched(LOADED[name], template, domain, dtype, length)
        sides = zip((cygrad, torch), functions, strict=True)
        return [make_step(*each, sample, tracks) for each in sides]

    # These small calls also load whatever the libraries load on first use.
    least = 1024 if "1, 1, N" in template or "x(N), 512" in template else 24
    # Where PyTorch has no gradient, the forward passes are compared.
    (smaller, _), (_, tracks) = (step() for step in steps(least))

    def sized(wanted: int, length: int, job: int) -> tuple[int, int, list[Cost]]:
        """From a length and its job, those nearer to the wanted job, with each side's cost."""
        for _ in range(4):
            if 0.7 < job / wanted < 1.4:
                break
            power = max(math.log(job / smaller) / math.log(length / least), 1)
            length = 12 * max(round(length * min((wanted / job) ** (1 / power), 30) / 12), 1)
            length += 12 * (length == least)
            job = steps(length)[0]()[0]
        return job, length, [cost_of(step) for step in steps(length)]

    usual = job, length, costs = sized(JOB, 2 * least, steps(2 * least)[0]()[0])
    if max(each.milliseconds for each in costs) > SLOW_MILLISECONDS:
        small, large = sized(JOB // STRETCH, length, job), usual
    else:
        small, large = usual, sized(JOB * STRETCH, length, job)
    case = f"{name}({template}) in {str(dtype).rpartition('.')[2]}"
    return Row(case, large[0] / small[0], *map(list, zip(small[2], large[2], strict=True)))


def rows_of(name: str, functions: Any) -> Iterator[Row]:
    entry, seen = LOADED[name], set()
    dtypes = [cygrad.float32, cygrad.float16] if "float" in entry.kinds else [cygrad.int64]
    dtypes += [cygrad.complex64] * ("complex" in entry.kinds)
    for number, (templates, domain) in enumerate(sweep_cases.candidates(entry)):
        is_own = len(templates) == 1
        for dtype in dtypes if is_own or number == 0 else dtypes[:1]:
            for template in templates:
                if (template, dtype) in seen:
                    break
                try:
                    yield measure(name, functions, template, domain, dtype)
                except MemoryError:
                    raise
                except (
                    Exception
                ):  # The stretched arguments do not fit, or a library lacks the dtype.
                    continue
                seen.add((template, dtype))
                break


def in_a_child(name: str, functions: Any) -> list[Row] | None:
    """None if the entry ran out of time or memory."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            signal.alarm(SECONDS_PER_ENTRY)
            most = int(_megabytes("VmSize")) * 2**20 + MOST_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            with os.fdopen(writing, "w") as pipe:
                json.dump(list(rows_of(name, functions)), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    if not text:
        return None
    return [
        Row(case, growth, *([Cost(*each) for each in side] for side in sides))
        for case, growth, *sides in json.loads(text)
    ]


def main() -> int:
    if not ENVIRONMENT.items() <= os.environ.items():
        command = [sys.executable, "-m", "benchmarks.sweep", *sys.argv[1:]]
        return subprocess.run(command, env=os.environ | ENVIRONMENT, check=False).returncode
    parser = argparse.ArgumentParser(prog="python -m benchmarks sweep", description=__doc__)
    parser.add_argument("words", nargs="*", help="keep the entries and families with these names")
    parser.add_argument("--all", action="store_true", help="print every case, not only faults")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.autograd.grad(
        leaf := torch.ones((), requires_grad=True), leaf, leaf
    )  # Loads its modules.
    gc.freeze()  # Or one full collection of PyTorch's modules would pass for an entry's growth.
    rows, unmeasured, failed = list[Row](), [], 0
    for entry in TABLE.entries:
        name = entry.signature.full_name
        if name[0] == "_" or (
            options.words and {entry.name, entry.family}.isdisjoint(options.words)
        ):
            continue
        found = in_a_child(name, functions) if (functions := counterparts(entry)) else []
        if found is None:
            failed += 1
            print(f"{name}: out of time or memory", flush=True)
        elif not found:
            unmeasured.append(name)
        for row in found or ():
            faults = list(row.faults())
            failed += bool(faults)
            if faults or options.all:
                ours, theirs = (
                    f"{x[1][0]:.1f} ms, {x[1][1]:.0f} MB" for x in (row.ours, row.theirs)
                )
                print(f"{row.case}: {ours} beside {theirs}", *faults, sep="; ", flush=True)
            rows.append(row)
    print(f"Without a large case that both libraries run: {' '.join(unmeasured) or 'none'}")
    speed = statistics.geometric_mean(row.theirs[1][0] / row.ours[1][0] for row in rows)
    entries = len({row.case.partition("(")[0] for row in rows})
    print(
        f"{len(rows)} cases of {entries} entries, {failed} at fault; {speed:.2f}x PyTorch's speed"
    )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
