"""Arguments that a transform lends to a function as aliases.

An alias shares its argument's memory, but not its history or its tangents. Autograd therefore
cannot follow a write from one to the other, and this module makes up for that.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.geometry import geometry_of, span
from cygrad._core.history import copy_history
from cygrad._core.tangents import dual_levels_in
from cygrad._core.tensor import Tensor


def _memory_history(tensor: Tensor) -> Any:
    base = tensor._base
    return (tensor if base is None else base).grad_fn


def _overlap(first: Tensor, second: Tensor) -> bool:
    if first._storage_id() != second._storage_id():
        return False
    starts, stops = zip(span(geometry_of(first)), span(geometry_of(second)), strict=True)
    return bool(max(starts) < min(stops))


class Loans:
    def __init__(self, arguments: Sequence[Any], aliases: Sequence[Any]) -> None:
        """An argument that is passed on as it is stands for itself among the aliases."""
        self._arguments = arguments
        self._loans = [
            (position, alias, x._write_count(), _memory_history(x), alias.grad_fn)
            for position, (x, alias) in enumerate(zip(arguments, aliases, strict=True))
            if alias is not x
        ]
        self._storages = {loan[1]._storage_id() for loan in self._loans}

    def settle(self, outside: Callable[[int, Tensor], Tensor]) -> None:
        """Record the function's writes. `outside(position, alias)` undoes the transform."""
        written = []
        for position, alias, version, history, alias_history in self._loans:
            argument = self._arguments[position]
            if argument._write_count() == version:
                continue
            recorded = alias.grad_fn is not alias_history or dual_levels_in(alias)
            if _memory_history(argument) is not history or (recorded and self._is_shared(position)):
                raise RuntimeError(
                    "a transformed function wrote in-place to memory that it reaches both as an "
                    "argument and in another way, so its derivatives would be wrong; clone() that "
                    "argument"
                )
            if recorded:
                written.append((argument, outside(position, alias)))
        for argument, value in written:
            if value._is_differentiated():
                copy_history(argument, value)

    def _is_shared(self, position: int) -> bool:
        return any(
            i != position
            and isinstance(other, Tensor)
            and _overlap(other, self._arguments[position])
            for i, other in enumerate(self._arguments)
        )

    def hand_over(self, result: Tensor) -> Tensor:
        """A result that is safe to write to: a copy, if it aliases an argument or a result."""
        storage = result._storage_id()
        if storage in self._storages and result._is_differentiated():
            return result.clone()
        self._storages.add(storage)
        return result
