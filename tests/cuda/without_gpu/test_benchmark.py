"""No row of the GPU benchmark would report the CPU's time as the GPU's."""

import json
import subprocess
import sys

from tests.cuda import gpu_bench
from tests.cuda.support import ROOT


def test_every_row_launches_kernels():
    command = [sys.executable, "-m", "tests.cuda.without_gpu.rehearsal"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    launches = json.loads(run.stdout)
    assert list(launches) == [*gpu_bench.programs(), *gpu_bench.KERNELS]
    assert not [name for name, count in launches.items() if count < 1]
    assert not [name for name in gpu_bench.programs() if launches[name] < 5]
    assert launches["chain, compiled"] == launches["chain and sum, compiled"] == 1
