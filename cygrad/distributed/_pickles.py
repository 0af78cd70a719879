"""Collectives on strings of bytes whose lengths the other ranks do not know."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad.distributed._channel import Channel, Collective, Start
from cygrad.distributed._work import Work


def _run(channel: Channel, what: str, start: Start) -> None:
    Work(Collective(channel, what, start)).wait()


def _lengths(channel: Channel, what: str, own: int) -> list[int]:
    lengths = np.empty(len(channel.ranks), np.int64)
    mine = np.array([own], np.int64)
    _run(channel, what, lambda comm: comm.Iallgather(mine, lengths))
    return list(lengths.tolist())


def _layout(channel: Channel, whole: Any, lengths: list[int]) -> list[Any]:
    offsets = list(itertools.accumulate(lengths[:-1], initial=0))
    return [whole, (lengths, offsets), channel.job.mpi.BYTE]


def _parts(whole: bytearray, lengths: list[int]) -> list[bytes]:
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [bytes(whole[begin:end]) for begin, end in bounds]


def all_gather_bytes(channel: Channel | None, what: str, own: bytes) -> list[bytes]:
    if channel is None:
        return [own]
    lengths = _lengths(channel, what, len(own))
    whole = bytearray(sum(lengths))
    _run(channel, what, lambda comm: comm.Iallgatherv(own, _layout(channel, whole, lengths)))
    return _parts(whole, lengths)


def gather_bytes(channel: Channel | None, what: str, own: bytes, root: int) -> list[bytes]:
    """The list is empty except on the root."""
    if channel is None:
        return [own]
    lengths, is_root = _lengths(channel, what, len(own)), channel.data.rank == root
    whole = bytearray(sum(lengths) if is_root else 0)
    target = _layout(channel, whole, lengths) if is_root else None
    _run(channel, what, lambda comm: comm.Igatherv(own, target, root))
    return _parts(whole, lengths) if is_root else []


def broadcast_bytes(channel: Channel | None, what: str, own: bytes, root: int) -> bytes:
    if channel is None:
        return own
    length = _lengths(channel, what, len(own))[root]
    whole = bytearray(own if channel.data.rank == root else length)
    _run(channel, what, lambda comm: comm.Ibcast(whole, root))
    return bytes(whole)


def scatter_bytes(channel: Channel | None, what: str, parts: Sequence[bytes], root: int) -> bytes:
    """Only the root's `parts` are read."""
    if channel is None:
        return parts[0]
    lengths, length = np.array(list(map(len, parts)), np.int64), np.empty(1, np.int64)
    _run(channel, what, lambda comm: comm.Iscatter(lengths, length, root))
    own, is_root = bytearray(int(length[0])), channel.data.rank == root
    source = _layout(channel, b"".join(parts), lengths.tolist()) if is_root else None
    _run(channel, what, lambda comm: comm.Iscatterv(source, own, root))
    return bytes(own)
