"""Finds a package's extension modules: one for each .pyx file, named by its path."""

import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from .errors import BuildError

SUFFIX: str = sysconfig.get_config_var("EXT_SUFFIX")
_SETTING = re.compile(r"#\s*distutils\s*:\s*(\w+)\s*=(.*)")


@dataclass(frozen=True)
class Extension:
    """One module. Its paths are relative to the root of the project."""

    pyx: Path
    sources: tuple[Path, ...] = ()
    libraries: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return _module_name(self.pyx)

    @property
    def binary(self) -> Path:
        return self.pyx.with_suffix(SUFFIX)


def find_extensions(root: Path, package: str, name_parts: tuple[str, ...]) -> list[Extension]:
    """Return the modules whose names contain one of `name_parts`, or all if it is empty."""
    paths = [path.relative_to(root) for path in sorted((root / package).rglob("*.pyx"))]
    for part in name_parts:
        if not any(part in _module_name(path) for path in paths):
            raise BuildError(f"no module of {package} has {part!r} in its name")
    return [
        _read_extension(root, path)
        for path in paths
        if not name_parts or any(part in _module_name(path) for part in name_parts)
    ]


def remove_orphans(package: Path) -> None:
    """Delete the compiled modules whose source is gone, since Python would still import them."""
    for binary in package.rglob("*.so"):
        if not binary.with_name(binary.name.partition(".")[0] + ".pyx").exists():
            binary.unlink(missing_ok=True)


def _module_name(pyx: Path) -> str:
    return ".".join(pyx.with_suffix("").parts)


def _read_extension(root: Path, pyx: Path) -> Extension:
    """Read the `# distutils: key = values` lines among the comments that open the file."""
    settings: dict[str, list[str]] = {"sources": [], "libraries": [], "language": []}
    with (root / pyx).open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip() and not line.startswith("#"):
                break
            if match := _SETTING.match(line):
                key, values = match.groups()
                if key not in settings or (key == "language" and values.strip() != "c++"):
                    raise BuildError(
                        f"{pyx}:{number}: unsupported setting {key} = {values.strip()}; "
                        "a module is C++, and may name its sources and libraries"
                    )
                settings[key] += values.replace(",", " ").split()
    sources = tuple(dict.fromkeys(path for x in settings["sources"] for path in _expand(root, x)))
    return Extension(pyx, sources, tuple(settings["libraries"]))


def _expand(root: Path, pattern: str) -> list[Path]:
    if "*" not in pattern:
        return [Path(pattern)]
    return [path.relative_to(root) for path in sorted(root.glob(pattern))]
