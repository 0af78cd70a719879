"""Collectives on strings of bytes whose lengths the other ranks do not know."""

import itertools
from collections.abc import Sequence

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


def _parts(whole: bytearray, lengths: list[int]) -> list[bytes]:
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [bytes(whole[begin:end]) for begin, end in bounds]


def all_gather_bytes(channel: Channel | None, what: str, own: bytes) -> list[bytes]:
    if channel is None:
        return [own]
    lengths = _lengths(channel, what, len(own))
    whole = bytearray(sum(lengths))
    _run(channel, what, lambda comm: channel.calls.all_gather(comm, whole, own, lengths))
    return _parts(whole, lengths)


def gather_bytes(channel: Channel | None, what: str, own: bytes, root: int) -> list[bytes]:
    """The list is empty except on the root."""
    if channel is None:
        return [own]
    lengths, is_root = _lengths(channel, what, len(own)), channel.data.rank == root
    whole = bytearray(sum(lengths) if is_root else 0)
    _run(channel, what, lambda comm: channel.calls.gather(comm, whole, own, lengths, root))
    return _parts(whole, lengths) if is_root else []


def broadcast_bytes(channel: Channel | None, what: str, own: bytes, root: int) -> bytes:
    if channel is None:
        return own
    length = _lengths(channel, what, len(own))[root]
    whole = bytearray(own if channel.data.rank == root else length)
    _run(channel, what, lambda comm: channel.calls.broadcast(comm, whole, root))
    return bytes(whole)


def scatter_bytes(channel: Channel | None, what: str, parts: Sequence[bytes], root: int) -> bytes:
    """Only the root's `parts` are read."""
    if channel is None:
        return parts[0]
    lengths, is_root = np.zeros(len(channel.ranks), np.int64), channel.data.rank == root
    if is_root:
        lengths[:] = list(map(len, parts))
    _run(channel, what, lambda comm: comm.Ibcast(lengths, root))
    own, whole = bytearray(int(lengths[channel.data.rank])), b"".join(parts if is_root else ())
    _run(
        channel, what, lambda comm: channel.calls.scatter(comm, own, whole, lengths.tolist(), root)
    )
    return bytes(own)
