"""One digest of all that the build of a user's table depends on, beside that table."""

import hashlib
from pathlib import Path

# What generated code is compiled against, and how it describes itself to the core.
_INTERFACE = (
    "_core/*/*.pxd", "_core/*/*.h", "_core/dispatch/declaration.py", "_backends/*.pxd",
    "_backends/include/*.h",
)  # fmt: skip
_GENERATOR = ("**/*.py", "templates/*.jinja")


def interface_files(package: Path) -> list[Path]:
    return _matching(package, _INTERFACE)


def fingerprint(table: Path, package: Path) -> str:
    """It is the same in a checkout and in a wheel that was built from it."""
    files = [table, *interface_files(package), *_matching(Path(__file__).parent, _GENERATOR)]
    digests = [hashlib.sha256(path.read_bytes()).digest() for path in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    found = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    return [path for path in found if not path.name.startswith(".")]
