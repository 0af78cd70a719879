"""Each table is compiled once, and nothing in the cache is trusted."""

import os
import shlex
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cygrad
from cygrad import _user_ops

from .conftest import TABLES, output_of, start

FOUR_LINES = """\
- name: square(Tensor self) -> Tensor
  doc: Squares.
  pointwise: self * self
  self: 2 * grad * self
"""
COMPOSITE = "- name: square(Tensor self) -> Tensor\n  composite: self * self\n"
USE = """
from concurrent.futures import ThreadPoolExecutor
first, second = ThreadPoolExecutor().map(cygrad.load_ops, [sys.argv[1]] * 2)
x = cygrad.tensor(3.0, requires_grad=True)
first.square(x).backward()
print(first is second, x.grad.item())
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CYGRAD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "ops"


def compiler(folder, first):
    """A command that runs a line of shell before each real step of the compiler."""
    script = folder / "compiler.sh"
    real = os.environ.get("CXX") or "c++"
    script.write_text(f'case "$*" in *--version*) ;; *) {first};; esac\nexec {real} "$@"\n')
    return f"sh {shlex.quote(str(script))}"


def test_after_a_killed_build_several_processes_share_one(tmp_path, cache):
    table, log = tmp_path / "ops.yaml", tmp_path / "log"
    table.write_text(FOUR_LINES)
    note = f'echo "$*" >> {shlex.quote(str(log))}'
    killed = start(USE, table, CXX=compiler(tmp_path, f"{note}; sleep 600"))
    try:
        while not log.exists():
            assert killed.poll() is None, killed.stdout.read()
            time.sleep(0.05)
    finally:
        os.killpg(killed.pid, signal.SIGKILL)
        killed.communicate()
    assert list(cache.glob("*.partial"))

    command = compiler(tmp_path, note)
    processes = [start(USE, table, CXX=command) for _ in range(3)]
    assert [output_of(each) for each in processes] == ["True 6.0\n"] * 3
    assert (
        sum("module.o " in line and " -c " not in line for line in log.read_text().split("\n")) == 1
    )
    assert not list(cache.glob("*.partial"))


def test_the_second_load_needs_no_generator_and_no_compiler(ops, tmp_path):
    program = """
print(cygrad.load_ops(sys.argv[1]).cube(cygrad.tensor(2)).item())
print({"Cython", "jinja2", "yaml", "cygrad_codegen", "codegen"} & sys.modules.keys())
"""
    moved = shutil.copy(TABLES / "version1.yaml", tmp_path / "moved.yaml")
    assert output_of(start(program, moved, CXX="no-such-compiler")) == "8\nset()\n"


@pytest.mark.parametrize("part", ["*.so", "declarations.py", "entries.json", "digest"])
def test_a_damaged_build_is_never_loaded(ops, shared_cache, cache, monkeypatch, part):
    """With no compiler, the attempt to build it again shows as an error."""
    copy = shutil.copytree(shared_cache / "ops" / ops.__name__, cache / ops.__name__)
    (victim,) = copy.glob(part)
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    monkeypatch.delitem(_user_ops.sys.modules, ops.__name__)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="no-such-compiler"):
        cygrad.load_ops(TABLES / "version1.yaml")


def test_a_damaged_build_is_replaced(load, cache, monkeypatch):
    text = f"{COMPOSITE}# To be damaged.\n"
    name = load(text).__name__
    whole = (cache / name / "declarations.py").read_text()
    (cache / name / "declarations.py").write_text(whole.replace(" * ", " + "))
    monkeypatch.delitem(_user_ops.sys.modules, name)
    assert load(text).square(cygrad.tensor(3)).item() == 9
    assert (cache / name / "declarations.py").read_text() == whole


def test_a_cache_that_cannot_be_written_costs_a_warning(load, cache):
    cache.parent.write_text("A file, which stops even a superuser from making the folder.")
    with pytest.warns(RuntimeWarning, match="CYGRAD_CACHE_DIR"):
        ops = load(f"{FOUR_LINES}# With no cache.\n")
    x = cygrad.tensor(3.0, requires_grad=True)
    assert cygrad.autograd.grad(ops.square(x), x)[0].item() == 6


def test_threads_share_one_module_where_there_are_no_locks(tmp_path, cache, monkeypatch):
    def refuse(*arguments):
        raise OSError("No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    (tmp_path / "ops.yaml").write_text(f"{COMPOSITE}# With no locks.\n")
    modules = set(ThreadPoolExecutor(4).map(cygrad.load_ops, [tmp_path / "ops.yaml"] * 4))
    assert [each.square(cygrad.tensor(3)).item() for each in modules] == [9]


@pytest.mark.parametrize(
    "fact",
    ["cygrad._user_ops.__version__", "cygrad._user_ops.BUILD", "sys.version", "platform.machine"],
)
def test_another_cygrad_python_or_platform_builds_its_own(ops, monkeypatch, fact):
    monkeypatch.setattr(_user_ops, "_environment", _user_ops._environment.__wrapped__)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert cygrad.load_ops(TABLES / "version1.yaml") is ops
    monkeypatch.setattr(fact, (lambda: "other") if "platform" in fact else "other")
    with pytest.raises(RuntimeError, match="cannot compile"):
        cygrad.load_ops(TABLES / "version1.yaml")


def test_headers_that_changed_under_a_running_cygrad_are_not_compiled_against(
    load, tmp_path, monkeypatch
):
    ignored = shutil.ignore_patterns("*.so", "__pycache__", "_generated")
    copy = shutil.copytree(Path(cygrad.__file__).parent, tmp_path / "cygrad", ignore=ignored)
    load(COMPOSITE)
    monkeypatch.setattr(_user_ops, "_PACKAGE", copy)
    load(f"{COMPOSITE}# Before the upgrade.\n")
    with (copy / "_core" / "autograd" / "node.pxd").open("a") as header:
        header.write("cdef int another\n")
    with pytest.raises(RuntimeError, match="restart Python"):
        load(f"{COMPOSITE}# After the upgrade.\n")


@pytest.mark.parametrize("command", ["no-such-compiler", "'unclosed", "false"])
def test_a_missing_compiler_is_named_and_leaves_nothing(load, cache, monkeypatch, command):
    monkeypatch.setenv("CXX", command)
    with pytest.raises(RuntimeError, match=rf"C\+\+ compiler .*{command}.*install g\+\+"):
        load(f"{FOUR_LINES}# With no compiler.\n")
    assert [path.suffix for path in cache.iterdir()] == [".lock"]
