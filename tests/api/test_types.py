"""The types that mypy infers for a user's program are those that it has when it runs."""

import runpy
import typing
from pathlib import Path


def test_the_inferred_types_are_true(monkeypatch):
    checked = []

    def assert_type(value, kind):
        assert isinstance(value, typing.get_origin(kind) or kind)
        checked.append(kind)
        return value

    monkeypatch.setattr(typing, "assert_type", assert_type)
    path = Path(__file__).with_name("typed_program.py")
    runpy.run_path(str(path))
    assert len(checked) == path.read_text().count("assert_type(")
