"""Keeps a second copy of a package's sources, for a build that must leave the first alone."""

import shutil
from pathlib import Path

_BUILD_FOLDERS = {"__pycache__", "_generated"}


def mirror_sources(package: Path, copy: Path) -> None:
    """Make the sources in `copy` equal those in `package`, and keep what was built from them."""
    wanted = _sources(package)
    for name in _sources(copy) - wanted:
        (copy / name).unlink()
    for name in wanted:
        copy_if_changed(package / name, copy / name)


def copy_if_changed(source: Path, target: Path) -> None:
    if not target.exists() or target.read_bytes() != source.read_bytes():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _sources(package: Path) -> set[Path]:
    names = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {
        name
        for name in names
        if ".so" not in name.suffixes and _BUILD_FOLDERS.isdisjoint(name.parts)
    }
