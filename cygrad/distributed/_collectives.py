"""Operations on tensors that every rank of a group calls. No gradient crosses ranks."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributed._channel import Collective
from cygrad.distributed._groups import Group, ProcessGroup, resolve
from cygrad.distributed._reductions import ReduceOp, finished, operation_name, working_dtype
from cygrad.distributed._staging import check_tensor, delivery, describe, lend, pack, room
from cygrad.distributed._work import Transfer, Work, seconds_in

__all__ = [
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_single",
    "all_reduce",
    "barrier",
    "broadcast",
    "gather",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_single",
    "reduce_scatter_tensor",
    "scatter",
]


def entered(name: str, group: Group, **tensors: Any) -> ProcessGroup | None:
    """The group of a call; or None, with a warning, for a rank outside it."""
    for argument, value in tensors.items():
        check_tensor(argument, value)
    found = resolve(group)
    if found is None:
        warnings.warn(f"{name} does nothing on a rank outside the group", stacklevel=3)
    return found


def _conclude(
    transfer: Transfer | None,
    result: Callable[[], Tensor],
    outputs: list[Tensor],
    async_op: bool,
    adds: bool = False,
) -> Work | None:
    with cygrad.set_grad_enabled(cygrad.is_grad_enabled() and transfer is not None):
        deliver = delivery(result, outputs, adds)  # A rank that is alone changes no gradient.
    work = Work(transfer, deliver if outputs else None, outputs)
    if async_op:
        return work
    work.wait()
    return None


def _one_for_each_rank(name: str, tensors: Any, like: Tensor, group: ProcessGroup) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name} must be a list of tensors, not {type(tensors).__name__}")
    if len(tensors) != group.size():
        raise RuntimeError(f"{name} has {len(tensors)} tensors for {group.size()} ranks")
    for each in tensors:
        check_tensor(f"each element of {name}", each)
        _check_dtypes(name, each, like)
    return list(tensors)


def _check_dtypes(name: str, whole: Tensor, part: Tensor) -> None:
    if whole.dtype is not part.dtype:
        raise ValueError(f"{name} has {whole.dtype}, but the other tensor has {part.dtype}")


def _check_size(name: str, got: int, expected: int) -> None:
    if got != expected:
        raise RuntimeError(f"{name} has {got} elements where {expected} are needed")


def _describe_parts(part: Tensor, sizes: Sequence[int]) -> str:
    if len(set(sizes)) == 1:
        return describe(part)
    return f"uneven {part.dtype} ({sum(sizes)} in all, {zlib.crc32(repr(sizes).encode()):08x})"


def _root_list(
    name: str, tensors: Any, like: Tensor, group: ProcessGroup, root: int
) -> list[Tensor]:
    if group.rank() != root:
        if tensors:
            raise ValueError(f"{name} must be given on rank {group._ranks[root]} alone")
        return []
    if tensors is None:
        raise ValueError(f"{name} must be given on rank {group._ranks[root]}")
    found = _one_for_each_rank(name, tensors, like, group)
    for each in found:
        _check_size(f"a tensor of {name}", each.numel(), like.numel())
    return found


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: list[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has called this, after the work queued on the GPUs in `device_ids`."""
    if (found := entered("barrier", group)) is None:
        return None
    channel = found._channel
    seconds = seconds_in(timeout, channel.seconds if channel else 0)
    for index in device_ids or ():
        from cygrad import cuda  # noqa: PLC0415

        cuda.synchronize(index)
    if channel is not None and not async_op:
        channel.drain(seconds)
    transfer = Collective(channel, "barrier") if channel else None
    if transfer is not None:
        transfer.seconds = seconds
    return _conclude(transfer, Tensor, [], async_op)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Overwrite `tensor` with that of rank `src`."""
    if (found := entered("broadcast", group, tensor=tensor)) is None:
        return None
    root, route = found._position("src", src, group_src), found._route(tensor)
    is_root = found.rank() == root
    flat = (pack if is_root else room)([tensor], tensor.dtype, route.device)
    what = f"broadcast of {describe(tensor)} from rank {found._ranks[root]}"
    transfer = route.broadcast(what, flat, root)
    return _conclude(transfer, lambda: flat, [] if is_root else [tensor], async_op)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Overwrite `tensor` with the combination of all the ranks' tensors."""
    if (found := entered("all_reduce", group, tensor=tensor)) is None:
        return None
    name = operation_name(op, tensor.dtype)
    route, size = found._route(tensor, name), found.size()
    dtype = working_dtype(tensor.dtype)
    flat = pack([tensor], dtype, route.device) if async_op else lend(tensor, dtype, route.device)
    transfer = route.all_reduce(f"all_reduce({op.name}) of {describe(tensor)}", flat, name)
    return _conclude(transfer, lambda: finished(flat, op, size), [tensor], async_op, name == "SUM")


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """As `all_reduce`, but only the tensor of rank `dst` is written."""
    if (found := entered("reduce", group, tensor=tensor)) is None:
        return None
    root, name = found._position("dst", dst, group_dst), operation_name(op, tensor.dtype)
    route, size = found._route(tensor, name), found.size()
    flat = pack([tensor], working_dtype(tensor.dtype), route.device)
    what = f"reduce({op.name}) of {describe(tensor)} to rank {found._ranks[root]}"
    transfer = route.reduce(what, flat, name, root)
    outputs = [tensor] if found.rank() == root else []
    return _conclude(transfer, lambda: finished(flat, op, size), outputs, async_op, name == "SUM")


