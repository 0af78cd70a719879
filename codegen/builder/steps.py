"""One command that makes one file, run only when something that it depends on has changed.

A step's record holds the hashes of its command, of the files that it read and of the file that it
made. Paths are relative to the root and no time stamp is kept, so a copied tree stays built.
"""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from .errors import BuildError
from .toolchain import is_versioned


@dataclass(frozen=True)
class Outcome:
    seconds: float
    warnings: str


@dataclass(frozen=True)
class Step:
    """Runs `command` in `root`. It must write `draft(output)`, and may write `depfile(stem)`."""

    root: Path
    command: tuple[str, ...]
    key: str  # All that decides the output, apart from files; free of absolute paths.
    inputs: tuple[Path, ...]  # These may be absent: then their appearance is a change.
    output: Path
    stem: Path  # Of the record, the lock and the depfile.

    def run(self) -> Outcome | None:
        """Bring the output up to date. Return None if it already was."""
        with locked(self.root / f"{self.stem}.lock"):
            if self._is_current():
                return None
            started = time.time_ns()
            warnings = self._execute()
            seconds = (time.time_ns() - started) / 1e9
            hashes = {name: self._hash_as_of(name, started) for name in self._files_read()}
            hashes[str(self.output)] = file_hash(self.root / self.output)
            outcome = Outcome(seconds, warnings)
            record = {"key": self._key_hash(), "files": hashes, **asdict(outcome)}
            self._record_path().write_text(json.dumps(record, indent=1))
            return outcome

    def last_seconds(self) -> float | None:
        return self._record().get("seconds")

    def last_warnings(self) -> str:
        return str(self._record().get("warnings", ""))

    def _execute(self) -> str:
        try:
            done = subprocess.run(
                self.command,
                cwd=self.root,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                check=False,
            )
            if done.returncode:
                raise BuildError(done.stdout.strip() or f"exit status {done.returncode}")
            # A rename leaves the old file whole for any process that has it loaded.
            (self.root / draft(self.output)).replace(self.root / self.output)
            return done.stdout.strip()
        finally:
            (self.root / draft(self.output)).unlink(missing_ok=True)

    def _is_current(self) -> bool:
        record = self._record()
        return record.get("key") == self._key_hash() and all(
            file_hash(self.root / name) == known for name, known in record["files"].items()
        )

    def _files_read(self) -> set[str]:
        paths = {self.root / path for path in self.inputs}
        if (listing := self.root / depfile(self.stem)).exists():
            paths |= {self.root / name for name in _parse_depfile(listing.read_text("utf-8"))}
        return {
            str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
            for path in paths
            if not is_versioned(path)
        }

    def _hash_as_of(self, name: str, started: int) -> str | None:
        """Hash a file, unless it changed during the step: the command may have seen either text."""
        path = self.root / name
        content = file_hash(path)
        return "changed" if path.exists() and path.stat().st_ctime_ns > started else content

    def _key_hash(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()

    def _record_path(self) -> Path:
        return self.root / f"{self.stem}.json"

    def _record(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._record_path().read_text()))
        except (FileNotFoundError, ValueError):
            return {}


def draft(output: Path) -> Path:
    return Path(f"{output}.new")


def depfile(stem: Path) -> Path:
    return Path(f"{stem}.d")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other builds out. The system drops the lock if this one dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def file_hash(path: Path) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116
        return _hash_revision(path, (status.st_ino, status.st_ctime_ns, status.st_size))
    except FileNotFoundError:
        return None


@cache
def _hash_revision(path: Path, _revision: tuple[int, ...]) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _parse_depfile(text: str) -> list[str]:
    words = re.findall(r"(?:\\.|[^\s\\])+", text.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]
