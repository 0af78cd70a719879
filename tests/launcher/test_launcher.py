"""`python -m cygrad`. This file stands alone, since it also runs against an installed wheel."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import cygrad


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder of the given files, where any other `torch` raises."""
    decoy = tmp_path / "installed"
    for name, text in {
        "torch/__init__.py": "raise SystemExit('another torch was imported')",
        "torch-1.0.dist-info/METADATA": "Name: torch\nVersion: 1.0\n",
        "sitecustomize.py": "import sys; sys.customised = True",
    }.items():
        (decoy / name).parent.mkdir(parents=True, exist_ok=True)
        (decoy / name).write_text(text)
    paths = os.pathsep.join([str(decoy), str(Path(cygrad.__file__).parents[1])])

    def run(*arguments, files=None, stdin=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths},
            input=stdin, capture_output=True, text=True, timeout=300,
        )  # fmt: skip

    return run


@pytest.fixture
def launch(python):
    def run(source):
        done = python("-m", "cygrad", "script.py", files={"script.py": source})
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    return run


REPORT = """
import signal, sys, __main__
print(sys.argv, sys.path, __name__, vars(__main__) is globals(), sorted(globals()), __package__)
print(sys.flags, sys.warnoptions, sys.customised, "cygrad" in sys.modules)
def fail(): raise ValueError("as it should")
if "exit" in sys.argv: sys.exit(7)
if "interrupt" in sys.argv: raise KeyboardInterrupt
fail()
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], ["a folder/report.py", "--info", "-m", "two words"]),
        (["-OB", "-W", "ignore"], ["-m", "package", "exit"]),
        ([], ["-Bc", REPORT, "interrupt"]),
        ([], ["-", "-I"]),
        ([], ["absent.py"]),
    ],
    ids=["script", "module", "code", "stdin", "absent"],
)
def test_a_program_runs_as_under_plain_python(python, before, after):
    files = {"a folder/report.py": REPORT, "package/__main__.py": REPORT}
    plain = python(*before, *after, files=files, stdin=REPORT)
    launched = python(*before, "-m", "cygrad", *after, stdin=REPORT)
    assert plain.returncode
    assert (launched.returncode, launched.stdout, launched.stderr) == (
        plain.returncode, plain.stdout, plain.stderr,
    )  # fmt: skip


def test_torch_is_cygrad(launch):
    launch("""
        import importlib.metadata, importlib.util, pickle, pkgutil, sys
        assert importlib.util.find_spec("torch").name == "torch" and "torch" not in sys.modules
        assert importlib.metadata.version("torch") == "2.13.0"
        import torch, cygrad
        import torch.nn.functional as F
        from torch.autograd.gradcheck import gradcheck
        from torch.distributions.normal import Normal
        from torch.nn.modules.instancenorm import InstanceNorm1d
        from torch.nn.utils.weight_norm import weight_norm
        from torch.optim.adamw import AdamW
        from torch.utils.data._utils.collate import default_collate
        assert F is cygrad.nn.functional and AdamW is cygrad.optim.AdamW
        assert torch.autograd.gradcheck is gradcheck and torch.nn.utils.weight_norm is weight_norm
        assert torch.Tensor is cygrad.Tensor and importlib.util.find_spec("torch").origin
        from cygrad._launcher.modules import _ELSEWHERE
        others = "multiprocessing.spawn cuda.amp.grad_scaler utils._pytree jit xpu backends.cudnn"
        for name in [*_ELSEWHERE, *others.split()]:
            module = importlib.import_module(f"torch.{name}")
            assert sys.modules[module.__name__] is module
            assert module.__spec__.name == module.__name__ and module.__name__.startswith("cygrad")

        version = torch.__version__
        assert version == "2.13.0" == torch.version.__version__ and version == (2, 13)
        assert version > "2.9" and version >= (2, 13, 0) and "2.13.0rc1" < version < "10.0"
        assert version != "unknown" and not version < "2.2.1+cpu"
        assert cygrad.__version__ == cygrad._version.__version__ != "2.13.0"

        layer = pickle.loads(pickle.dumps(torch.nn.Linear(2, 3)))
        assert type(layer) is cygrad.nn.Linear and pickle.loads(pickle.dumps(torch)) is torch
        assert pickle.loads(b"ctorch.nn.modules.linear\\nLinear\\n.") is cygrad.nn.Linear
        assert f"{layer.bias.dtype} {layer.bias.shape}" == "torch.float32 torch.Size([3])"

        from unittest import mock
        with mock.patch("torch.zeros", "patched"):
            assert torch.zeros == cygrad.zeros == "patched"
        assert torch.zeros is cygrad.zeros and callable(torch.zeros)
        from torch import *
        assert sin is cygrad.sin and compile.__module__ == "builtins"
    """)


def test_private_helpers_that_libraries_import(launch):
    launch("""
        import torch
        from torch._vmap_internals import _vmap
        from torch.autograd.functional import (
            _as_tuple, _construct_standard_basis_for, _grad_postprocess, _tuple_postprocess,
        )
        from torch.optim.lbfgs import _cubic_interpolate, _strong_wolfe

        x = torch.tensor([1.0, 2.0], requires_grad=True)
        is_tuple, outputs = _as_tuple(x * x, "outputs", "jacobian")
        basis = _construct_standard_basis_for(outputs, [2])
        rows = _vmap(lambda v: torch.autograd.grad(outputs, x, v))(basis[0])
        jacobian = _tuple_postprocess(_grad_postprocess((rows,), False), (is_tuple, False))
        assert jacobian.tolist() == [[2, 0], [0, 4]]

        assert _cubic_interpolate(0, 9, -6, 4, 1, 2) == 3
        def parabola(x, t, d):
            return (t - 3) ** 2, d * 2 * (t - 3)
        d = torch.ones(1)
        loss, _, t, calls = _strong_wolfe(parabola, None, 1, d, 9, -6 * d, -6, c2=0.1)
        assert (loss, t, calls) == (0, 3, 2)
    """)


def test_safetensors_reads_and_writes(launch):
    launch("""
        import torch
        from safetensors.torch import load_file, save_file

        saved = {"a": torch.arange(3, dtype=torch.int8), "b": torch.eye(2), "c": torch.empty(0)}
        save_file(saved, "file")
        assert repr(dict(sorted(load_file("file").items()))) == repr(saved)
        torch.save([torch.__version__], "file")
        assert torch.load("file") == ["2.13.0"]
    """)


def test_safetensors_reads_data_that_is_not_aligned(launch):
    launch("""
        import json, numpy as np, torch
        from safetensors.torch import load, load_file

        arrays = {"U8": np.ones(3, "u1"), "F64": np.arange(2.0), "I16": np.arange(3, dtype="i2")}
        entries, data = {}, b""
        for code, array in arrays.items():
            place = [len(data), len(data := data + array.tobytes())]
            entries[code] = {"dtype": code, "shape": array.shape, "data_offsets": place}
        for padding in range(8):
            header = json.dumps(entries).encode() + b" " * padding
            whole = len(header).to_bytes(8, "little") + header + data
            with open("file", "wb") as file:
                file.write(whole)
            for found in load_file("file"), load(whole), torch.load("file", mmap=True):
                assert all(found[code].tolist() == arrays[code].tolist() for code in arrays)
    """)


def test_checkpoints_name_pytorch_and_need_no_launcher(launch, python):
    launch("""
        import torch
        model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(2, 1))
        torch.save([model, torch.float16, torch.Size([2]), torch.__version__], "file")
        assert b"cygrad" not in open("file", "rb").read()
        assert repr(torch.load("file", weights_only=False)[0]) == repr(model)
    """)
    done = python("-c", "import cygrad; print(cygrad.load('file', weights_only=False)[1:])")
    assert done.stdout == "[cygrad.float16, cygrad.Size([2]), '2.13.0']\n", done.stderr


def test_what_cygrad_lacks_is_said_to_be_lacking(launch):
    lines = launch("""
        import importlib.util, torch
        assert importlib.util.find_spec("torch.absent") is None and not hasattr(torch, "absent")
        for code in (
            "torch.absent", "torch.nn.Absent", "from torch import absent",
            "from torch.nn import Absent", "import torch.absent.deeper", "import torch.nn.absent",
        ):
            try:
                exec(code)
            except Exception as error:
                print(type(error).__name__, error)
    """).splitlines()
    kinds = ["AttributeError"] * 2 + ["ImportError"] * 2 + ["ModuleNotFoundError"] * 2
    assert [line.split()[0] for line in lines] == kinds
    assert all("cygrad" in line and "bsent" in line for line in lines)
    assert all("lacks" in lines[index] for index in (0, 2, 4, 5))


def test_workers_get_cygrad_too(launch):
    launch("""
        import concurrent.futures, multiprocessing, subprocess, sys
        import torch

        def double(x):
            return torch.nn.__name__, x * 2

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                context = multiprocessing.get_context(method)
                with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                    origin, result = pool.submit(double, torch.ones(2)).result()
                assert origin.startswith("cygrad") and result.tolist() == [2, 2]
            loader = torch.utils.data.DataLoader(
                range(4), 2, num_workers=1, multiprocessing_context="spawn"
            )
            assert [batch.tolist() for batch in loader] == [[0, 1], [2, 3]]
            code = "import torch; assert torch.nn.__name__ == 'cygrad.nn'"
            subprocess.run([sys.executable, "-c", code], check=True)
            subprocess.run([sys.executable, "-m", "cygrad", "-c", code], check=True)
    """)


def test_joblib_workers_get_cygrad_too(launch):
    pytest.importorskip("joblib")
    printed = launch("""
        import joblib, torch
        task = joblib.delayed(lambda n: (torch.nn.__name__, torch.ones(n)))
        print(joblib.Parallel(2)([task(1)]))
    """)
    assert printed == "[('cygrad.nn', tensor([1.]))]\n"


def test_shared_memory_reaches_spawned_processes(launch):
    printed = launch("""
        import torch
        import torch.multiprocessing as mp

        def work(rank, model, row, private):
            assert row.is_shared() and model.bias.requires_grad and private.is_shared()
            model.bias.data[rank] = row[rank] = private[rank] = rank + 1

        def fail(rank, how):
            if rank:
                raise how
            __import__("time").sleep(200)

        if __name__ == "__main__":
            model, table, private = torch.nn.Linear(1, 2), torch.zeros(2, 2), torch.zeros(2)
            mp.spawn(work, (model.share_memory(), table[:, 1].share_memory_(), private), nprocs=2)
            print(model.bias.tolist(), table.tolist(), private.tolist())
            for how in (KeyError("lost"), SystemExit(3)):
                try:
                    mp.start_processes(fail, (how,), nprocs=2, start_method="fork")
                except mp.ProcessRaisedException as error:
                    print(error.error_index, str(error).split()[-1])
                except mp.ProcessExitedException as error:
                    print(error.error_index, error.exit_code)
            assert not mp.active_children()
    """)
    assert printed == "[1.0, 2.0] [[0.0, 1.0], [0.0, 2.0]] [1.0, 2.0]\n1 'lost'\n1 3\n"


def test_isolated_mode_does_not_switch_the_launcher_off(python):
    code = "import sys, torch; print(torch.nn.__name__, hasattr(sys, 'customised'), '' in sys.path)"
    assert python("-m", "cygrad", "-Ic", code).stdout == "cygrad.nn False False\n"


def test_another_environment_keeps_its_own_torch(launch):
    printed = launch("""
        import os, subprocess, sys
        os.environ["CYGRAD_AS_TORCH"] += "-other"
        subprocess.run([sys.executable, "-c", "import torch"], stderr=subprocess.STDOUT)
    """)
    assert printed == "another torch was imported\n"


def test_info(python):
    done = python("-m", "cygrad", "--info")
    rows = {k: v.strip() for k, v in (line.split(":", 1) for line in done.stdout.splitlines())}
    assert done.returncode == 0
    assert rows["cygrad"].startswith(cygrad.__version__)
    assert int(rows["threads"]) >= 1
    assert all(rows[name] for name in ("instruction set", "BLAS"))
    assert "available" in rows["CUDA"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [([], "no program"), (["--inof"], "--inof"), (["-S", "x.py"], "site module")],
)
def test_bad_command_lines(python, arguments, reason):
    done = python("-m", "cygrad", *arguments)
    assert done.returncode == 2
    assert reason in done.stderr
