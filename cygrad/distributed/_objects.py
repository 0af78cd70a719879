"""Python objects between ranks. They travel as pickles, so the ranks must trust each other."""

import pickle
from typing import Any

import numpy as np

import cygrad
from cygrad.distributed import _pickles
from cygrad.distributed._collectives import entered
from cygrad.distributed._groups import Group
from cygrad.distributed._messages import recv, send

__all__ = [
    "all_gather_object",
    "broadcast_object_list",
    "gather_object",
    "recv_object_list",
    "scatter_object_list",
    "send_object_list",
]


def _check_length(name: str, objects: Any, expected: int) -> None:
    if not isinstance(objects, list) or len(objects) != expected:
        got = f"one of {len(objects)}" if isinstance(objects, list) else type(objects).__name__
        raise ValueError(f"{name} must be a list of {expected} elements, not {got}")


def _fill(name: str, objects: list[Any], pickled: bytes) -> None:
    arrived = pickle.loads(pickled)
    _check_length(name, objects, len(arrived))
    objects[:] = arrived


def _check_device(device: Any) -> None:
    if device is not None and cygrad.device(device).type != "cpu":
        raise NotImplementedError("objects travel through the host: leave `device` out")


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Put each rank's `obj` at its place in `object_list`."""
    if (found := entered("all_gather_object", group)) is not None:
        _check_length("object_list", object_list, found.size())
        parts = _pickles.all_gather_bytes(found._channel, "all_gather_object", pickle.dumps(obj))
        object_list[:] = map(pickle.loads, parts)


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Put each rank's `obj` at its place in the list of rank `dst`, by default 0."""
    if (found := entered("gather_object", group)) is None:
        return
    root = found._position("dst", 0 if dst is group_dst is None else dst, group_dst)
    if found.rank() == root:
        _check_length("object_gather_list", object_gather_list, found.size())
    elif object_gather_list:
        raise ValueError(f"object_gather_list must be given on rank {found._ranks[root]} alone")
    what = f"gather_object to rank {found._ranks[root]}"
    parts = _pickles.gather_bytes(found._channel, what, pickle.dumps(obj), root)
    if object_gather_list:
        object_gather_list[:] = map(pickle.loads, parts)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: cygrad.device | None = None,
    group_src: int | None = None,
) -> None:
    """Replace the elements of `object_list` with those of rank `src`, by default 0."""
    _check_device(device)
    if (found := entered("broadcast_object_list", group)) is None:
        return
    root = found._position("src", 0 if src is group_src is None else src, group_src)
    own = pickle.dumps(list(object_list)) if found.rank() == root else b""
    what = f"broadcast_object_list from rank {found._ranks[root]}"
    pickled = _pickles.broadcast_bytes(found._channel, what, own, root)
    if found.rank() != root:
        _fill("object_list", object_list, pickled)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put element i of the input list of rank `src` first in the output list of rank i."""
    if (found := entered("scatter_object_list", group)) is None:
        return
    root = found._position("src", 0 if src is group_src is None else src, group_src)
    if not isinstance(scatter_object_output_list, list) or not scatter_object_output_list:
        raise ValueError("scatter_object_output_list must be a list of at least one element")
    parts = []
    if found.rank() == root:
        _check_length("scatter_object_input_list", scatter_object_input_list, found.size())
        parts = [pickle.dumps(each) for each in scatter_object_input_list or ()]
    what = f"scatter_object_list from rank {found._ranks[root]}"
    own = _pickles.scatter_bytes(found._channel, what, parts, root)
    scatter_object_output_list[0] = pickle.loads(own)


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group = None,
    device: cygrad.device | None = None,
    group_dst: int | None = None,
) -> None:
    """Send the elements of `object_list` to rank `dst`."""
    _check_device(device)
    pickled = cygrad.from_numpy(np.frombuffer(pickle.dumps(list(object_list)), np.uint8))
    send(cygrad.tensor([pickled.numel()], device="cpu"), dst, group, group_dst=group_dst)
    send(pickled, dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: cygrad.device | None = None,
    group_src: int | None = None,
) -> int:
    """Replace the elements of `object_list` with those that arrive, and return the sender."""
    _check_device(device)
    length = cygrad.zeros(1, dtype=cygrad.int64, device="cpu")
    sender = recv(length, src, group, group_src=group_src)
    if sender >= 0:
        pickled = cygrad.empty(int(length), dtype=cygrad.uint8, device="cpu")
        recv(pickled, sender, group)
        _fill("object_list", object_list, pickled.numpy().tobytes())
    return sender
