"""PyTorch's format: a zip archive of a pickle and its storages."""

import io
import json
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from cygrad import Tensor
from cygrad.serialization._contents import Contents, Pickled, Record
from cygrad.serialization._destination import Sink
from cygrad.serialization._errors import CheckpointError, require
from cygrad.serialization._source import CHUNK, Source, gather

MAGIC = b"PK\x03\x04"
_END, _END64 = b"PK\x05\x06", b"PK\x06\x07"
_ALIGNMENT = 64
_REVERSED_VIEWS = ".cygrad/reversed_views"
# How far a compressed archive may grow: by a factor, and by bytes that any file is granted.
_STORAGE_GROWTH, _PICKLE_GROWTH = (100, 32 << 20), (20, 1 << 20)


def write(stream: IO[bytes], pickled: Pickled, has_byte_order: bool) -> None:
    small = {"version": "3\n"}
    if has_byte_order:
        small["byteorder"] = sys.byteorder
    if pickled.reversed_views:
        small[_REVERSED_VIEWS] = json.dumps(pickled.reversed_views)
    sink: Any = Sink(stream)
    with zipfile.ZipFile(sink, "w") as archive:

        def add(name: str, record: Record) -> None:
            member, is_large = zipfile.ZipInfo(f"archive/{name}"), record.size >= 1 << 30
            member.CRC = 0
            # An extra field pads the header, so that the data can be mapped.
            padding = -(sink.tell() + len(member.FileHeader(is_large)) + 4) % _ALIGNMENT
            member.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=is_large) as file:
                for chunk in record.chunks():
                    file.write(chunk)
            member.extra = b""

        add("data.pkl", pickled.pickle)
        for name, text in small.items():
            add(name, Record(len(text), [text.encode()].copy))
        for key, (record, _) in pickled.storages.items():
            add(f"data/{key}", record)


def read(source: Source) -> Contents:
    source = source.part(0, _length(source))
    try:
        archive = _Archive(source)
    except zipfile.BadZipFile as error:
        raise CheckpointError(f"its zip archive is truncated or corrupt ({error})") from None
    require("constants.pkl" not in archive.members, "it is a TorchScript archive, which holds code")
    order = archive.small("byteorder", b"little")
    require(order in (b"little", b"big"), "its byte order is unknown")
    views = json.loads(archive.small(_REVERSED_VIEWS, b"{}"))
    size = archive.member("data.pkl").file_size
    return Contents(archive.open_pickle, size, archive.fetch, order.decode(), views, source.size)


def _length(source: Source) -> int:
    """Where the first archive ends. `zipfile` would read the last one in a stream."""
    if _ends_at(source, source.size - 22):
        return source.size
    offset, tail = 0, b""
    for chunk in source.chunks():
        window, at = tail + chunk, -1
        while (at := window.find(_END, at + 1)) >= 0:
            if _ends_at(source, end := offset - len(tail) + at):
                comment = int.from_bytes(source.read(end + 20, 2), "little")
                return end + 22 + comment
        offset, tail = offset + len(chunk), window[-3:]
    raise CheckpointError("its zip archive is truncated or corrupt: it has no end")


def _ends_at(source: Source, at: int) -> bool:
    """Whether the closing record of the archive that starts the source lies here."""
    if not 20 <= at <= source.size - 22:
        return False
    locator, end64, end, size, start = struct.unpack("<4s4xQ4x4s8xII2x", source.read(at - 20, 42))
    return bool(end == _END and (end64 + 76 if locator == _END64 else start + size) == at)


class _Archive:
    def __init__(self, source: Source) -> None:
        self._zip = zipfile.ZipFile(source.open())
        listed = self._zip.infolist()
        folder = next((x.filename for x in listed if x.filename.endswith("/data.pkl")), "")
        folder = folder.removesuffix("data.pkl")
        self.members = {
            x.filename[len(folder) :]: x for x in listed if x.filename.startswith(folder)
        }
        stored = sum(each.compress_size for each in listed)
        require(stored <= source.size, f"it claims {stored} bytes, but has {source.size}")
        sizes = [(name.startswith("data/"), x.file_size) for name, x in self.members.items()]
        for is_storage, (factor, grant) in (True, _STORAGE_GROWTH), (False, _PICKLE_GROWTH):
            inflated = sum(size for kind, size in sizes if kind is is_storage)
            require(
                inflated <= factor * source.size + grant,
                f"its {source.size} bytes would inflate to {inflated}; if you trust it, pack it "
                "again without compression",
            )
        # PyTorch can be told to leave the checksums out, and then all are zero.
        self._is_checked = any(each.CRC for each in listed)
        self._data = {each: self._locate(source, each) for each in listed}

    @staticmethod
    def _locate(source: Source, member: zipfile.ZipInfo) -> Source | None:
        """The bytes of a member, unless it is compressed."""
        start = member.header_offset
        magic, name_size, extra_size = struct.unpack("<4s22xHH", source.read(start, 30))
        name = source.read(start + 30, name_size)
        encoding = "utf-8" if member.flag_bits & 0x800 else "cp437"
        require(
            magic == MAGIC and name == member.orig_filename.encode(encoding),
            f"its zip archive is corrupt at {member.filename!r:.60}",
        )
        if member.compress_type == zipfile.ZIP_DEFLATED:
            return None
        require(member.compress_type == zipfile.ZIP_STORED, "its compression is not deflate")
        require(member.file_size == member.compress_size, "a record has two lengths")
        return source.part(start + 30 + name_size + extra_size, member.file_size)

    def member(self, name: str) -> zipfile.ZipInfo:
        require(name in self.members, f"its zip archive lacks {name!r:.60}")
        return self.members[name]

    def _inflated(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with self._zip.open(member) as file:
            while chunk := file.read(CHUNK):
                yield chunk

    def _verify(self, member: zipfile.ZipInfo, checksum: int | None) -> None:
        require(
            not self._is_checked or checksum == member.CRC,
            f"it is corrupt: {member.filename!r:.60} does not match its CRC checksum",
        )

    def small(self, name: str, default: bytes = b"") -> bytes:
        if (member := self.members.get(name)) is None:
            return default
        data = self._data[member]
        content = b"".join(self._inflated(member) if data is None else data.chunks())
        self._verify(member, zlib.crc32(content))
        return content

    def open_pickle(self) -> IO[bytes]:
        """It is checked before any of it is run."""
        member = self.member("data.pkl")
        if (data := self._data[member]) is None or data.size <= CHUNK:
            return io.BytesIO(self.small("data.pkl"))
        self._verify(member, data.checksum())
        return data.open()

    def fetch(self, key: str, itemsize: int, count: int) -> Tensor:
        member, size = self.member(f"data/{key}"), itemsize * count
        require(
            member.file_size == size, f"a storage claims {size} bytes, but has {member.file_size}"
        )
        if (data := self._data[member]) is None:
            return gather(self._inflated(member), size, None)[0]  # `zipfile` checks this one.
        memory, checksum = data.memory(itemsize, 0 if self._is_checked else None)
        self._verify(member, checksum)
        return memory
