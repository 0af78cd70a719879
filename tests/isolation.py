"""Runs a test in a process of its own, with capped memory (Linux only)."""

import functools
import importlib
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

SECONDS = 180
MEGABYTES = 3000  # Address space allowed on top of what the imports take.


def isolated(case):
    """Run the case in a fresh interpreter; a crash or a hang is an ordinary failure."""

    @functools.wraps(case)
    def launch(**params):
        env = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), PYTHONOPTIMIZE="")
        env.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MALLOC_ARENA_MAX="2")
        env.update(MALLOC_MMAP_THRESHOLD_="1000000")  # Freed arrays leave the RSS.
        if "ASAN_OPTIONS" in env and "megabytes" in case.__code__.co_names:
            env["ASAN_OPTIONS"] += ":quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
        command = [sys.executable, "-X", "faulthandler", "-P", __file__]
        command += [case.__module__, case.__name__, json.dumps(params)]
        run = subprocess.run(command, env=env, capture_output=True, timeout=SECONDS, check=False)
        log = run.stderr.decode(errors="replace")[-4000:]
        assert run.returncode == 0, f"exit status {run.returncode}\n{log}"
        assert run.stdout.endswith(b"finished\n"), f"exited early\n{log}"

    return launch


def megabytes(field="VmRSS"):
    status = Path("/proc/self/status").read_text()
    return int(status.split(field + ":")[1].split()[0]) / 1024


if __name__ == "__main__":
    test = getattr(importlib.import_module(sys.argv[1]), sys.argv[2]).__wrapped__
    for limit, size in [
        (resource.RLIMIT_AS, int(megabytes("VmSize") + MEGABYTES) << 20),
        (resource.RLIMIT_STACK, 8 << 20),
        (resource.RLIMIT_CORE, 0),
    ]:
        resource.setrlimit(limit, (size, resource.getrlimit(limit)[1]))
    test(**json.loads(sys.argv[3]))
    print("finished")