def _all_gather(
    outputs: list[Tensor], tensor: Tensor, sizes: list[int], group: ProcessGroup, async_op: bool
) -> Work | None:
    route = group._route(tensor) if len(set(sizes)) == 1 else group._host_route()
    part = pack([tensor], tensor.dtype, route.device)
    whole = room(outputs, tensor.dtype, route.device)
    what = f"all_gather of {_describe_parts(tensor, sizes)}"
    return _conclude(route.all_gather(what, whole, part, sizes), lambda: whole, outputs, async_op)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Write each rank's `tensor` to its place in `tensor_list`. Their sizes may differ."""
    if (found := entered("all_gather", group, tensor=tensor)) is None:
        return None
    outputs = _one_for_each_rank("tensor_list", tensor_list, tensor, found)
    sizes = [each.numel() for each in outputs]
    _check_size("this rank's place in tensor_list", sizes[found.rank()], tensor.numel())
    return _all_gather(outputs, tensor, sizes, found, async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Write the ranks' tensors, joined or stacked along dim 0, to `output_tensor`."""
    found = entered("all_gather", group, output_tensor=output_tensor, input_tensor=input_tensor)
    if found is None:
        return None
    sizes = [input_tensor.numel()] * found.size()
    _check_dtypes("output_tensor", output_tensor, input_tensor)
    _check_size("output_tensor", output_tensor.numel(), sum(sizes))
    return _all_gather([output_tensor], input_tensor, sizes, found, async_op)


def _reduce_scatter(
    output: Tensor,
    inputs: list[Tensor],
    sizes: list[int],
    op: ReduceOp,
    group: ProcessGroup,
    async_op: bool,
) -> Work | None:
    name, dtype = operation_name(op, output.dtype), working_dtype(output.dtype)
    route = group._route(output, name) if len(set(sizes)) == 1 else group._host_route()
    whole, part = pack(inputs, dtype, route.device), room([output], dtype, route.device)
    what = f"reduce_scatter({op.name}) of {_describe_parts(output, sizes)}"
    transfer = route.reduce_scatter(what, part, whole, sizes, name)
    return _conclude(transfer, lambda: finished(part, op, len(sizes)), [output], async_op)


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Write the combination of every rank's `input_list[i]` to the `output` of rank i."""
    if (found := entered("reduce_scatter", group, output=output)) is None:
        return None
    inputs = _one_for_each_rank("input_list", input_list, output, found)
    sizes = [each.numel() for each in inputs]
    _check_size("output", output.numel(), sizes[found.rank()])
    return _reduce_scatter(output, inputs, sizes, op, found, async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """As `reduce_scatter`, with the inputs joined or stacked along dim 0."""
    if (found := entered("reduce_scatter", group, output=output, input=input)) is None:
        return None
    sizes = [output.numel()] * found.size()
    _check_dtypes("input", input, output)
    _check_size("input", input.numel(), sum(sizes))
    return _reduce_scatter(output, [input], sizes, op, found, async_op)


all_gather_single = all_gather_into_tensor
reduce_scatter_single = reduce_scatter_tensor


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Write each rank's `tensor` to its place in the `gather_list` of rank `dst`, by default 0."""
    if (found := entered("gather", group, tensor=tensor)) is None:
        return None
    root = found._position("dst", 0 if dst is group_dst is None else dst, group_dst)
    outputs, route = (
        _root_list("gather_list", gather_list, tensor, found, root),
        found._host_route(),
    )
    part = pack([tensor], tensor.dtype, route.device)
    whole = room(outputs, tensor.dtype, route.device)
    what = f"gather of {describe(tensor)} to rank {found._ranks[root]}"
    return _conclude(route.gather(what, whole, part, root), lambda: whole, outputs, async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Write `scatter_list[i]` of rank `src`, by default 0, to the `tensor` of rank i."""
    if (found := entered("scatter", group, tensor=tensor)) is None:
        return None
    root = found._position("src", 0 if src is group_src is None else src, group_src)
    inputs = _root_list("scatter_list", scatter_list, tensor, found, root)
    route = found._host_route()
    whole = (pack if inputs else room)(inputs, tensor.dtype, route.device)
    part = room([tensor], tensor.dtype, route.device)
    what = f"scatter of {describe(tensor)} from rank {found._ranks[root]}"
    return _conclude(route.scatter(what, part, whole, root), lambda: part, [tensor], async_op)
