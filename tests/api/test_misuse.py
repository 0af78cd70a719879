"""No call crashes the interpreter or hangs, whatever its arguments."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cygrad as torch
from tests.api import misuse

PARTS = 6
ROOT = Path(__file__).parents[2]
needs_plain_linux = pytest.mark.skipif(
    sys.platform != "linux" or "libasan" in Path("/proc/self/maps").read_text(),
    reason="caps the address space, which a sanitizer needs",
)


@needs_plain_linux
@pytest.mark.parametrize("part", range(PARTS))
def test_every_public_callable_returns_or_raises_promptly(part):
    command = [sys.executable, "-m", "tests.api.misuse", "--part", str(part), str(PARTS)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert int(done.stderr.split()[-2]) > 2000


@needs_plain_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_crash_and_a_hang_are_reported(monkeypatch):
    monkeypatch.setattr(misuse, "CPU_SECONDS", 1)
    texts = ["os.kill(os.getpid(), 9)", "1 / 0", "sum(range(2**60))"]
    assert list(misuse.faults_in([("name", None, text) for text in texts])) == [
        f"exit -9: name: {texts[0]}",
        f"hang: name: {texts[2]}",
    ]


def test_every_method_of_a_compiled_class_checks_self():
    package = Path(torch.__file__).parent
    names = [
        ".".join(path.relative_to(package.parent).parts).partition(".cpython")[0]
        for path in package.rglob("*.so")
    ]
    modules = [importlib.import_module(name) for name in names]
    classes = {x for each in modules for x in vars(each).values() if isinstance(x, type)}
    unchecked = [
        f"{cls.__name__}.{name}"
        for cls in classes
        if misuse.is_compiled(cls) and cls.__module__.startswith("cygrad")
        for name, member in vars(cls).items()
        if "cython_function" in type(member).__name__
        and member.__qualname__.startswith(f"{cls.__name__}.")
    ]
    assert torch.Tensor in classes
    assert not unchecked, "give these classes @cython.binding(False)"
    assert list(inspect.signature(torch.Tensor.size).parameters) == ["self", "dim"]


@pytest.mark.parametrize("query", ["numel", "is_inference", "is_complex", "is_floating_point"])
def test_a_query_refuses_an_array(query):
    with pytest.raises(TypeError):
        getattr(torch, query)(np.ones(3))
