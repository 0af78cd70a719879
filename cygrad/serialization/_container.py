"""Safetensors files: named arrays, and a dict of strings."""

import contextlib
import errno
import json
import os
import stat
from pathlib import Path
from typing import IO, Any

import safetensors
import safetensors.numpy

from cygrad.serialization._memory import CheckpointError, array_from, require

Arrays = dict[str, Any]
Metadata = dict[str, str]

_DTYPES = {
    "BOOL": "bool", "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64", "I8": "int8",
    "I16": "int16", "I32": "int32", "I64": "int64", "F16": "float16", "BF16": "bfloat16",
    "F32": "float32", "F64": "float64", "C64": "complex64",
}  # fmt: skip
_LONGEST_HEADER = 100_000_000  # The library's limit.


def write_stream(stream: Any, arrays: Arrays, metadata: Metadata) -> None:
    data = safetensors.numpy.save(arrays, metadata)
    written = stream.write(data)
    # An unbuffered file may take only a part.
    while isinstance(written, int) and 0 < written < len(data):
        data = memoryview(data)[written:]  # type: ignore[assignment]
        written = stream.write(data)
    if hasattr(stream, "flush"):
        stream.flush()


def write_path(where: Any, arrays: Arrays, metadata: Metadata) -> None:
    """Write beside the file, and rename."""
    if Path(where).exists() and not Path(where).is_file():  # A pipe must not be replaced.
        with Path(where).open("wb") as stream:
            return write_stream(stream, arrays, metadata)
    path = Path(where).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such directory", str(path.parent))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.tmp")
    draft.touch(exist_ok=False)
    try:
        mode = stat.S_IMODE((path if path.exists() else draft).stat().st_mode)
        draft.chmod(mode | stat.S_IWUSR)
        try:
            safetensors.numpy.save_file(arrays, draft, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None
        _flush_to_disk(draft)
        draft.chmod(mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    # The file is in place by now, and some file systems cannot flush a folder.
    with contextlib.suppress(OSError):
        _flush_to_disk(path.parent)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read(stream: IO[bytes], size: int, path: Path | None) -> tuple[Arrays, Metadata]:
    """Leave `stream` after the last array. The library does the thorough checks."""
    start = stream.tell()
    header, length = _read_header(stream, size)
    metadata = header.pop("__metadata__", None) or {}
    length += max((entry["data_offsets"][1] for entry in header.values()), default=0)
    require(length <= size, f"it is truncated: it claims {length} bytes, but has {size}")
    for entry in header.values():
        require(entry["dtype"] in _DTYPES, f"cygrad has no tensors of {entry['dtype']!s:.20}")
    if path is not None and length == size and all(e["dtype"] != "BF16" for e in header.values()):
        # This way, the whole file is never in memory beside its arrays. The name is that of the
        # open file, since another process may have saved to the path meanwhile.
        opened = Path(f"/dev/fd/{stream.fileno()}")
        with safetensors.safe_open(opened if opened.exists() else path, "numpy") as file:
            found = {name: file.get_tensor(name) for name in header}
        return {
            name: array.view("uint8").astype(bool) if array.dtype == bool else array
            for name, array in found.items()
        }, metadata
    stream.seek(start)
    found = {
        name: array_from(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(stream.read(length))
    }
    return {name: found[name] for name in header}, metadata


def _read_header(stream: IO[bytes], size: int) -> tuple[dict[str, Any], int]:
    require(size > 0, "it is empty")
    require(size > 8, f"it is truncated: it has only {size} bytes")
    head = stream.read(9)
    if head[8:] != b"{":
        pointer = head.startswith(b"version h")
        raise CheckpointError(
            "it is a Git LFS pointer, not the file itself"
            if pointer
            else "it is neither a safetensors file nor one of torch.save"
        )
    length = int.from_bytes(head[:8], "little")
    require(length <= size - 8, f"it is truncated: its header claims {length} of its {size} bytes")
    require(0 < length <= _LONGEST_HEADER, f"its header claims {length} bytes")
    return json.loads(b"{" + stream.read(length - 1)), 8 + length
