"""Walks the public API. `python -m tests.api.surface` adds what is new to `surface.txt`."""

import functools
import importlib
import pkgutil
import textwrap
from pathlib import Path

import cygrad

RECORD = Path(__file__).with_name("surface.txt")
HEADER = """\
# The public API, which is a promise: names by module, and by class with what it does not inherit.
# `python -m tests.api.surface` adds new names, and never removes one.
"""
# As in PyTorch, importing this raises without its package, and libraries test for that.
OPTIONAL = ("tensorboard",)


def is_public(name):
    return not name.startswith("_")


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "cygrad"


@functools.cache
def modules(package=cygrad):
    found = [package]
    for each in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if is_public(each.name) and each.name not in OPTIONAL:
            found += modules(importlib.import_module(f"{package.__name__}.{each.name}"))
    return found


def names(module):
    # `from cygrad import *` leaves out what would hide Python's own names, such as `compile`.
    return list(filter(is_public, dir(module))) if module is cygrad else module.__all__


def parent_of(module):
    return importlib.import_module(module.__name__.rpartition(".")[0] or "cygrad")


def is_in_parent(module, name):
    """Whether users reach this name through a package other than `cygrad` itself."""
    parent = parent_of(module)
    exported = parent is not cygrad and name in parent.__all__
    return exported and getattr(parent, name) is getattr(module, name)


def exported():
    """The dotted name and the value of everything that a public module exports."""
    for module in modules():
        for name in names(module):
            yield f"{module.__name__}.{name}", getattr(module, name)


def classes():
    """Each public class, under its shortest name."""
    paths = {}
    for path, value in sorted(exported(), key=lambda pair: (pair[0].count("."), pair[0])):
        if isinstance(value, type) and is_ours(value):
            paths.setdefault(value, path)
    return {path: cls for cls, path in paths.items()}


def members(cls):
    """The public attributes that a class has from cygrad."""
    return {name for base in filter(is_ours, cls.__mro__) for name in vars(base) if is_public(name)}


def current():
    found = {
        module.__name__: {name for name in names(module) if not is_in_parent(module, name)}
        for module in modules()
    }
    public = classes()
    for path, cls in public.items():
        bases = set(cls.__mro__[1:]) & set(public.values())
        if own := members(cls).difference(*map(members, bases)):
            found[path] = own
    return found


def recorded():
    found = {}
    for line in RECORD.read_text().splitlines():
        if not line.startswith("#"):
            owner, _, listed = line.rpartition(":")
            if owner:
                last = found[owner] = set()
            last.update(listed.split())
    return found


def record():
    old, new = recorded(), current()
    lines = [
        " ".join([f"{owner}:", *sorted({*old.get(owner, ()), *new.get(owner, ())})])
        for owner in sorted({*old, *new})
    ]
    wrapped = [textwrap.fill(line, 100, subsequent_indent="    ") + "\n" for line in lines]
    RECORD.write_text(HEADER + "".join(wrapped))


if __name__ == "__main__":
    record()
