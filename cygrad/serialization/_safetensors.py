"""Safetensors files: a header of JSON, then each tensor in row-major order.

The library of that name copies a file several times, and aborts the process when memory is short.
"""

import json
import math
import re
import zlib
from collections import OrderedDict
from typing import IO, Any

import cygrad
from cygrad import Tensor
from cygrad._core.tensor.conversion import stored_array
from cygrad.serialization import _layout, _version1
from cygrad.serialization._destination import Sink
from cygrad.serialization._errors import CheckpointError, require
from cygrad.serialization._memory import DTYPES, Placer, element_size, elements, plain, view_of
from cygrad.serialization._rebuilding import is_private
from cygrad.serialization._source import Source

# The format names a dtype by the letters of its kind and its bits, as in U8, BF16 and C64.
_LETTERS = {"uint": "U", "int": "I", "float": "F", "bfloat": "BF", "complex": "C", "bool": "BOOL"}
_CODES = {
    name: re.sub("[a-z]+", lambda kind: _LETTERS[kind[0]], name)
    for name, dtype in DTYPES.items()
    if dtype.itemsize <= 8
}
_DTYPES = {code: name for name, code in _CODES.items()}
_LONGEST_HEADER = 100_000_000  # The format's limit.
_WIDEST_BLOCK = 64  # Times the bytes of the tensors in it.
# Other programs write no space here. So where one has changed the tensors and kept the metadata,
# the checksum and the notes no longer count.
_OWN_START = b'{ "__metadata__":{"cygrad.crc32":"'
_NOTES = "cygrad.notes"


def obstacle(value: Any) -> str | None:
    """Why a value cannot be a safetensors file."""
    if not isinstance(value, dict) or not all(
        isinstance(key, str) and isinstance(each, Tensor) for key, each in value.items()
    ):
        return "it is not a flat dict of tensors"
    for key, each in value.items():
        if key == "__metadata__" or any("\ud800" <= letter <= "\udfff" for letter in key):
            return f"the format cannot have the key {key!r}"
        if each.dtype._name not in _CODES:
            return f"the format lacks {each.dtype}"
        if type(each) is not Tensor and cygrad.nn.parameter.is_lazy(each):
            return f"{key!r} is not initialised"
        if each.is_meta:
            return f"{key!r} is on the meta device, and has no data"
    versions = getattr(value, "_metadata", None)
    try:
        is_json = json.loads(json.dumps(versions)) == versions
    except (TypeError, ValueError):
        is_json = False
    return None if is_json else "its _metadata is not JSON"


def loses_something(value: dict[str, Tensor]) -> bool:
    return type(value) not in (dict, OrderedDict) or any(
        (type(each) is not Tensor and type(each) is not cygrad.nn.Parameter)
        or not all(map(is_private, vars(each)))
        for each in value.values()
    )


def write(stream: IO[bytes], value: dict[str, Tensor]) -> None:
    tensors = {key: plain(each) for key, each in value.items()}
    order = sorted(tensors, key=lambda key: -tensors[key].element_size())  # This aligns them all.
    offsets, end = {}, 0
    for key in order:
        offsets[key] = [end, end := end + tensors[key].nbytes]
    entries = {
        key: {"dtype": _CODES[each.dtype._name], "shape": each.shape, "data_offsets": offsets[key]}
        for key, each in tensors.items()
    }
    notes = json.dumps(_notes(value, tensors), separators=(",", ":"))
    metadata = {"cygrad.crc32": "", "format": "pt", _NOTES: notes}
    header = json.dumps({"__metadata__": metadata} | entries, separators=(",", ":")).encode()
    rest = header[len(_OWN_START) - 1 :]
    rest += b" " * (-(len(_OWN_START) + len(rest)) % 8)
    length = len(_OWN_START) + 8 + len(rest)
    if length > _LONGEST_HEADER:
        raise ValueError(f"a header of {length} bytes is too long for a safetensors file")

    def checksum(sink: Sink | None) -> bytes:
        running = zlib.crc32(rest)
        for chunk in (chunk for key in order for chunk in _layout.chunks_of(tensors[key])):
            running = zlib.crc32(chunk, running)
            if sink:
                sink.write(chunk)
        return b"%08x" % running

    sink, start = Sink(stream), length.to_bytes(8, "little") + _OWN_START
    sink.write(start + (bytes(8) if stream.seekable() else checksum(None)) + rest)
    digits = checksum(sink)
    if stream.seekable():
        stream.seek(len(start))
        stream.write(digits)


