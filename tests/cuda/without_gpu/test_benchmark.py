"""No row of the GPU benchmark would report the CPU's time as the GPU's."""

import json
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from tests.cuda import gpu_bench, gpu_check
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


def test_pytorch_is_timed_without_tf32(gpu, monkeypatch):
    cudnn, matmul = SimpleNamespace(allow_tf32=True), SimpleNamespace(allow_tf32=True)
    torch = MagicMock(__version__="")
    torch.backends.cudnn, torch.backends.cuda.matmul = cudnn, matmul
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gpu_bench, "time_program", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        gpu_bench.main()
    assert (cudnn.allow_tf32, matmul.allow_tf32) == (False, False)


@pytest.mark.parametrize(
    ("parts", "compiles", "runs"), [(["prepare"], 1, 0), (["bench"], 0, 1), ([], 1, 3)]
)
def test_each_part_of_the_check_runs_alone(gpu, monkeypatch, parts, compiles, runs):
    monkeypatch.setattr(sys, "argv", ["gpu_check", *parts])
    monkeypatch.setattr(gpu.array_module(), "__version__", "", raising=False)
    monkeypatch.setattr(gpu_check, "compile_ahead", compile_ahead := MagicMock())
    monkeypatch.setattr(gpu_check, "run", run := MagicMock(return_value="exit status 1"))
    assert gpu_check.main() == (runs > 0)
    assert (compile_ahead.call_count, run.call_count) == (compiles, runs)
