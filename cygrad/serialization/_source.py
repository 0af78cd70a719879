"""The bytes of a file that is being loaded. No length that it claims is trusted."""

import io
import mmap
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad.serialization._errors import require

CHUNK = 1 << 20


class Source:
    """`size` bytes of a seekable stream, from `start` on."""

    def __init__(self, stream: IO[bytes], start: int, size: int, mapping: Any = None) -> None:
        self._stream, self._start, self.size, self._mapping = stream, start, size, mapping

    @classmethod
    def rest_of(cls, stream: IO[bytes], mapped: bool = False) -> "Source":
        start = stream.tell()
        stream.seek(0, io.SEEK_END)
        size = stream.tell() - start
        require(size > 0, "it is empty")
        mapping = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY) if mapped else None
        return cls(stream, start, size, mapping)

    def part(self, offset: int, size: int) -> "Source":
        require(
            0 <= offset <= offset + size <= self.size,
            f"it is truncated: it claims {offset + size} bytes, but has {self.size}",
        )
        return Source(self._stream, self._start + offset, size, self._mapping)

    def chunks(self) -> Iterator[bytes]:
        done = 0
        while done < self.size:
            self._stream.seek(self._start + done)
            chunk = self._stream.read(min(CHUNK, self.size - done))
            require(chunk, "it was truncated while it was read")
            done += len(chunk)
            yield chunk

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(self.part(offset, size).chunks())

    def checksum(self, running: int = 0) -> int:
        for chunk in self.chunks():
            running = zlib.crc32(chunk, running)
        return running

    def memory(self, alignment: int, checksum: int | None = None) -> tuple[Tensor, int | None]:
        """The bytes as a tensor, mapped if possible; and `checksum`, carried on over them."""
        if self._mapping is None or self._start % alignment or not self.size:
            return gather(self.chunks(), self.size, checksum)
        array = np.frombuffer(self._mapping, np.uint8, self.size, self._start)
        # Reading the file, and not the mapping, leaves none of it resident.
        return cygrad.from_numpy(array), None if checksum is None else self.checksum(checksum)

    def open(self) -> IO[bytes]:
        """A file with a position of its own."""
        return io.BufferedReader(_Window(self), min(CHUNK, self.size + 1))

    def leave_at(self, offset: int) -> None:
        """Put the stream where another checkpoint may follow."""
        self._stream.seek(self._start + offset)


def gather(chunks: Iterator[bytes], size: int, checksum: int | None) -> tuple[Tensor, int | None]:
    memory = cygrad.empty(size, dtype=cygrad.uint8, device="cpu")
    into, done = memory.numpy(), 0
    for chunk in chunks:
        into[done : done + len(chunk)] = np.frombuffer(chunk, np.uint8)
        done += len(chunk)
        if checksum is not None:
            checksum = zlib.crc32(chunk, checksum)
    require(done == size, f"it is truncated: a record claims {size} bytes, but has {done}")
    return memory, checksum


class _Window(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._source.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), CHUNK, self._source.size - self._position)
        if count <= 0:
            return 0
        buffer[:count] = self._source.read(self._position, count)
        self._position += count
        return count
