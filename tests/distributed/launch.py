"""Starting real ranks. By default they talk through shared memory, and open no port."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import cygrad

PROGRAMS = Path(__file__).with_name("programs")
# MPICH's default launcher listens on every address. This one uses pipes.
LAUNCHER = shutil.which("mpiexec.gforker", path=f"{Path(sys.executable).parent}:{os.defpath}")
DROPPED = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RANK", "WORLD_SIZE")
SECONDS = 300


def launch(ranks, program, *arguments, launcher=(LAUNCHER,), **variables):
    """Run a program on that many ranks, or for None alone. Return its status and its output."""
    assert LAUNCHER, "these tests need MPICH: pip install mpich"
    paths = [str(Path(cygrad.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = {name: value for name, value in os.environ.items() if name not in DROPPED}
    environment |= {"UCX_TLS": "self,sm", "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    prefix = [] if ranks is None else [*launcher, "-n", str(ranks)]
    # A file, since a daemon that a cut link has stranded would hold a pipe open.
    with tempfile.TemporaryFile("a+", errors="replace") as output:
        process = subprocess.Popen(
            [*prefix, sys.executable, PROGRAMS / program, *map(str, arguments)],
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            process.wait(SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        output.seek(0)
        return process.returncode, output.read()


def results(ranks, program, folder, *arguments, **variables):
    """What each rank wrote at its end. The launcher's status alone can hide a dead rank."""
    status, output = launch(ranks, program, folder, *arguments, **variables)
    assert status == 0, output
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks or 1)]


def run_checks(ranks, program, folder, **variables):
    """Require that every rank passed each `check_` function, and that they returned the same."""
    found = results(ranks, program, folder, **variables)
    assert len(found[0]) == (PROGRAMS / program).read_text().count("\ndef check_")
    assert all(each == found[0] for each in found)
    return found[0]
