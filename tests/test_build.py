"""The incremental builder, on a scratch package of two tiny modules."""

import shutil
import subprocess
import sys

import pytest

from codegen.build import compile_package, copy_project
from codegen.builder.errors import BuildError
from codegen.builder.extensions import SUFFIX

BASE, USER = "cygrad.base", "cygrad.user"
FILES = {
    "__init__.py": "",
    "factor.h": "#define FACTOR 2\n",
    "offset.cpp": "int offset() { return 100; }\n",
    "base.pxd": "cdef inline int start() noexcept:\n    return 5\n",
    "base.pyx": 'cdef extern from "factor.h":\n    int FACTOR\n\nvalue = FACTOR\n',
    "user.pyx": (
        "# distutils: sources = cygrad/offset.cpp\n"
        "from cygrad.base cimport start\n\n"
        'cdef extern from *:\n    "int offset();"\n    int offset()\n\n'
        "value = start() + offset()\n"
    ),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    (root / "cygrad").mkdir()
    for name, text in FILES.items():
        (root / "cygrad" / name).write_text(text)
    assert compile_package(root) == [BASE, USER]
    return root


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "a copy")


def edit(root, name, old, new):
    path = root / "cygrad" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def values(root):
    script = "from cygrad import base, user; print(base.value, user.value)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    return tuple(map(int, output.split()))


def test_a_copied_tree_stays_built(root):
    assert compile_package(root) == []
    assert values(root) == (2, 105)


def test_rewriting_a_file_with_the_same_text_builds_nothing(root):
    for name, text in FILES.items():
        (root / "cygrad" / name).write_text(text)
    assert compile_package(root) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "rebuilt", "expected"),
    [
        ("base.pyx", "= FACTOR", "= -FACTOR", [BASE], (-2, 105)),
        ("factor.h", "2", "3", [BASE], (3, 105)),
        ("offset.cpp", "100", "200", [USER], (2, 205)),
        ("base.pxd", "5", "7", [BASE, USER], (2, 107)),
    ],
    ids=["pyx", "header", "source", "pxd"],
)
def test_an_edit_rebuilds_only_what_reads_it(root, name, old, new, rebuilt, expected):
    edit(root, name, old, new)
    assert compile_package(root) == rebuilt
    assert values(root) == expected
    assert compile_package(root) == []


def test_name_parts_choose_among_missing_modules(root):
    for name in ("base", "user"):
        (root / "cygrad" / f"{name}{SUFFIX}").unlink()
    assert compile_package(root, ["user"]) == [USER]
    assert compile_package(root) == [BASE]
    with pytest.raises(BuildError, match="'absent'"):
        compile_package(root, ["absent"])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("base.pyx", "= FACTOR", "= undefined_name", r"base\.pyx:4.*undefined_name"),
        ("offset.cpp", "100", "undefined_name", r"offset\.cpp:1.*undefined_name"),
    ],
    ids=["cython", "c++"],
)
def test_a_failure_names_its_line_and_keeps_the_last_good_build(root, name, old, new, message):
    edit(root, name, old, new)
    with pytest.raises(BuildError, match=message):
        compile_package(root)
    assert values(root) == (2, 105)
    edit(root, name, new, old)
    assert compile_package(root) == []


def test_a_warning_from_cython_fails_only_a_strict_build(root, capsys):
    assert compile_package(root, strict=True) == []
    edit(root, "base.pyx", "value = FACTOR", "DEF SIGN = -1\nvalue = SIGN * FACTOR\nIF SIGN: pass")
    assert compile_package(root) == [BASE]
    assert values(root) == (-2, 105)
    assert "deprecated" in capsys.readouterr().out
    with pytest.raises(BuildError, match=r"base\.pyx:6.*deprecated"):
        compile_package(root, strict=True)


def test_a_module_goes_with_its_source(root):
    (root / "cygrad" / "user.pyx").unlink()
    assert compile_package(root) == []
    assert [path.name for path in (root / "cygrad").glob("*.so")] == [f"base{SUFFIX}"]


def test_an_unsupported_setting_is_refused(root):
    edit(root, "user.pyx", "sources =", "extra_compile_args =")
    with pytest.raises(BuildError, match=r"user\.pyx:1: unsupported setting extra_compile_args"):
        compile_package(root)


def test_a_missing_compiler_is_named(root, monkeypatch):
    monkeypatch.setenv("CXX", str(root / "no-such-compiler").replace(" ", "_"))
    with pytest.raises(BuildError, match="no-such-compiler"):
        compile_package(root)


def test_a_copy_of_the_project_follows_the_sources_and_leaves_out_binaries(root):
    copy = copy_project(root, "other") / "cygrad"
    assert {path.name for path in copy.iterdir()} == set(FILES)
    edit(root, "factor.h", "2", "3")
    (root / "cygrad" / "user.pyx").unlink()
    copy_project(root, "other")
    assert (copy / "factor.h").read_text() == "#define FACTOR 3\n"
    assert not (copy / "user.pyx").exists()
