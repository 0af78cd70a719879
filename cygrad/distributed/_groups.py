"""Process groups: making them, and asking who is in them."""

import importlib.util
import operator
import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import cygrad
from cygrad.distributed import _job, _launch, _nccl
from cygrad.distributed._channel import Channel
from cygrad.distributed._routes import NCCL_OPERATIONS, AloneRoute, MpiRoute, NcclRoute
from cygrad.distributed._work import seconds_in

__all__ = [
    "Backend",
    "GroupMember",
    "ProcessGroup",
    "destroy_process_group",
    "get_backend",
    "get_global_rank",
    "get_group_rank",
    "get_process_group_ranks",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "is_available",
    "is_gloo_available",
    "is_initialized",
    "is_mpi_available",
    "is_nccl_available",
    "new_group",
]

_DEFAULT_SECONDS = 1800.0
_OUTSIDER = -100


class Backend:
    """The names that `backend` takes. All run on MPI; "gloo" and "mpi" never use NCCL."""

    GLOO = "gloo"
    MPI = "mpi"
    NCCL = "nccl"


class GroupMember:
    """`WORLD` is the default group. `new_group` gives outsiders `NON_GROUP_MEMBER`."""

    WORLD: "ProcessGroup | None" = None
    NON_GROUP_MEMBER = _OUTSIDER


group = GroupMember


class ProcessGroup:
    """Ranks that call collectives together. `init_process_group` and `new_group` make one."""

    def __init__(
        self, channel: Channel | None, ranks: list[int], rank: int, backend: str | None
    ) -> None:
        self._channel, self._ranks, self._rank, self._backend = channel, ranks, rank, backend
        self._world = GroupMember.WORLD or self
        self._is_destroyed = False
        self._nccl: dict[cygrad.device, NcclRoute | None] = {}

    def rank(self) -> int:
        """This process's position in the group."""
        return self._rank

    def size(self) -> int:
        """The number of ranks in the group."""
        return len(self._ranks)

    def __reduce__(self) -> Any:
        raise TypeError("a ProcessGroup cannot be pickled or copied")

    def _duplicate(self) -> "ProcessGroup":
        """The same ranks, with an order of calls of their own."""
        channel = self._channel and self._channel.split(self._ranks, self._channel.seconds)
        return ProcessGroup(channel, self._ranks, self._rank, self._backend)

    def _host_route(self) -> AloneRoute | MpiRoute:
        return MpiRoute(self._channel) if self._channel else AloneRoute(cygrad.device("cpu"))

    def _route(
        self, like: cygrad.Tensor, op: str | None = None
    ) -> AloneRoute | MpiRoute | NcclRoute:
        device = like.device
        if self._channel is None:
            return AloneRoute(device)
        lacks = op is not None and (op not in NCCL_OPERATIONS or like.dtype is cygrad.int16)
        if device.type == "cpu" or lacks or "nccl" not in (self._backend or "nccl"):
            return MpiRoute(self._channel)
        if device not in self._nccl:
            self._nccl[device] = _nccl.connect(self._channel, device)
        return self._nccl[device] or MpiRoute(self._channel)

    def _position(self, name: str, rank: int | None, position: int | None) -> int:
        """The place in the group of a rank that is given as `name` or as `group_name`."""
        if (rank is None) == (position is None):
            raise ValueError(f"give either {name} or group_{name}")
        if rank is not None:
            return get_group_rank(self, rank)
        return get_group_rank(self, get_global_rank(self, position or 0))


Group = ProcessGroup | int | None
_everyone: Channel | None = None  # The parent of each default group.


def resolve(given: Group) -> ProcessGroup | None:
    """The group that an argument stands for; None if this rank is outside it."""
    if GroupMember.WORLD is None:
        raise ValueError("there is no default process group: call init_process_group() first")
    if given is None:
        return GroupMember.WORLD
    if isinstance(given, ProcessGroup):
        if given._is_destroyed or given._world._is_destroyed:
            raise ValueError("the process group has been destroyed")
        return given
    if isinstance(given, int) and given == _OUTSIDER:
        return None
    raise TypeError(f"group must be a ProcessGroup or None, not {type(given).__name__}")


def member_of(given: Group) -> ProcessGroup:
    found = resolve(given)
    if found is None:
        raise ValueError("this rank is not in the process group")
    return found


def _checked_backend(backend: str | None) -> str | None:
    if backend is None:
        return None
    if not isinstance(backend, str):
        raise ValueError(f"backend must be a string, not {type(backend).__name__}")
    for part in backend.lower().split(","):
        if part.rpartition(":")[2].strip() not in ("gloo", "mpi", "nccl"):
            raise ValueError(f"unknown backend {backend!r}: choose from gloo, mpi and nccl")
    return backend.lower()


