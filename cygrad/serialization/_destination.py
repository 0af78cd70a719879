"""Where a checkpoint goes: an open file, or a path whose old file lasts until the new is whole."""

import contextlib
import errno
import io
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

Writer = Callable[[IO[bytes]], None]


class Sink:
    """Writes all that it is given, and counts it. It never seeks, so any stream will do."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._count, self._failed = stream, 0, False

    def write(self, data: bytes) -> int:
        self._count += len(data)
        if self._failed:  # A writer that tidies up would hide the first error.
            return len(data)
        self._failed, rest = True, data
        while isinstance(written := self._stream.write(rest), int) and 0 < written < len(rest):
            rest = rest[written:]  # An unbuffered file may take only a part.
        if rest and not written and isinstance(self._stream, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, "the file takes no more data without blocking")
        self._failed = False
        return len(data)

    def tell(self) -> int:
        return self._count

    def flush(self) -> None:
        if not self._failed and hasattr(self._stream, "flush"):
            self._stream.flush()


def write_path(name: str, write: Writer) -> None:
    try:
        _write_path(name, write)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, name) from None  # Not the draft's name.


def _write_path(name: str, write: Writer) -> None:
    if name.endswith(os.sep):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    path = Path(name)
    try:
        old = path.stat()
    except FileNotFoundError:
        return _replace(path.resolve(), write, None)
    if not stat.S_ISREG(old.st_mode):  # A pipe or a device must not be replaced.
        with path.open("wb") as stream:
            return write(stream)
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if not _names_a_descriptor(path) and os.access(path.resolve().parent, os.W_OK):
        return _replace(path.resolve(), write, old)
    with tempfile.TemporaryFile() as draft:
        write(draft)
        _overwrite(path, draft)


def _names_a_descriptor(path: Path) -> bool:
    """Whether it leads through /dev/fd, where a file that is renamed into place would not be."""
    while True:
        folder = path.parent.resolve()
        if folder.name == "fd" and folder.parts[1] in ("dev", "proc"):
            return True
        if not path.is_symlink():
            return False
        path = folder / path.readlink()


def _replace(path: Path, write: Writer, old: os.stat_result | None) -> None:
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.tmp")
    # Nobody may read the draft who could not read the old file.
    descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with os.fdopen(descriptor, "w+b") as stream:
            write(stream)
            stream.flush()
            os.fsync(descriptor)
            if old is None:
                draft.replace(path)
            elif not _took_the_place(draft, path, old):
                _overwrite(path, stream)
    finally:
        draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # Some file systems cannot flush a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _took_the_place(draft: Path, path: Path, old: os.stat_result) -> bool:
    """Rename, unless the owner would change or the file is a mount point."""
    try:
        new = draft.stat()
        if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
            os.chown(draft, old.st_uid, old.st_gid)
        with contextlib.suppress(FileNotFoundError):
            shutil.copystat(path, draft)  # The mode, and extended attributes such as an ACL.
        os.utime(draft)
        draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.EINVAL, errno.EBUSY, errno.EXDEV):
            raise
        return False
    return True


def _overwrite(path: Path, draft: IO[bytes]) -> None:
    """Copy a whole draft into the file itself. The end goes first, so a full disk loses nothing."""
    size = draft.seek(0, os.SEEK_END)
    with os.fdopen(os.open(path, os.O_WRONLY), "wb", buffering=0) as stream:
        old_size, sink = stream.seek(0, os.SEEK_END), Sink(stream)
        try:
            draft.seek(old_size)
            shutil.copyfileobj(draft, sink)
        except BaseException:
            stream.truncate(old_size)
            raise
        stream.seek(0)
        draft.seek(0)
        while left := min(size, old_size) - draft.tell():
            sink.write(draft.read(min(left, 1 << 20)))
        stream.truncate(size)
        os.fsync(stream.fileno())
