"""Checkpoints: `save` and `load`, in PyTorch's format. docs/checkpoints.md describes it."""

import contextlib
import functools
import io
import os
import pickle
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from cygrad.serialization import _destination, _legacy, _pickling, _safetensors, _unpickling, _zip
from cygrad.serialization._contents import Contents
from cygrad.serialization._errors import CheckpointError
from cygrad.serialization._memory import Placer
from cygrad.serialization._source import Source

__all__ = [
    "CheckpointError", "add_safe_globals", "clear_safe_globals", "default_restore_location",
    "get_safe_globals", "get_unsafe_globals_in_checkpoint", "load", "safe_globals", "save",
]  # fmt: skip
__dir__ = __all__.copy

File = str | os.PathLike[str] | IO[bytes]

DEFAULT_PROTOCOL = 2

_added: dict[Any, None] = {}
_in_blocks: list[Any] = []  # An entry stands here once for each open block that allows it.


def save(
    obj: object,
    f: File,
    pickle_module: Any = pickle,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write anything that pickles to a path or a binary file, as `torch.save` does.

    A file at the path is replaced only once the new one is whole. A flat dict of tensors under a
    name that ends in `.safetensors` is written in that format.
    """
    path = _path_of(f, "write")
    protocol = pickle.HIGHEST_PROTOCOL if pickle_protocol < 0 else pickle_protocol
    if protocol < 2:
        raise ValueError(f"a checkpoint needs a pickle_protocol of 2 or more, not {protocol}")
    write: _destination.Writer
    if path is not None and _goes_to_safetensors(obj, path):
        write = functools.partial(_safetensors.write, value=obj)  # type: ignore[arg-type]
    elif _use_new_zipfile_serialization:
        pickled = _pickling.dump(obj, pickle_module, protocol, is_legacy=False)
        has_order = not _disable_byteorder_record
        write = functools.partial(_zip.write, pickled=pickled, has_byte_order=has_order)
    else:
        pickled = _pickling.dump(obj, pickle_module, protocol, is_legacy=True)
        write = functools.partial(_legacy.write, pickled=pickled)
    if path is None:
        write(f)  # type: ignore[arg-type]
    else:
        _destination.write_path(path, write)


def _goes_to_safetensors(value: Any, path: str) -> bool:
    if not path.endswith(".safetensors"):
        return False
    if reason := _safetensors.obstacle(value):
        message = f"{path} is written in PyTorch's format and not as safetensors, because {reason}"
        warnings.warn(message, stacklevel=3)
    elif _safetensors.loses_something(value):
        message = f"{path} will lack subclasses and attributes, which safetensors cannot hold"
        warnings.warn(message, stacklevel=3)
    return not reason


def load(
    f: File,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
    fix_imports: bool = True,
) -> Any:
    """Read a file of `save` or `torch.save`, or a safetensors file as a dict.

    Only tensors, plain values and what `safe_globals` allows are loaded, unless `weights_only` is
    False or a `pickle_module` is given: then the file can run any code.

    `map_location` is a device for all tensors, a dict from saved devices to new ones, or a function
    of a storage on the CPU and its saved device, which returns a storage or None. `mmap` maps the
    file instead of copying it. The last three keywords are those of `pickle.load`.
    """
    if mmap and _path_of(f, "read") is None:
        raise ValueError("mmap=True needs a path, not an open file")
    keywords: dict[str, Any] = {"encoding": encoding, "errors": errors}
    if _is_safe(weights_only, pickle_module):
        if not fix_imports:
            raise ValueError("fix_imports=False needs weights_only=False")
        pickle_module = None
    else:
        pickle_module, keywords["fix_imports"] = pickle_module or pickle, fix_imports
    placer = Placer(map_location)
    with _opened(f, bool(mmap), placer) as source:
        if (contents := _contents_of(source)) is None:
            value, size = _safetensors.read(source, placer)
        else:
            rules = _unpickling.Rules(placer, get_safe_globals(), pickle_module, keywords)
            value, size = _unpickling.load(contents, rules), contents.size
        source.leave_at(size)
        return value


def _is_safe(weights_only: bool | None, pickle_module: Any) -> bool:
    def is_set(name: str) -> bool:
        return os.environ.get(name, "").lower() in ("1", "y", "yes", "true")

    if is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD"):
        weights_only = True
    elif weights_only is None:
        weights_only = pickle_module is None and not is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    if weights_only and pickle_module is not None:
        raise RuntimeError("a pickle_module can run any code, so it needs weights_only=False")
    return bool(weights_only)


def _path_of(f: Any, method: str) -> str | None:
    if isinstance(f, (str, os.PathLike)):
        return os.fsdecode(f)
    if isinstance(f, io.TextIOBase) or not hasattr(f, method):
        raise TypeError(f"expected a path or a file in binary mode, but got {type(f).__name__}")
    return None


@contextlib.contextmanager
def _opened(f: Any, mapped: bool, placer: Placer) -> Iterator[Source]:
    """The file's bytes. Whatever they cause inside the block is raised as `CheckpointError`."""
    path = _path_of(f, "read")
    with contextlib.ExitStack() as stack:
        stream = f if path is None else stack.enter_context(Path(path).open("rb"))
        if not getattr(stream, "seekable", bool)():
            stream, pipe = stack.enter_context(tempfile.TemporaryFile()), stream
            shutil.copyfileobj(pipe, stream)
            stream.seek(0)
        try:
            yield Source.rest_of(stream, mapped)
        except CheckpointError as error:
            raise CheckpointError(f"cannot load {path or 'the file'}: {error}") from None
        except Exception as error:
            if error is placer.failure or isinstance(error, (OSError, ImportError, MemoryError)):
                raise
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            raise CheckpointError(
                f"cannot load {path or 'the file'}: it is truncated or corrupt ({cause})"
            ) from error


def _contents_of(source: Source) -> Contents | None:
    """None for what can only be a safetensors file."""
    head = source.read(0, min(32, source.size))
    if head[8:9] == b"{":
        return None
    if head.startswith(_zip.MAGIC):
        return _zip.read(source)
    return _legacy.read(source) if _legacy.MAGIC in head else None


def default_restore_location(storage: Any, location: str) -> Any:
    """The storage on the named device, for use in a `map_location` function."""
    return storage.to(location)


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions, with any arguments that a file gives.

    An entry may also be a pair of one and the dotted name that files know it by.
    """
    _added.update(dict.fromkeys(_checked(safe_globals)))


def get_safe_globals() -> list[Any]:
    """What `add_safe_globals` and `safe_globals` allow at present."""
    return list(dict.fromkeys([*_added, *_in_blocks]))


def clear_safe_globals() -> None:
    """Allow only tensors and plain values again."""
    _added.clear()
    _in_blocks.clear()


class safe_globals:
    """`add_safe_globals` for the length of a `with` block."""

    def __init__(self, safe_globals: Iterable[Any]) -> None:
        self._entries = _checked(safe_globals)

    def __enter__(self) -> None:
        _in_blocks.extend(self._entries)

    def __exit__(self, *exc_info: object) -> None:
        for each in self._entries:
            with contextlib.suppress(ValueError):  # They were cleared meanwhile.
                _in_blocks.remove(each)


def _checked(entries: Iterable[Any]) -> list[Any]:
    entries = list(entries)
    for entry in entries:
        is_pair = isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], str)
        if not (callable(entry[0]) if is_pair else callable(entry) and hasattr(entry, "__name__")):
            raise TypeError(
                f"expected a class, a function or a named pair, not a {type(entry).__name__}"
            )
    return entries


def get_unsafe_globals_in_checkpoint(f: File) -> list[str]:
    """The names in a file that `load` would refuse at present. Nothing in it is run."""
    with _opened(f, False, Placer(None)) as source:
        contents = _contents_of(source)
        if contents is None:
            _safetensors.read_header(source)
        names = [] if contents is None else _unpickling.unsafe_names(contents, get_safe_globals())
        source.leave_at(0)
        return names
