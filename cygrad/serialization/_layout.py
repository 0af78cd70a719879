"""Lays tensors out in blocks. What overlaps in memory is stored once, and little else is stored."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import stored_array
from cygrad._core.tensor.geometry import Geometry, geometry_of
from cygrad.serialization._memory import has_storage_class
from cygrad.serialization._source import CHUNK

_PERIODS_TRIED = 8


class Place(NamedTuple):
    """Where a tensor lies in a block, in its own elements. Strides may be negative."""

    block: "Block"
    offset: int
    strides: tuple[int, ...]


class _Member:
    """A tensor's memory, in bytes. `_arrange` moves its dims from `steps` to `new_steps`."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.itemsize = tensor, tensor.element_size()
        dims = enumerate(zip(tensor.shape, tensor.stride(), strict=True))
        moving = [(dim, length, stride) for dim, (length, stride) in dims if length > 1 and stride]
        self.lengths = {dim: length for dim, length, _ in moving}
        self.steps = {dim: abs(stride) * self.itemsize for dim, _, stride in moving}
        self.new_steps: dict[int, int] = {}
        self.backwards = sum(min(stride, 0) * (length - 1) for _, length, stride in moving)
        self.start = tensor.data_ptr() + self.backwards * self.itemsize
        self.rows: list[tuple[int, int, dict[int, int]]] = []  # First, last, and rows per step.
        self.offset, self.strides = 0, [abs(stride) for stride in tensor.stride()]  # In the block.

    def reach(self, steps: dict[int, int]) -> int:
        return sum((self.lengths[dim] - 1) * step for dim, step in steps.items())

    def fits(self, origin: int, period: int) -> bool:
        """Whether each row of this length holds the same part of the tensor."""
        within = {dim: step for dim, step in self.steps.items() if step % period}
        return (self.start - origin) % period + self.reach(within) + self.itemsize <= period

    def fold(self, origin: int, period: int) -> None:
        across = {dim: step // period for dim, step in self.steps.items() if not step % period}
        first, self.start = divmod(self.start - origin, period)
        self.rows.append((first, first + self.reach(across), across))
        self.steps = {dim: step for dim, step in self.steps.items() if dim not in across}

    def solid(self) -> Tensor | None:
        """Its elements once each in the block's order, if they lie there without a gap."""
        merged, new = self._merged(self._old_steps()), self._merged(self.new_steps)
        count = math.prod(length for length, _ in merged)
        if new not in ([], [(count, self.itemsize)]):
            return None
        offset = geometry_of(self.tensor).offset + self.backwards * self.itemsize
        shape = tuple(length for length, _ in merged)
        strides = tuple(step // self.itemsize for _, step in merged)
        view: Tensor = ops._strided_view(
            self.tensor, Geometry(shape, strides, offset, self.tensor.dtype)
        )
        return view

    def _old_steps(self) -> dict[int, int]:
        return {dim: abs(self.tensor.stride()[dim]) * self.itemsize for dim in self.lengths}

    def _merged(self, steps: dict[int, int]) -> list[tuple[int, int]]:
        """Lengths and steps, slowest first, with dims that adjoin or overlap made one."""
        dims: list[tuple[int, int]] = []
        for step, length in sorted((step, self.lengths[dim]) for dim, step in steps.items()):
            if dims and not step % dims[-1][1] and step <= dims[-1][0] * dims[-1][1]:
                dims[-1] = dims[-1][0] + (length - 1) * step // dims[-1][1], dims[-1][1]
            else:
                dims.append((length, step))
        return dims[::-1]


class Block:
    """The memory of one storage in a file."""

    def __init__(self, members: list[_Member], nbytes: int) -> None:
        self.members, self.nbytes, self.is_shared = members, nbytes, len(members) > 1
        self.device = str(members[0].tensor.device)
        dtypes = {each.tensor.dtype for each in members}
        self.dtype: Any = (
            dtypes.pop() if len(dtypes) == 1 and all(map(has_storage_class, dtypes)) else None
        )

    def chunks(self) -> Iterator[bytes]:
        solids, covered = [], 0
        for member in sorted(self.members, key=lambda each: (each.start, -each.tensor.nbytes)):
            solid = member.solid() if member.start <= covered < self.nbytes else None
            if solid is not None and member.start + solid.nbytes > covered:
                solids.append((solid, covered - member.start))
                covered = member.start + solid.nbytes
        if covered < self.nbytes:
            solids = [(self._assembled(), 0)]
        for solid, known in solids:
            for chunk in chunks_of(solid):
                yield chunk[known:]
                known = max(0, known - len(chunk))

    def _assembled(self) -> Tensor:
        """Zeros stand in the gaps, since what lies there was not given to be saved."""
        block = np.zeros(self.nbytes, np.uint8)
        for member in self.members:
            values, size = stored_array(unexpanded(member.tensor)), member.itemsize
            steps = [stride * size for stride in member.strides]
            np.ndarray(values.shape, values.dtype, block, member.offset * size, steps)[...] = values
        return cygrad.from_numpy(block)


def unexpanded(tensor: Tensor) -> Tensor:
    """The view in which each dim of stride 0 has one element."""
    return tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]


def chunks_of(values: Any) -> Iterator[bytes]:
    """A tensor's or an array's elements in row-major order.

    These are copies, so a checksum stays true while another thread or process writes the values.
    """
    if values.nbytes <= CHUNK or not values.ndim:
        array = stored_array(values) if isinstance(values, Tensor) else values
        yield array.tobytes()
    elif rows := CHUNK // (values.nbytes // len(values)):
        for start in range(0, len(values), rows):
            yield from chunks_of(values[start : start + rows])
    else:
        for row in range(len(values)):
            yield from chunks_of(values[row, ...])


def plan(tensors: Sequence[Tensor]) -> list[Place]:
    """Addresses decide what is shared, since they see through `.data` and `from_numpy`."""
    members = [_Member(each) for each in tensors]
    by_device: dict[str, list[_Member]] = {}
    blocks = []
    for member in members:
        if member.tensor.numel():
            by_device.setdefault(str(member.tensor.device), []).append(member)
        else:
            blocks.append(Block([member], 0))
    for group in by_device.values():
        blocks += _arrange(group)
    block_of = {member: block for block in blocks for member in block.members}
    return [Place(block_of[each], each.offset, tuple(each.strides)) for each in members]


def _arrange(members: list[_Member]) -> Iterator[Block]:
    """Cut memory into rows as long as a stride, and keep only the columns that are used."""
    for run, end in _overlapping(members):
        # Offsets count elements, so a block starts a whole number of them before each member.
        widest = max(run, key=lambda each: each.itemsize)
        origin = run[0].start - (run[0].start - widest.start) % widest.itemsize
        steps = {step for each in run for step in each.steps.values()}
        for period in [*sorted(steps, reverse=True)[:_PERIODS_TRIED], math.gcd(*steps)]:
            if period and not period % widest.itemsize and all(m.fits(origin, period) for m in run):
                for member in run:
                    member.fold(origin, period)
                yield from _arrange(run)
                break
        else:
            yield _settle(run, origin, end - origin + (origin - end) % widest.itemsize)


def _overlapping(members: list[_Member]) -> list[tuple[list[_Member], int]]:
    """Runs of members whose extents overlap, each with its end."""
    runs: list[tuple[list[_Member], int]] = []
    for member in sorted(members, key=lambda each: each.start):
        run, end = runs.pop() if runs and member.start < runs[-1][1] else ([], 0)
        run.append(member)
        runs.append((run, max(end, member.start + member.reach(member.steps) + member.itemsize)))
    return runs


def _settle(run: list[_Member], origin: int, size: int) -> Block:
    for member in run:
        member.start, member.new_steps = member.start - origin, dict(member.steps)
    for rows in reversed(list(zip(*(each.rows for each in run), strict=True))):
        lowest = min(first for first, _, _ in rows)
        for member, (first, _, across) in zip(run, rows, strict=True):
            member.start += (first - lowest) * size
            member.new_steps |= {dim: count * size for dim, count in across.items()}
        size *= max(last for _, last, _ in rows) - lowest + 1
    for member in run:
        member.offset, rest = divmod(member.start, member.itemsize)
        if rest:
            raise ValueError("cannot save tensors that overlap by part of an element; clone one")
        strides = member.strides
        for dim, step in member.new_steps.items():
            strides[dim] = step // member.itemsize
            if member.tensor.stride()[dim] < 0:
                member.offset += (member.lengths[dim] - 1) * strides[dim]
                strides[dim] *= -1
    return Block(run, size)
