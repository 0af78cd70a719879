"""The regions that `implicit` has cut out. Only its own, nested backward calls may enter one."""

import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple


class _Fence(NamedTuple):
    leaf: weakref.ref[Any]
    first: int  # The sequence numbers of the region's nodes.
    last: int


standing: dict[int, _Fence] = {}  # By the id of a living leaf, from the oldest.


def put_up(leaves: Iterable[Any], first: int, last: int) -> None:
    for leaf in leaves:
        gone = weakref.ref(leaf, partial(standing.pop, id(leaf)))  # The reference is the default.
        standing[id(leaf)] = _Fence(gone, first, last)


def lowered(floor: int) -> int:
    """A search that would stop inside a region goes on to its start, where the leaves are used."""
    for fence in reversed(list(standing.values())):
        if fence.last < floor:
            break
        floor = min(floor, fence.first)
    return floor


def refuse(leaf: Any) -> None:
    if id(leaf) in standing:
        raise RuntimeError(
            "implicit: backward reached a tensor that was computed inside the residual, and has no "
            "history outside it. Compute it again from the result of implicit."
        )
