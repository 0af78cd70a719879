"""Tensors as named arrays. Those that share memory go on sharing it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.geometry import Geometry, span
from cygrad.serialization._memory import DTYPES, Placer, require, view_of

Record = dict[str, Any]


class Store:
    """The arrays of a file that is being written."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}

    def add(self, name: str, array: Any) -> Record:
        name = name.encode(errors="backslashreplace").decode() or "tensor"
        while name in self.arrays or name == "__metadata__":
            name += f"#{len(self.arrays)}"
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        if array.dtype != np.complex128:
            self.arrays[name] = array
            return {"entry": name}
        self.arrays[name] = array.reshape(-1).view(np.float64).reshape(*array.shape, 2)
        return {"entry": name, "pairs": True}


def fetch(arrays: dict[str, Any], record: Record) -> Any:
    """The array that `Store.add` gave this record for."""
    require(record["entry"] in arrays, "its structure names an array that it lacks")
    array = arrays[record["entry"]]
    if not record.get("pairs"):
        return array
    require(array.dtype == np.float64 and array.shape[-1:] == (2,), "a complex array is not pairs")
    return array.reshape(-1).view(np.complex128).reshape(array.shape[:-1])


def _extent(tensor: Tensor) -> tuple[int, int]:
    return span(Geometry(tensor.shape, tensor.stride(), tensor.data_ptr(), tensor.dtype))


def _overlapping(tensors: list[Tensor]) -> Iterator[list[int]]:
    """Runs of tensors whose memory overlaps. Addresses see through `.data` and `from_numpy`."""
    run: list[int] = []
    end = ("", 0)
    places = [(str(each.device), *_extent(each), number) for number, each in enumerate(tensors)]
    for device, start, stop, number in sorted(places):
        if run and (device, start) >= end:
            yield sorted(run)
            run = []
        run.append(number)
        end = max(end, (device, stop))
    if run:
        yield sorted(run)


def encode(named: list[tuple[str, Tensor]], store: Store) -> list[Record]:
    tensors = [tensor for _, tensor in named]
    records: list[Record] = [{"device": str(tensor.device)} for tensor in tensors]
    for run in sorted(_overlapping(tensors)):
        name, first = named[run[0]]
        members = [tensors[number] for number in run]
        if len({(each.data_ptr(), each.shape, each.stride(), each.dtype) for each in members}) == 1:
            places = [{**store.add(name, first.numpy(force=True)), **_order(first)}] * len(run)
        else:
            places = _store_block(name, members, store)
        for number, place in zip(run, places, strict=True):
            records[number].update(place)
    for record, tensor in zip(records, tensors, strict=True):
        if tensor.requires_grad:
            record["requires_grad"] = True
        if type(tensor) is not Tensor and isinstance(tensor, cygrad.nn.Parameter):
            record["parameter"] = True
    return records


def _order(tensor: Tensor) -> Record:
    """The dims from slowest to fastest in memory, unless that is the usual order."""
    order = sorted(range(tensor.ndim), key=lambda dim: -tensor.stride()[dim])
    permuted = not tensor.is_contiguous() and tensor.detach().permute(order).is_contiguous()
    return {"order": order} if permuted else {}


def _store_block(name: str, members: list[Tensor], store: Store) -> list[Record]:
    """One flat array that holds all of them, with zeros in the gaps."""
    extents = [_extent(each) for each in members]
    start = min(first for first, _ in extents)
    # Offsets count elements, so the block must start a whole number of them before each member.
    widest = max(members, key=lambda each: each.element_size())
    start -= (start - widest.data_ptr()) % widest.element_size()
    block = np.zeros(max(stop for _, stop in extents) - start, np.uint8)
    views = []
    for each in members:
        values, size = each.numpy(force=True), each.element_size()
        offset, rest = divmod(each.data_ptr() - start, size)
        if rest:
            raise ValueError(
                f"cannot save {name}: it overlaps another tensor by part of an element"
            )
        strides = [stride * size for stride in each.stride()]
        np.ndarray(values.shape, values.dtype, block, offset * size, strides)[...] = values
        view = {"shape": list(each.shape), "strides": list(each.stride()), "offset": offset}
        views.append({**view, "dtype": values.dtype.name})
    if len({view["dtype"] for view in views}) == 1:
        block = block.view(values.dtype)
    entry = store.add(name, block)
    return [{**entry, "view": view} for view in views]


def decode(records: list[Record], arrays: dict[str, Any], placer: Placer) -> list[Tensor]:
    placed: dict[str, Tensor] = {}
    tensors = []
    for record in records:
        if record["entry"] not in placed:
            array = fetch(arrays, record)
            if "order" in record and "view" not in record:
                array = (
                    array.transpose(record["order"]).copy().transpose(np.argsort(record["order"]))
                )
            placed[record["entry"]] = placer.place(array, record["device"])
        tensor = placed[record["entry"]].detach()
        if view := record.get("view"):
            dtype = DTYPES[view["dtype"]]
            tensor = view_of(tensor, view["shape"], view["strides"], view["offset"], dtype)
        if record.get("parameter"):
            tensor = cygrad.nn.Parameter(tensor, requires_grad=False)
        tensors.append(tensor.requires_grad_(record.get("requires_grad", False)))
    return tensors
