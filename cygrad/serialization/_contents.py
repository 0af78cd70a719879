"""What both of PyTorch's formats hold: a pickle, and the storages that it refers to."""

from collections.abc import Callable, Iterable
from typing import IO, Any, NamedTuple

from cygrad.serialization._rebuilding import Fetch


class Record(NamedTuple):
    """Bytes that are made only as they are written."""

    size: int
    chunks: Callable[[], Iterable[bytes]]


class Pickled(NamedTuple):
    """A checkpoint that is to be written."""

    pickle: Record
    storages: dict[str, tuple[Record, int]]  # By key, with the number of elements.
    reversed_views: dict[str, Any]


class Contents(NamedTuple):
    """A checkpoint that is to be read."""

    open_pickle: Callable[[], IO[bytes]]
    pickle_size: int
    fetch: Fetch
    byte_order: str
    reversed_views: dict[str, Any]
    size: int  # In the file, where another checkpoint may follow.
