"""Check the CUDA back end on a real GPU, then time it beside PyTorch. It fails with no GPU.

The parts are `prepare` (only fill the cache of kernels), `kernels` (tests/cuda), `table`
(tests/table on the GPU) and `bench`. One that fails or runs out of time does not stop the others.
"""

import argparse
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from cygrad._backends import cuda
from cygrad._backends.cuda import compiler

from . import catalogue

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("prepare", "kernels", "table", "bench")
WITHOUT_GPU = [f"--ignore=tests/table/test_{name}.py" for name in ("meta", "replay")]
ENVIRONMENT = {
    "CYGRAD_TEST_DEVICE": "cuda",
    "CYGRAD_TEST_EMULATE": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}


def command_of(part, arguments):
    if part == "bench":
        return [sys.executable, "-Xfaulthandler", "-m", "tests.cuda.gpu_bench", arguments.k]
    folder = "tests/cuda" if part == "kernels" else "tests/table"
    options = ["-q", "--tb=short", "--maxfail=40", "-pxdist.plugin", f"-n{arguments.workers}"]
    return [sys.executable, "-m", "pytest", *options, *WITHOUT_GPU, "-k", arguments.k, folder]


def compile_ahead(capability):
    """Fill the cache on every core, which the few test processes could not keep busy."""
    programs = [(source.program(), capability) for source in catalogue.general_maps()]
    with multiprocessing.get_context("spawn").Pool() as pool:
        pool.starmap(compiler.image, programs, chunksize=4)
    return len(programs)


def run(command, seconds):
    """Return what went wrong, or None."""
    environment = os.environ | ENVIRONMENT
    with subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True) as process:
        try:
            status = process.wait(seconds)
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
            os.killpg(process.pid, signal.SIGINT)  # pytest reports what it has found so far.
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
            if isinstance(stop, KeyboardInterrupt):
                raise
            return f"not done in {seconds:.0f} s"
    return f"exit status {status}" if status else None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.cuda.gpu_check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("-k", default="", help="only the tests or benchmarks that match")
    parser.add_argument("--workers", type=int, default=12, help="test processes on the GPU")
    parser.add_argument("--seconds", type=float, default=450, help="for each part")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if reason := cuda.unavailable_reason():
        sys.exit(f"gpu-check needs a GPU.\n{reason}")

    start = time.monotonic()
    parts = arguments.parts or PARTS
    gpu = cuda.backend(0)
    cupy_version = gpu.array_module().__version__
    print(f"{gpu.name}, CuPy {cupy_version}, {compiler.compiler_version()}", flush=True)
    if "prepare" in parts or (not arguments.k and set(parts) != {"bench"}):
        count = compile_ahead(gpu.capability)
        print(f"compiled {count} kernels in {time.monotonic() - start:.0f} s", flush=True)

    lines, failed = [], False
    for part in (each for each in parts if each != "prepare"):
        began = time.monotonic()
        problem = run(command_of(part, arguments), arguments.seconds)
        failed |= problem is not None
        verdict = f"FAILED ({problem})" if problem else "passed"
        lines.append(f"{part}: {verdict} after {time.monotonic() - began:.0f} s")
    print(*lines, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
