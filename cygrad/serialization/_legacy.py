"""The format before PyTorch 1.6: five pickles, then each storage after its length."""

import json
import pickle
import sys
from typing import IO, Any

from cygrad import Tensor
from cygrad.serialization._budget import Budget
from cygrad.serialization._contents import Contents, Pickled
from cygrad.serialization._destination import Sink
from cygrad.serialization._errors import require
from cygrad.serialization._machine import Machine
from cygrad.serialization._memory import element_size
from cygrad.serialization._rebuilding import described_storage
from cygrad.serialization._source import Source

_MAGIC_NUMBER, _VERSION = 0x1950A86A20F9469CFC6C, 1001
MAGIC = pickle.dumps(_MAGIC_NUMBER, 2)[2:-1]
_REVERSED_VIEWS = "cygrad.reversed_views"


def write(stream: IO[bytes], pickled: Pickled) -> None:
    platform = {
        "protocol_version": _VERSION,
        "little_endian": sys.byteorder == "little",
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    if pickled.reversed_views:
        platform[_REVERSED_VIEWS] = json.dumps(pickled.reversed_views)
    sink = Sink(stream)
    for each in _MAGIC_NUMBER, _VERSION, platform:
        sink.write(pickle.dumps(each, 2))
    for chunk in pickled.pickle.chunks():
        sink.write(chunk)
    sink.write(pickle.dumps(list(pickled.storages), 2))
    for record, count in pickled.storages.values():
        sink.write(count.to_bytes(8, "little"))
        for chunk in record.chunks():
            sink.write(chunk)
    sink.flush()


class _Header(Machine):
    """Reads a list, or the entries of a dict that have text for keys."""

    def append(self, target: Any, items: list[Any]) -> None:
        list.extend(target, items)

    def set_items(self, target: Any, keys: list[Any], values: list[Any]) -> None:
        dict.update(
            target, [pair for pair in zip(keys, values, strict=True) if type(pair[0]) is str]
        )


def read(source: Source) -> Contents:
    file, budget = source.open(), Budget(source.size)
    header, scanner = _Header(source.size, budget), Machine(source.size, budget)
    _, version, platform = (header.read(file) for _ in range(3))
    require(version == _VERSION, "its format's version is unknown")
    start = file.tell()
    # Where a storage lies follows from the dtypes of those before it, which only the pickle knows.
    scanner.read(file)
    code = source.part(start, file.tell() - start)
    views = json.loads(platform.get(_REVERSED_VIEWS, "{}"))
    identities = [each for each in scanner.persistent_ids if each[0] != "module"]
    for (name, *shared), _, _ in views.values():
        identities.append(("storage", scanner.find("torch", name), *shared))
    kinds = {key: kind for kind, key, _, _ in map(described_storage, reversed(identities))}
    keys, offset = header.read(file), file.tell()
    storages = {}
    for key in keys:
        require(type(key) is str and key in kinds, "it lists a storage that it does not use")
        size = int.from_bytes(source.read(offset, 8), "little") * element_size(kinds[key].dtype)
        storages[key] = source.part(offset + 8, size)
        offset += 8 + size

    def fetch(key: str, itemsize: int, count: int) -> Tensor:
        require(key in storages, "it lacks a storage")
        require(storages[key].size == itemsize * count, "a storage has the wrong length")
        return storages[key].memory(itemsize)[0]

    return Contents(code.open, code.size, fetch, "little", views, offset)
