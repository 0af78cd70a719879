"""Tensors from one rank to another. Those on a GPU pass through the host."""

import operator
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributed._channel import Channel, Receive, Send
from cygrad.distributed._collectives import entered
from cygrad.distributed._groups import Group, ProcessGroup
from cygrad.distributed._staging import delivery, pack, room
from cygrad.distributed._work import Work

__all__ = ["irecv", "isend", "recv", "send"]

_HOST = cygrad.device("cpu")


def _channel_to(group: ProcessGroup, peer: int | None, tag: int) -> Channel:
    if group._channel is None or peer == group.rank():
        raise ValueError("a rank cannot send to itself, or receive from itself")
    mpi = group._channel.job.mpi
    if not 0 <= operator.index(tag) <= (highest := mpi.COMM_WORLD.Get_attr(mpi.TAG_UB)):
        raise RuntimeError(f"tag must be from 0 to {highest}, but is {tag}")
    return group._channel


def _bytes_of(flat: Tensor) -> Any:
    return flat.view(cygrad.uint8).numpy()


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start to send a copy of `tensor` to rank `dst`."""
    if (found := entered("send", group, tensor=tensor)) is None:
        return None
    peer = found._position("dst", dst, group_dst)
    channel = _channel_to(found, peer, tag)
    return Work(Send(channel, _bytes_of(pack([tensor], tensor.dtype, _HOST)), peer, tag))


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start to receive into `tensor` from rank `src`, or by default from any rank."""
    if (found := entered("recv", group, tensor=tensor)) is None:
        return None
    peer = None if src is group_src is None else found._position("src", src, group_src)
    channel, flat = _channel_to(found, peer, tag), room([tensor], tensor.dtype, _HOST)
    transfer = Receive(channel, _bytes_of(flat), peer, tag)
    return Work(transfer, delivery(lambda: flat, [tensor]), [tensor])


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """`isend`, and wait."""
    if (work := isend(tensor, dst, group, tag, group_dst)) is not None:
        work.wait()


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """`irecv`, and wait. Return the sender's rank, or -1 outside the group."""
    work = irecv(tensor, src, group, tag, group_src)
    return -1 if work is None else work.source_rank()
