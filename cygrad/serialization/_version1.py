"""Reads version 1 of cygrad's own format: nested containers as JSON, in a safetensors file."""

import json
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad.serialization._budget import Budget
from cygrad.serialization._errors import require
from cygrad.serialization._memory import DTYPES, Placer, view_of

KEY = "cygrad"

_SEQUENCES: dict[str, Any] = {
    "tuple": tuple, "set": set, "frozenset": frozenset, "size": cygrad.Size,
}  # fmt: skip
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered_dict": OrderedDict, "counter": Counter}
_ATOMS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "complex": lambda parts: complex(*map(float, parts)),
    "range": lambda bounds: range(*bounds),
    "dtype": lambda name: DTYPES[name],
    "device": cygrad.device,
}


def decode(
    vectors: dict[str, Any], shapes: dict[str, Any], metadata: dict[str, str], placer: Placer
) -> Any:
    document, budget = json.loads(metadata[KEY]), Budget(len(metadata[KEY]))
    require(
        document["version"] == 1,
        f"it has format version {document['version']!r:.20}, but this cygrad reads 1",
    )

    def take(record: Any) -> tuple[Any, Any]:
        """An array's elements and shape. Each is taken once, or a file could ask for copies."""
        require(record["entry"] in vectors, "its structure names an array that it lacks")
        vector, shape = vectors.pop(record["entry"]), shapes[record["entry"]]
        if not record.get("pairs"):
            return vector, shape
        require(
            vector.dtype is cygrad.float64 and shape[-1:] == [2], "a complex array is not pairs"
        )
        return view_of(vector, [len(vector) // 2], [1], 0, cygrad.complex128), shape[:-1]

    tensors = _tensors(document["tensors"], take, placer)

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
            items = build(content)
            return _SEQUENCES[tag](budget.keys(items) if tag.endswith("set") else items)
        if tag in _MAPPINGS:
            keys = budget.keys([build(key) for key, _ in content])
            values = [build(value) for _, value in content]
            mapping = _MAPPINGS[tag](dict(zip(keys, values, strict=True)))
            if "metadata" in node:
                mapping._metadata = build(node["metadata"])
            return mapping
        if tag in _ATOMS:
            return _ATOMS[tag](content)
        require(tag in ("array", "scalar", "bytes", "bytearray"), f"unknown value {tag!r:.40}")
        vector, shape = take(content)
        array = np.asarray(vector).reshape(shape)
        if tag in ("bytes", "bytearray"):
            return array.tobytes() if tag == "bytes" else bytearray(array.tobytes())
        return array if tag == "array" else array[()]

    return build(document["root"])


def _tensors(records: list[Any], take: Callable[[Any], Any], placer: Placer) -> list[Tensor]:
    placed: dict[str, Tensor] = {}
    tensors = []
    for record in records:
        if record["entry"] not in placed:
            vector, shape = take(record)
            order = record.get("order", range(len(shape)))
            require("order" not in record or "view" not in record, "a block has an order")
            stored = vector.view(shape).permute(tuple(order)).contiguous()
            moved = placer.place(stored.view(-1), record["device"]).view(stored.shape)
            placed[record["entry"]] = moved.permute(np.argsort(order).tolist())
        tensor = placed[record["entry"]].detach()
        if view := record.get("view"):
            dtype = DTYPES[view["dtype"]]
            tensor = view_of(tensor, view["shape"], view["strides"], view["offset"], dtype)
        if record.get("parameter"):
            tensor = cygrad.nn.Parameter(tensor, requires_grad=False)
        tensors.append(tensor.requires_grad_(record.get("requires_grad", False)))
    return tensors
