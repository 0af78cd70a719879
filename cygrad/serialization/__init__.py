"""Checkpoints: `save` and `load`. docs/checkpoints.md describes the format."""

import io
import os
from pathlib import Path
from typing import IO, Any

from cygrad.serialization import _container, _structure
from cygrad.serialization._memory import CheckpointError, Placer

__all__ = ["CheckpointError", "load", "save"]
__dir__ = __all__.copy

File = str | os.PathLike[str] | IO[bytes]

_ZIP = b"PK\x03\x04"
_OLD_TORCH = bytes.fromhex("8a0a6cfc9c46f9206aa85019")  # Its magic number, pickled.


def save(obj: object, f: File) -> None:
    """Write nested containers of tensors and plain values to a path or a binary file.

    A file at the path is replaced only once the new one is whole.
    """
    is_path = _is_path(f, "write")
    arrays, metadata = _structure.encode(obj)
    (_container.write_path if is_path else _container.write_stream)(f, arrays, metadata)


def load(
    f: File,
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Read a file of `save` or `torch.save`, or a plain safetensors file as a dict.

    `map_location` is a device for all tensors, a dict from saved devices to new ones, or a function
    of a block of memory on the CPU and its saved device, which returns the block or None.
    No file can make this run code, so even `weights_only=False` admits only data.
    """
    if mmap:
        raise NotImplementedError("load() does not support mmap=True")
    placer = Placer(map_location)
    source: Any = f
    if _is_path(f, "read"):
        path = Path(source)
        with path.open("rb") as stream:
            return _read(stream, path, placer)
    return _read(source, None, placer)


def _is_path(f: object, method: str) -> bool:
    if isinstance(f, (str, os.PathLike)):
        return True
    if isinstance(f, io.TextIOBase) or not hasattr(f, method):
        raise TypeError(f"expected a path or a file in binary mode, but got {type(f).__name__}")
    return False


def _read(stream: IO[bytes], path: Path | None, placer: Placer) -> Any:
    name = "the file" if path is None else str(path)
    if not getattr(stream, "seekable", bool)():
        stream, path = io.BytesIO(stream.read()), None
    start = stream.tell()
    head = stream.read(32)
    stream.seek(0, os.SEEK_END)
    size = stream.tell() - start
    stream.seek(start)
    try:
        if head[8:9] != b"{" and (head.startswith(_ZIP) or _OLD_TORCH in head):
            from cygrad.serialization import _torch_files  # noqa: PLC0415

            reader = _torch_files.read_zip if head.startswith(_ZIP) else _torch_files.read_old
            return reader(stream, size, placer)
        arrays, metadata = _container.read(stream, size, path)
        return _structure.decode(arrays, metadata, placer)
    except Exception as error:
        if error is placer.failure or isinstance(error, (OSError, ImportError, MemoryError)):
            raise
        if isinstance(error, CheckpointError):
            raise CheckpointError(f"cannot load {name}: {error}") from None
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise CheckpointError(
            f"cannot load {name}: it is truncated or corrupt ({cause})"
        ) from error
