import os
import subprocess
import sys
from pathlib import Path

import pytest

import cygrad

TABLES = Path(__file__).with_name("tables")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One for all workers, so that each table is compiled once."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "a caché; $HOME's"


@pytest.fixture(autouse=True)
def _use_shared_cache(shared_cache, monkeypatch):
    monkeypatch.setenv("CYGRAD_CACHE_DIR", str(shared_cache))


@pytest.fixture
def ops():
    return cygrad.load_ops(TABLES / "version1.yaml")


@pytest.fixture
def odd():
    return cygrad.load_ops(TABLES / "odd.yaml")


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "ops.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return cygrad.load_ops(tmp_path / "ops.yaml")

    return load_text


def start(program, *arguments, **environment):
    """A Python that finds this cygrad, in a process group of its own."""
    path = os.pathsep.join(
        [str(Path(cygrad.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    )
    return subprocess.Popen(
        [sys.executable, "-c", f"import sys, cygrad\n{program}", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path, **{k: str(v) for k, v in environment.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def output_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0, output
    return output
