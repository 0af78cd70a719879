"""What is wrong with a table."""

from dataclasses import dataclass
from pathlib import Path


class TableError(ValueError):
    """A fault in a table, with its file, line, entry and cause."""


class Fault(Exception):
    """A cause whose place the caller knows."""


@dataclass(frozen=True)
class Place:
    path: Path
    line: int
    entry: str = ""

    def error(self, cause: object) -> TableError:
        entry = f"in entry {self.entry!r}: " if self.entry else ""
        return TableError(f"{self.path}:{self.line}: {entry}{cause}")
