"""Imports run one way: from the public API to the operators, the core and the back ends."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = ["_backends", "_core", "_ops", "_generated"]  # Everything else lies above these.
# Cython is not Python, so this reads lines. Stubs are left out: they name types, and run nothing.
IMPORT = re.compile(
    r"^\s*from (?P<source>\.+\w*|cygrad\b)[\w.]* c?import\b"
    r"|(?:^\s*c?import |import_module\(f?\")(?P<module>cygrad)\b[\w.]*",
    re.MULTILINE,
)


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".pyx", ".pxd")]


def imported_parts(text, package):
    """For each import from cygrad, the name right below `cygrad`, or "" for the top itself."""
    for match in IMPORT.finditer(text):
        name = re.search(r"\.+[\w.]*|cygrad[\w.]*", match[0].replace("import_module", ""))[0]
        if dots := len(name) - len(name.lstrip(".")):
            name = ".".join([*package[: len(package) - dots + 1], name[dots:]])
        if name.split(".")[0] == "cygrad":
            yield [*name.split("."), ""][1]


def test_the_reader_sees_each_form_of_import():
    text = """
from cygrad._core.tensor.tensor cimport Tensor
    from cygrad import nn
import cygrad.func
from ..optim import SGD
from .near import thing
importlib.import_module("cygrad.cuda")
import numpy
"""
    found = list(imported_parts(text, ("cygrad", "_ops")))
    assert found == ["_core", "", "func", "optim", "_ops", "cuda"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_above_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    paths = sources(ROOT / "cygrad" / layer)
    assert paths
    upward = [
        f"{path.relative_to(ROOT)} imports cygrad.{part}"
        for path in paths
        for part in imported_parts(path.read_text(), path.relative_to(ROOT).parts[:-1])
        if part not in allowed
    ]
    assert upward == []


def test_the_generator_imports_nothing_from_cygrad():
    paths = sources(ROOT / "codegen")
    assert paths
    assert [path for path in paths if list(imported_parts(path.read_text(), ("codegen",)))] == []
