"""Nested containers as JSON, which refers to arrays by name."""

import json
import math
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad.serialization import _tensors
from cygrad.serialization._memory import DTYPES, Placer, require

VERSION = 1
_KEY = "cygrad"
_DEEPEST = 100
_LONGEST_TEXT = 50_000_000  # Escaped once more, it must still fit in a header.

_SEQUENCES: dict[str, Any] = {
    "tuple": tuple, "set": set, "frozenset": frozenset, "size": cygrad.Size,
}  # fmt: skip
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered_dict": OrderedDict, "counter": Counter}
_TAGS = {kind: tag for tag, kind in (_SEQUENCES | _MAPPINGS).items()}
_ATOMS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "complex": lambda parts: complex(*map(float, parts)),
    "range": lambda bounds: range(*bounds),
    "dtype": lambda name: DTYPES[name],
    "device": cygrad.device,
}


def encode(value: object) -> tuple[dict[str, Any], dict[str, str]]:
    """The arrays and the metadata of a file."""
    encoder = _Encoder()
    root = encoder.encode(value, ())
    tensors = _tensors.encode(encoder.tensors, encoder.store)
    text = json.dumps({"version": VERSION, "root": root, "tensors": tensors}, separators=(",", ":"))
    if len(text) > _LONGEST_TEXT:
        raise ValueError(
            f"cannot save {len(text)} bytes of plain values; put long lists in tensors"
        )
    return encoder.store.arrays, {_KEY: text}


class _Encoder:
    def __init__(self) -> None:
        self.store = _tensors.Store()
        self.tensors: list[tuple[str, Tensor]] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, path: tuple[Any, ...]) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        name = ".".join(map(str, path))
        if len(path) > _DEEPEST:
            raise ValueError(f"cannot save {name[:60]}: it contains itself, or is nested too deep")
        if isinstance(value, Tensor):
            if self._numbers.setdefault(id(value), len(self.tensors)) == len(self.tensors):
                self.tensors.append((name, value))
            return {"tensor": self._numbers[id(value)]}
        if kind is list:
            return [self.encode(each, (*path, n)) for n, each in enumerate(value)]
        if kind in _MAPPINGS.values():
            return self._mapping(value, path)
        if kind in _TAGS:
            return {_TAGS[kind]: self.encode(list(value), path)}
        if kind in (bytes, bytearray):
            return {kind.__name__: self.store.add(name, np.frombuffer(value, np.uint8))}
        if (kind is np.ndarray or isinstance(value, np.generic)) and _is_plain(value.dtype):
            return {"array" if kind is np.ndarray else "scalar": self.store.add(name, value)}
        if kind is cygrad.torch_version.TorchVersion:
            return str(value)
        if kind is complex:
            return {"complex": [repr(value.real), repr(value.imag)]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind in (cygrad.dtype, cygrad.device):
            return {kind.__name__: value._name if kind is cygrad.dtype else str(value)}
        hint = "save its state_dict()" if hasattr(value, "state_dict") else "convert it first"
        raise TypeError(
            f"cannot save the {kind.__name__} at {name or 'the top'}: a checkpoint holds only "
            f"tensors, plain values and built-in containers; {hint}"
        )

    def _mapping(self, value: Any, path: tuple[Any, ...]) -> Any:
        items = [[self.encode(each, (*path, key)) for each in (key, value[key])] for key in value]
        node = {_TAGS[type(value)]: items}
        if type(value) is OrderedDict and hasattr(value, "_metadata"):  # Modules' versions.
            node["metadata"] = self.encode(value._metadata, (*path, "_metadata"))
        return node


def _is_plain(dtype: Any) -> bool:
    return dtype.name in DTYPES or dtype.kind == "u"


def decode(arrays: dict[str, Any], metadata: dict[str, str], placer: Placer) -> Any:
    if _KEY not in metadata:
        return {name: placer.place(array, "cpu") for name, array in arrays.items()}
    document = json.loads(metadata[_KEY])
    require(
        document["version"] == VERSION,
        f"it has format version {document['version']!r:.20}, but this cygrad reads {VERSION}",
    )
    tensors = _tensors.decode(document["tensors"], arrays, placer)
    unused = dict(arrays)

    def build(node: Any) -> Any:
        if type(node) is list:
            return [build(each) for each in node]
        if type(node) is not dict:
            return node
        tag = next(key for key in node if key != "metadata")
        content = node[tag]
        if tag == "tensor":
            return tensors[content]
        if tag in _SEQUENCES:
            require(type(content) is list, f"a {tag} is not a list")
            return _SEQUENCES[tag](build(content))
        if tag in _MAPPINGS:
            mapping = _MAPPINGS[tag]({build(key): build(value) for key, value in content})
            if "metadata" in node:
                mapping._metadata = build(node["metadata"])
            return mapping
        if tag in _ATOMS:
            return _ATOMS[tag](content)
        require(tag in ("array", "scalar", "bytes", "bytearray"), f"unknown value {tag!r:.40}")
        array = _tensors.fetch(unused, content)
        del unused[content["entry"]]  # Or a small file could ask for many copies.
        if tag in ("bytes", "bytearray"):
            return array.tobytes() if tag == "bytes" else bytearray(array.tobytes())
        return array if tag == "array" else array[()]

    return build(document["root"])