def _notes(value: dict[str, Tensor], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """What `load` needs, beyond the format, to give back what was saved."""
    places = dict(zip(tensors, _layout.plan(list(tensors.values())), strict=True))
    sharing: dict[_layout.Block, list[str]] = {}
    for key, place in places.items():
        sharing.setdefault(place.block, []).append(key)
    blocks = [
        {"nbytes": block.nbytes, "views": {key: places[key][1:] for key in keys}}
        for block, keys in sharing.items()
        if (block.is_shared or not tensors[keys[0]].is_contiguous())
        and block.nbytes <= _WIDEST_BLOCK * sum(tensors[key].nbytes for key in keys)
    ]
    notes = {
        "ordered": isinstance(value, OrderedDict),
        "metadata": getattr(value, "_metadata", None),
        "devices": {key: str(each.device) for key, each in tensors.items() if each.is_cuda},
        "requires_grad": [key for key, each in value.items() if each.requires_grad],
        "parameters": [
            key
            for key, each in value.items()
            if type(each) is not Tensor and isinstance(each, cygrad.nn.Parameter)
        ],
        "blocks": blocks,
    }
    return {name: note for name, note in notes.items() if note}


def read(source: Source, placer: Placer) -> tuple[Any, int]:
    """What the file holds, and its length."""
    text = read_header(source)
    entries, start = json.loads(text), 8 + len(text)
    metadata = entries.pop("__metadata__", None) or {}
    is_own, is_version1 = text.startswith(_OWN_START), _version1.KEY in metadata
    checksum = zlib.crc32(text[len(_OWN_START) + 8 :]) if is_own else None
    vectors: dict[str, Any] = dict.fromkeys(entries)
    end = 0
    for key, entry in sorted(entries.items(), key=lambda pair: pair[1]["data_offsets"]):
        require(entry["dtype"] in _DTYPES, f"cygrad has no tensors of {entry['dtype']!s:.20}")
        dtype, shape, (first, last) = _DTYPES[entry["dtype"]], entry["shape"], entry["data_offsets"]
        data = source.part(start + first, last - first)
        require(
            len(shape) <= 64 and all(type(each) is int and 0 <= each < 1 << 63 for each in shape),
            f"the shape of {key!r:.60} is not valid",
        )
        itemsize = element_size(dtype)
        require(
            (first, data.size) == (end, math.prod(shape) * itemsize),
            f"it is corrupt: the place of {key!r:.60} does not fit its shape or its neighbours",
        )
        memory, checksum = data.memory(itemsize, checksum)
        vectors[key], end = elements(memory, dtype), last
    require(
        checksum is None or text.startswith(b"%08x" % checksum, len(_OWN_START)),
        "it is corrupt: it does not match its CRC checksum",
    )
    shapes = {key: entry["shape"] for key, entry in entries.items()}
    if is_version1:
        return _version1.decode(vectors, shapes, metadata, placer), start + end
    notes = json.loads(metadata[_NOTES]) if is_own else {}
    return _restored(vectors, shapes, notes, placer), start + end


def read_header(source: Source) -> bytes:
    require(source.size > 8, f"it is truncated: it has only {source.size} bytes")
    head = source.read(0, 9)
    if head[8:] != b"{":
        raise CheckpointError(
            "it is a Git LFS pointer, not the file itself"
            if head.startswith(b"version h")
            else "it is neither a safetensors file nor one of torch.save"
        )
    length, size = int.from_bytes(head[:8], "little"), source.size
    require(length <= size - 8, f"it is truncated: its header claims {length} of its {size} bytes")
    require(0 < length <= _LONGEST_HEADER, f"its header claims {length} bytes")
    return source.read(8, length)


def _restored(
    vectors: dict[str, Tensor], shapes: dict[str, Any], notes: Any, placer: Placer
) -> Any:
    result: Any = (OrderedDict if notes.get("ordered") else dict).fromkeys(vectors)
    devices = notes.get("devices", {})
    for block in notes.get("blocks", ()):
        members = {key: vectors.pop(key).view(shapes[key]) for key in block["views"]}
        memory = _shared_memory(members, block["nbytes"], block["views"])
        memory = placer.place(memory, devices.get(next(iter(members)), "cpu"))
        for key, (offset, strides) in block["views"].items():
            result[key] = view_of(memory, shapes[key], strides, offset, members[key].dtype)
    for key in list(vectors):
        vector = placer.place(vectors.pop(key), devices.get(key, "cpu"))
        result[key] = vector.view(shapes[key]).detach()
    for key in notes.get("parameters", ()):
        result[key] = cygrad.nn.Parameter(result[key], requires_grad=False)
    for key in notes.get("requires_grad", ()):
        result[key].requires_grad_()
    if "metadata" in notes and notes.get("ordered"):
        result._metadata = notes["metadata"]
    return result


def _shared_memory(members: dict[str, Tensor], nbytes: int, views: dict[str, Any]) -> Tensor:
    for key, each in members.items():
        if each.nbytes == nbytes and views[key] == [0, list(each.stride())]:
            return each.view(-1)
    most = _WIDEST_BLOCK * sum(each.nbytes for each in members.values())
    require(nbytes <= most, "it asks for far more memory than its size explains")
    memory = cygrad.zeros(nbytes, dtype=cygrad.uint8, device="cpu")
    for key, (offset, strides) in views.items():
        each = members[key]
        place = view_of(memory, each.shape, strides, offset, each.dtype)
        stored_array(place, writable=True)[...] = stored_array(each)
    return memory
