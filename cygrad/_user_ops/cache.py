"""Finished builds on disk, one folder each.

A folder appears by a rename, with a digest of its files, and is only read after that. The lock
spares other processes the same work, but nothing else depends on it.
"""

import fcntl
import hashlib
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cygrad._backends.caches import cache_root

_DIGEST = "digest"


class CacheError(Exception):
    """The cache cannot be written."""


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The folder of this name, which `build` fills first if it is missing or damaged."""
    try:
        folder = cache_root().absolute() / "ops" / name
    except RuntimeError as error:
        raise CacheError(error) from None
    try:
        if not _is_whole(folder):
            with _locked(folder):
                if not _is_whole(folder):
                    _fill(folder, build)
    except OSError as error:
        raise CacheError(error) from None
    return folder


def _digest(folder: Path) -> bytes:
    files = [path for path in sorted(folder.iterdir()) if path.suffix in (".py", ".json", ".so")]
    listed = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    return hashlib.sha256(repr([folder.name.partition(".")[0], listed]).encode()).digest()


def _is_whole(folder: Path) -> bool:
    """Loading a binary that was cut short or overwritten would crash."""
    try:
        return (folder / _DIGEST).read_bytes() == _digest(folder)
    except OSError:
        return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps out threads and processes alike. The system drops the lock if its holder is killed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as file:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(file, fcntl.LOCK_EX)
            for abandoned in folder.parent.glob(f"{folder.name}.*.partial"):
                shutil.rmtree(abandoned, ignore_errors=True)
        try:
            yield
        finally:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough after a fork.


def _fill(folder: Path, build: Callable[[Path], None]) -> None:
    partial = folder.with_suffix(f".{uuid.uuid4().hex}.partial")
    partial.mkdir()
    try:
        build(partial)
        (partial / _DIGEST).write_bytes(_digest(partial))
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
    except OSError:
        if not _is_whole(folder):  # Without a lock, another build may have come first.
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
