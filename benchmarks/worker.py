"""One library running one program in a process of its own, driven by the runner over pipes."""

import importlib
import json
import os
import re
import resource
import runpy
import select
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

_REPLY_SECONDS = 120
DROPPED_ENV = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # They pin slower kernels.


class ProgramError(Exception):
    """A program crashed, hung or gave other losses than the reference."""


@dataclass(frozen=True)
class Round:
    """What a run of some steps gave."""

    losses: list[float]
    step_ms: float
    peak_mb: float  # Above the level after imports.
    queued_share: float  # Time that threads waited for a free CPU, over the round's length.


class Worker:
    def __init__(self, library: str, program: Path) -> None:
        self.library = library
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-X", "faulthandler", "-m", __name__, library, program.resolve()],
            cwd=Path(__file__).resolve().parents[1],
            env={name: value for name, value in os.environ.items() if name not in DROPPED_ENV},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )

    def wait_until_ready(self) -> None:
        self._read_line()

    def run(self, steps: int) -> Round:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Reading reports the crash.
            os.write(self._process.stdin.fileno(), b"%d\n" % steps)
        return Round(**json.loads(self._read_line()))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _read_line(self) -> str:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], _REPLY_SECONDS)[0]:
            raise ProgramError(f"{self.library} hung for {_REPLY_SECONDS} s")
        if line := self._process.stdout.readline():
            return line
        status = self._process.wait()
        self._log.seek(0)
        log = self._log.read()[-2000:].rstrip()
        raise ProgramError(f"{self.library} ended with status {status}\n{log}")


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def _queued_seconds() -> float:
    total = 0
    for task in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            total += int(task.read_text().split()[1])
    return total / 1e9


def twin_of(program: Path) -> Path:
    return program.parent / "jax" / program.name


def _serve(side: str, path: str) -> None:
    """Build the program, then run as many steps as each line of stdin asks for."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What the program prints must not pass for a reply.
    library = importlib.import_module("cygrad" if side == "compiled" else side)
    if side == "jax":
        library.config.update("jax_enable_x64", True)
        path = str(twin_of(Path(path)))
    program = runpy.run_path(path)
    if side == "torch" and re.search(r"\.(optim|func|checkpoint)\b", Path(path).read_text("utf-8")):
        importlib.import_module("torch._dynamo")  # These would, and it is not working memory.
    imported_mb = peak_mb()
    step = program["build"](library)
    if side == "compiled":
        step = library.compile(step)
    print("ready", file=replies)
    for line in sys.stdin:
        queued, start = _queued_seconds(), time.perf_counter()
        losses = [step() for _ in range(int(line))]
        seconds = time.perf_counter() - start
        share = (_queued_seconds() - queued) / seconds
        reply = Round(losses, 1e3 * seconds / len(losses), peak_mb() - imported_mb, share)
        print(json.dumps(asdict(reply)), file=replies)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
