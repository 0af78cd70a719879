"""What a type checker sees is what a program gets when it runs."""

import runpy
import typing
from pathlib import Path

import pytest

from tests.api import surface


def test_the_inferred_types_are_true(monkeypatch):
    checked = []

    def assert_type(value, kind):
        assert isinstance(value, typing.get_origin(kind) or kind)
        checked.append(kind)
        return value

    monkeypatch.setattr(typing, "assert_type", assert_type)
    path = Path(__file__).with_name("typed_program.py")
    runpy.run_path(str(path))
    assert len(checked) >= path.read_text().count("assert_type(")


@pytest.mark.parametrize(
    "module",
    [each for each in surface.modules() if "__getattr__" in vars(each)],
    ids=lambda each: each.__name__,
)
def test_a_type_checker_sees_the_names_that_load_on_first_use(module, monkeypatch):
    expected = {name: getattr(module, name) for name in surface.names(module)}
    monkeypatch.setattr(typing, "TYPE_CHECKING", True)
    seen = runpy.run_path(module.__file__)
    assert sorted(expected.keys() - seen.keys()) == []
