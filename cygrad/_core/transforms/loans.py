"""Arguments that a transform lends to a function as aliases.

An alias shares its argument's memory, but not its history or its tangents. Autograd therefore
cannot follow a write from one to the other, and this module makes up for that.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cygrad._core.autograd.history import copy_history, has_edge, hidden_edge
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.lending import Watch, make_view_like, overlap
from cygrad._core.transforms.tangents import dual_levels_in, inherit_carriers


def _base_of(tensor: Tensor) -> Tensor:
    base = tensor._base
    return tensor if base is None else base


def _history_of(tensor: Tensor) -> Any:
    """It stands for `grad_fn`, which would make `compile` build nodes."""
    return None if tensor.is_leaf else hidden_edge(tensor)


def _still_has(tensor: Tensor, history: Any) -> bool:
    return tensor.is_leaf if history is None else has_edge(tensor, history)


def _refuse() -> NoReturn:
    raise RuntimeError(
        "a transformed function wrote in-place to memory that it reaches both as an argument and "
        "in another way, so its derivatives would be wrong; clone() that argument"
    )


class Loans:
    """The function runs inside this block, and `settle` follows it."""

    def __init__(self, arguments: Sequence[Any], aliases: Sequence[Any]) -> None:
        """An argument that is passed on as it is stands for itself among the aliases."""
        self._arguments = arguments
        self._loans = [
            (position, alias, x._write_count(), _history_of(_base_of(x)), _history_of(alias))
            for position, (x, alias) in enumerate(zip(arguments, aliases, strict=True))
            if alias is not x
        ]
        self._lent_as = {id(loan[1]): arguments[loan[0]] for loan in self._loans}
        self._storages = {loan[1]._storage_id() for loan in self._loans}

    def __enter__(self) -> None:
        self._watches = list(map(Watch, self._lent_as.values()))

    def __exit__(self, *exc_info: object) -> None:
        for watch in self._watches:
            watch.end()

    def settle(self, outside: Callable[[int, Tensor], Tensor]) -> None:
        """Record the function's writes. `outside(position, alias)` undoes the transform."""
        written = []
        for loan, watch in zip(self._loans, self._watches, strict=True):
            position, alias, version, history, alias_history = loan
            argument = self._arguments[position]
            if argument._write_count() == version:
                continue
            if not _still_has(_base_of(argument), history):
                _refuse()
            if watch.written and (alias.grad_fn or dual_levels_in((alias, argument))):
                _refuse()
            if not _still_has(alias, alias_history) or dual_levels_in(alias):
                if self._is_shared(position):
                    _refuse()
                value = outside(position, alias)
                if value._is_differentiated():
                    if watch.read_after_write:
                        _refuse()
                    written.append((argument, value))
        for argument, value in written:
            copy_history(argument, value)

    def _is_shared(self, position: int) -> bool:
        return any(
            i != position
            and isinstance(other, Tensor)
            and overlap(other, self._arguments[position])
            for i, other in enumerate(self._arguments)
        )

    def hand_over(self, result: Tensor, inner: Tensor) -> Tensor:
        """`result`, which the function returned as `inner`, made safe to write to.

        A view of an alias becomes one of the argument. Whatever else shares memory is copied.
        """
        storage = result._storage_id()
        if storage not in self._storages:
            self._storages.add(storage)
            return result
        argument = self._lent_as.get(id(_base_of(inner)))
        if argument is None or argument._storage_id() != storage:
            return result.clone() if result._is_differentiated() else result
        view: Tensor = ops._same_memory(result) if result is inner else result
        make_view_like(view, argument, inner)
        inherit_carriers(view, argument)
        return view