def _refuse(function: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and value is not False and value != "":
            raise NotImplementedError(f"{function} does not support {name}={value!r}")


def is_available() -> bool:
    """Always true: a process that runs alone needs no MPI."""
    return True


def is_mpi_available() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_gloo_available() -> bool:
    """Always true: `backend="gloo"` runs on MPI, or alone."""
    return True


def is_nccl_available() -> bool:
    """Whether CuPy is installed, and finds NCCL."""
    return _nccl.load() is not None


def is_initialized() -> bool:
    """Whether there is a default process group."""
    return GroupMember.WORLD is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: None = None,
    device_id: cygrad.device | int | None = None,
) -> None:
    """Join the other processes that `mpiexec` started, or else make a group of one.

    `timeout` bounds each wait for other ranks, and is 30 minutes by default. `world_size` and
    `rank` must be MPI's, if given. `device_id` names a GPU for which to set NCCL up at once.
    """
    global _everyone
    if is_initialized():
        raise ValueError("the default process group has been initialized already")
    method = None if init_method == "env://" else init_method
    _refuse(
        "init_process_group, whose ranks find each other through mpiexec,",
        init_method=method, store=store, group_name=group_name, pg_options=pg_options,
    )  # fmt: skip
    backend, seconds = _checked_backend(backend), seconds_in(timeout, _DEFAULT_SECONDS)
    job = _job.join(seconds)
    own, size = (job.rank, job.size) if job else (0, 1)
    if world_size not in (-1, size) or rank not in (-1, own):
        raise ValueError(
            f"got rank={rank} and world_size={world_size}, but this process is rank {own} of "
            f"{size}: mpiexec -n decides both"
        )
    ranks, channel = list(range(size)), None
    if job is not None:
        _everyone = _everyone or Channel(job, job.mpi.COMM_WORLD.Dup(), ranks, (), seconds)
        _everyone.seconds = seconds
        channel = _everyone.split(ranks, seconds)
    local, neighbours = (job.local_rank, job.local_size) if job else (0, 1)
    _launch.publish(RANK=own, WORLD_SIZE=size, LOCAL_RANK=local, LOCAL_WORLD_SIZE=neighbours)
    GroupMember.WORLD = ProcessGroup(channel, ranks, own, backend)
    if device_id is not None:
        GroupMember.WORLD._route(cygrad.empty(0, device=device_id))


def destroy_process_group(group: Group = None) -> None:
    """Give up a group, or by default all of them. It waits for no other rank."""
    found = resolve(group)
    if found is None:
        return
    found._is_destroyed = True
    if found is GroupMember.WORLD:
        GroupMember.WORLD = None
        if found.size() == 1:
            for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"):
                os.environ.pop(name, None)


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    use_local_synchronization: bool = False,
    group_desc: None = None,
    device_id: None = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of these ranks. Every rank must call it, and those left out get NON_GROUP_MEMBER."""
    world = member_of(None)
    _refuse(
        "new_group", pg_options=pg_options, use_local_synchronization=use_local_synchronization,
        group_desc=group_desc, device_id=device_id,
    )  # fmt: skip
    members = list(world._ranks if ranks is None else map(operator.index, ranks))
    if len(set(members) & set(world._ranks)) != len(members):
        raise ValueError(f"ranks must be distinct and from 0 to {world.size() - 1}, not {members}")
    if sort_ranks:
        members.sort()
    backend, parent = _checked_backend(backend) or world._backend, world._channel
    seconds = seconds_in(timeout, parent.seconds if parent else _DEFAULT_SECONDS)
    channel = parent and parent.split(members, seconds)
    if world.rank() not in members:
        return _OUTSIDER
    position = members.index(world.rank())
    return ProcessGroup(channel if members[1:] else None, members, position, backend)


def get_rank(group: Group = None) -> int:
    """This process's position in the group, or -1 if it is outside."""
    found = resolve(group)
    return -1 if found is None else found.rank()


def get_world_size(group: Group = None) -> int:
    """The number of ranks in the group, or -1 if this process is outside."""
    found = resolve(group)
    return -1 if found is None else found.size()


def get_backend(group: Group = None) -> str:
    """The name that the group was made with, or else "mpi"."""
    return member_of(group)._backend or Backend.MPI


def get_process_group_ranks(group: Group) -> list[int]:
    """The global ranks of the group's members, in its order."""
    return list(member_of(group)._ranks)


def get_group_rank(group: Group, global_rank: int) -> int:
    """The position in the group of a global rank."""
    ranks = member_of(group)._ranks
    if operator.index(global_rank) not in ranks:
        raise ValueError(f"rank {global_rank} is not in the group of ranks {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: Group, group_rank: int) -> int:
    """The global rank at a position in the group."""
    ranks = member_of(group)._ranks
    if not 0 <= operator.index(group_rank) < len(ranks):
        raise ValueError(f"a group of {len(ranks)} has no rank {group_rank}")
    return ranks[group_rank]
