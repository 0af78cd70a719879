"""Making the ranks' models equal: refusing those that differ in form, and copying the values."""

import itertools
import pickle
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributed._groups import ProcessGroup
from cygrad.distributed._pickles import all_gather_bytes, broadcast_bytes
from cygrad.distributed._staging import overwrite, pack, room, slots
from cygrad.distributed._work import Work
from cygrad.nn.modules.module import Module

_BATCH_BYTES = 32 << 20  # Bounds the extra memory that a broadcast takes.


def shared(module: Module, members: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The members, less those that the module lists as each rank's own."""
    own = set(vars(module).get("_ddp_params_and_buffers_to_ignore", ()))
    return [(name, member) for name, member in members if name not in own]


def _outline(module: Module) -> dict[str, str]:
    outline, first_names = {}, dict[int, str]()
    for kind, members in (("parameter", module.named_parameters), ("buffer", module.named_buffers)):
        for name, tensor in shared(module, members(remove_duplicate=False)):
            facts = [f"of shape {list(tensor.shape)}", str(tensor.dtype)]
            if kind == "parameter":
                facts.append("trained" if tensor.requires_grad else "frozen")
            if first_names.setdefault(id(tensor), name) != name:
                facts.append(f"tied to {first_names[id(tensor)]!r}")
            if (mask := getattr(tensor, "_frozen", None)) is not None:
                facts.append(f"under freeze mask {zlib.crc32(mask.cpu().numpy().tobytes()):08x}")
            outline[f"{kind} {name!r}"] = ", ".join(facts)
    return outline


def _difference(first: dict[str, str], own: dict[str, str], ranks: tuple[int, int]) -> str:
    for name in {**first, **own}:
        if first.get(name) != own.get(name):
            there, here = first.get(name, "missing"), own.get(name, "missing")
            return f"{name} is {there} on rank {ranks[0]}, but {here} on rank {ranks[1]}"
    for there, here in zip(first, own, strict=True):
        if there != here:
            return f"rank {ranks[0]} registered {there} where rank {ranks[1]} registered {here}"
    return ""


def refuse_differences(module: Module, group: ProcessGroup) -> None:
    """Raise on every rank if any rank's model has another form than the first rank's."""
    what, own = "the start of DistributedDataParallel", _outline(module)
    first = pickle.loads(broadcast_bytes(group._channel, what, pickle.dumps(own), 0))
    found = _difference(first, own, (group._ranks[0], group._ranks[group.rank()]))
    for complaint in filter(None, all_gather_bytes(group._channel, what, found.encode())):
        raise RuntimeError(f"the model differs between ranks: {complaint.decode()}")


def _batches(tensors: Iterable[Tensor]) -> Iterator[list[Tensor]]:
    kinds: dict[Any, list[Tensor]] = {}
    for each in tensors:
        kinds.setdefault((each.dtype, each.device), []).append(each)
    for alike in kinds.values():
        ends = itertools.accumulate(each.nbytes for each in alike)
        pairs = zip(ends, alike, strict=True)
        for _, batch in itertools.groupby(pairs, lambda pair: pair[0] // _BATCH_BYTES):
            yield [each for _, each in batch]


def _bits(tensor: Tensor) -> Tensor:
    return tensor.detach().contiguous().view(-1).view(cygrad.uint8)


def copy_from_first(tensors: Iterable[Tensor], group: ProcessGroup, what: str) -> None:
    """Give every rank the first rank's values."""
    for batch in _batches(tensors):
        route, is_first = group._route(batch[0]), group.rank() == 0
        flat = (pack if is_first else room)(batch, batch[0].dtype, route.device)
        label = f"the broadcast of {what} ({flat.numel()} {flat.dtype})"
        Work(route.broadcast(label, flat, 0)).wait()
        for slot, own in () if is_first else zip(slots(flat, batch), batch, strict=True):
            # A constant is not written, since the graph of an earlier forward may have saved it.
            if not _bits(slot).to(own.device).equal(_bits(own)):
                overwrite(own, slot)


def copy_extra_state(module: Module, group: ProcessGroup) -> None:
    owners = [m for m in module.modules() if type(m).get_extra_state is not Module.get_extra_state]
    own = [each.get_extra_state() for each in owners] if group.rank() == 0 else None
    what = f"the broadcast of the extra state of {len(owners)} modules"
    states = pickle.loads(broadcast_bytes(group._channel, what, pickle.dumps(own), 0))
    for owner, state in zip(owners, states, strict=True):
        if group.rank() != 0 and type(owner).set_extra_state is not Module.set_extra_state:
            owner.set_extra_state(state)
