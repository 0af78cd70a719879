"""Imports run one way: from the launcher and the public API down to the core and the back ends."""

import ast
import re
from pathlib import Path

import pytest

import cygrad

ROOT = Path(__file__).parents[2]
# From the bottom. A part imports only from earlier lines. The longest name that fits decides.
LAYERS = """
    _version _namespaces
    _backends
    _core
    _ops
    _generated
    _compile _numpy _user_ops _compat.tensor_types storage torch_version
    amp compiler fft linalg random return_types sparse special multiprocessing
    cuda
    distributed profiler
    autograd
    utils numpy
    nn
    func library optim serialization utils.flop_counter
    distributions testing quasirandom signal
    _compat
    _launcher
    __main__
"""
HEIGHTS = {part: height for height, line in enumerate(LAYERS.splitlines()) for part in line.split()}
TOP = ""  # `cygrad` itself, which imports the core, the operators and what adds to `Tensor`.
FOR_SCRIPTS = {path.stem for path in (ROOT / "cygrad/_compat/modules").glob("[!_]*")}
# Cython is not Python, so this reads lines. Stubs are left out: they name types, and run nothing.
IMPORT = re.compile(
    r"^\s*from (?P<source>\.[\w.]*|cygrad\b[\w.]*) c?import (?P<names>\([^)]*|.*)"
    r"|(?:^\s*c?import |import_module\(f?\")(?P<module>cygrad\b[\w.]*)",
    re.MULTILINE,
)


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]


def imported_names(text, package):
    """The dotted name of all that is imported, at the top of a file or inside a function."""
    for match in IMPORT.finditer(text):
        if match["module"]:
            yield match["module"].rstrip(".")
            continue
        source = match["source"]
        if dots := len(source) - len(source.lstrip(".")):
            source = ".".join([*package[: len(package) - dots + 1], source[dots:]]).rstrip(".")
        names = re.sub(r"#.*|\bas \w+", "", match["names"])
        yield from (f"{source}.{name}" for name in re.findall(r"[\w*]+", names))


def names_read_from_the_top(text):
    """`cygrad.nn` and `cygrad.save` import their modules as they are read."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "cygrad":
            yield f"cygrad.{node.attr}"


def part_of(name):
    path = name.split(".")[1:]
    if path and path[0] in cygrad._LAZY:
        path = cygrad._LAZY[path[0]].split(".")
    elif path and path[0] in FOR_SCRIPTS:
        path = ["_compat"]
    return next((part for n in (2, 1) if (part := ".".join(path[:n])) in HEIGHTS), TOP)


def upward_imports(path, text):
    """`path` starts with the folder `cygrad`."""
    own = part_of(".".join(path.with_suffix("").parts))
    names = set(imported_names(text, path.parts[:-1]))
    if path.suffix == ".py" and "cygrad" in names:
        names.update(names_read_from_the_top(text))
    heights = HEIGHTS | {TOP: HEIGHTS["_generated"]}
    parts = {part_of(name) for name in names if name.split(".")[0] == "cygrad"} - {own}
    return sorted(part for part in parts if heights[part] >= heights[own])


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("_ops/a.pyx", "from cygrad._core.tensor.tensor cimport Tensor\nimport numpy", []),
        ("_ops/a.pyx", "from cygrad._compile.record cimport Recording", ["_compile"]),
        ("_ops/a.py", "from cygrad import Tensor\nfrom .near import thing", [TOP]),
        ("_core/a.py", "from cygrad._compat import old_calls", ["_compat"]),
        ("autograd/a.py", "def f():\n    from cygrad import (\n        Tensor, nn)", ["nn"]),
        ("autograd/a.py", "import cygrad.func\nfrom ..optim import SGD", ["func", "optim"]),
        ("nn/a.py", 'importlib.import_module("cygrad.testing")', ["testing"]),
        ("nn/a.py", "import cygrad\ncygrad.vmap, cygrad.sin, cygrad.jit", ["_compat", "func"]),
        ("optim/a.py", "from cygrad import func as transforms, nn", ["func"]),
    ],
)
def test_the_reader_sees_each_form_of_import(file, text, expected):
    assert upward_imports(Path("cygrad", file), text) == expected


def test_every_part_has_a_layer():
    found = {path.relative_to(ROOT).with_suffix("").parts[1] for path in sources(ROOT / "cygrad")}
    assert found - {"__init__"} == {part.partition(".")[0] for part in HEIGHTS}


def test_no_part_imports_one_above_or_beside_it():
    paths = [path.relative_to(ROOT) for path in sources(ROOT / "cygrad")]
    paths.remove(Path("cygrad/__init__.py"))
    upward = [
        f"{path} imports cygrad.{part}"
        for path in paths
        for part in upward_imports(path, (ROOT / path).read_text("utf-8"))
    ]
    assert upward == []


def test_the_generator_imports_nothing_from_cygrad():
    paths = sources(ROOT / "codegen")
    assert paths
    for path in paths:
        names = imported_names(path.read_text("utf-8"), path.relative_to(ROOT).parts[:-1])
        assert [name for name in names if name.split(".")[0] == "cygrad"] == [], path
