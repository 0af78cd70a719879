"""Nothing becomes public, or stops being so, by accident."""

import pkgutil
from types import ModuleType

import pytest

from tests.api import surface

each_module = pytest.mark.parametrize("module", surface.modules(), ids=lambda each: each.__name__)


def dotted(names_by_owner):
    members = (f"{owner}.{name}" for owner, names in names_by_owner.items() for name in names)
    return {*names_by_owner, *members}


def resolves(path):
    try:
        pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return False
    return True


def test_no_recorded_name_is_gone():
    assert len(dotted(surface.recorded())) > 2000
    moved = dotted(surface.recorded()) - dotted(surface.current())
    assert sorted(path for path in moved if not resolves(path)) == []


def test_every_public_name_is_recorded():
    new = sorted(dotted(surface.current()) - dotted(surface.recorded()))
    assert new == [], "make these private, or promise them with `python -m tests.api.surface`"


@each_module
def test_what_a_public_module_defines_is_exported_or_private(module):
    defined = {
        name
        for name, value in vars(module).items()
        if surface.is_public(name) and getattr(value, "__module__", None) == module.__name__
    }
    assert defined - set(surface.names(module)) == set()


@each_module
def test_dir_shows_the_exported_names_and_no_others(module):
    """Only a file whose names users reach through its package may also show its imports."""
    shown = set(filter(surface.is_public, dir(module)))
    assert set(filter(surface.is_public, surface.names(module))) <= shown
    if not any(surface.is_in_parent(module, name) for name in surface.names(module)):
        others = {name: getattr(module, name) for name in shown - set(surface.names(module))}
        assert [
            name
            for name, value in others.items()
            if not (isinstance(value, ModuleType) and value.__name__ == f"{module.__name__}.{name}")
        ] == []
