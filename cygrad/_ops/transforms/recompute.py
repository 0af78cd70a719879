"""Saved tensors that are not kept, but computed again when backward first asks for one."""

import contextlib
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from cygrad._core.autograd.engine import current_task_id
from cygrad._core.autograd.function import FunctionNode, run_function
from cygrad._core.autograd.recomputed import Enough, FirstRun, SecondRun, Slot, Slots, unpack
from cygrad._core.autograd.saved_hooks import saved_tensors_hooks
from cygrad._core.autograd.task_local import TaskLocal
from cygrad._core.dispatch import casting, modes
from cygrad._core.dispatch.callbacks import call_back
from cygrad._core.registry import ops
from cygrad._core.tensor import devices
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level, levels_in
from cygrad._core.transforms.substitutions import Substitutions
from cygrad._core.transforms.tangents import dual_levels_in, first_hidden_level, hide_levels_from
from cygrad._ops.sampling import seeding as _random

_T = TypeVar("_T")


class CheckpointError(RuntimeError):
    """A checkpointed function did not do the same when it was run again."""


# The blocks here are classes, because a generator's costs as much as several operators.
class replaying:
    """Record history, and draw the random numbers that followed `random_state`, if given.

    `gpu` is the index that plain "cuda" stood for in the first run, and `casts` its `autocast`.
    """

    def __init__(self, random_state: Any, gpu: int, casts: Any) -> None:
        self._random_state, self._gpu, self._casts = random_state, gpu, casts

    def __enter__(self) -> None:
        self._present = None if self._random_state is None else _random.snapshot()
        self._present_gpu, devices.current.gpu = devices.current.gpu, self._gpu
        self._recording = modes.swap_grad_mode(True)
        self._present_casts = casting.restore(self._casts)
        try:
            if self._present is not None:
                _random.restore(self._random_state)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exc_info: object) -> None:
        modes.swap_grad_mode(self._recording)
        casting.restore(self._present_casts)
        devices.current.gpu = self._present_gpu
        if self._present is not None:
            _random.restore(self._present)


class _NotingWrites:
    """Gives the set of the storages that the block has written to."""

    def __enter__(self) -> set[int]:
        self._written: set[int] = set()
        self._outer = modes.swap_write_watcher(self._note)
        return self._written

    def __exit__(self, *exc_info: object) -> None:
        modes.swap_write_watcher(self._outer)

    def _note(self, tensor: Tensor) -> None:
        self._written.add(tensor._storage_id())
        if self._outer is not None:
            self._outer(tensor)


class _Keep(FunctionNode):
    """Saves tensors as a node would, so that version checks and enclosing hooks apply to them."""

    class _forward_cls:  # The options that a node reads from its `Function`.
        clear_saved_tensors_on_access = False

    def _collect_tangents(self, args: tuple[Any, ...]) -> None:
        return None

    def forward(self, anchor: Tensor, *tensors: Tensor) -> Tensor:
        self.to_save = tensors
        return anchor.clone()


class _Surroundings:
    """The transforms around one run of a function, which a second run must find again."""

    def __init__(self) -> None:
        self._batch_levels = modes.batch_levels()
        self.hidden_from = first_hidden_level()
        self._substitutions = Substitutions()
        self._start = Level().id

    def can_recompute(self, tensor: Tensor) -> bool:
        """Not what a tangent's formula saves, nor a dual of the function's own `jvp`.

        By the time of a second run, those tangents may be gone.
        """
        return first_hidden_level() == self.hidden_from and all(
            level.id < self._start for level in dual_levels_in(tensor)
        )

    def call_again(self, function: Callable[..., _T], *args: Any) -> _T:
        batch_levels, hidden_from = modes.batch_levels(), hide_levels_from(self.hidden_from)
        try:
            if batch_levels != self._batch_levels:
                modes.set_batch_levels(self._batch_levels)
            with self._substitutions.again():
                return function(*args)
        finally:
            if batch_levels != self._batch_levels:
                modes.set_batch_levels(batch_levels)
            hide_levels_from(hidden_from)


class _Arguments:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._count = len(args)
        self._others: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        tensors = {
            key: value
            for key, value in self._others.items()
            if isinstance(value, Tensor) and not value.is_inference()
        }
        self._tensor_keys = list(tensors)
        self._others.update(dict.fromkeys(tensors))
        anchor = ops.empty(0, requires_grad=True, device="cpu")
        self.kept = run_function(_Keep(), _Keep.forward, None, (anchor, *tensors.values()))

    def restore(self) -> tuple[list[Any], dict[str, Any]]:
        tensors = zip(self._tensor_keys, self.kept.grad_fn.saved_tensors, strict=True)
        values = self._others | dict(tensors)
        return [values.pop(position) for position in range(self._count)], values


class _Pass:
    """What one backward pass has recomputed. A tensor goes sooner if its node releases the slot."""

    def __init__(self) -> None:
        self.filled: list[Slots] = []
        self.to_drop: list[Slots] = []

    def __del__(self) -> None:
        for slots in self.filled:
            slots.drop_all()


_passes = TaskLocal(_Pass)


def _describe(tensor: Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.dtype, tensor.device


@dataclass(eq=False)
class Region:
    """One call of a checkpointed function."""

    function: Callable[..., Any]
    preserve_rng_state: bool
    recompute_context: AbstractContextManager[Any]
    check_determinism: bool
    early_stop: bool
    debug: bool

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._arguments = _Arguments(args, kwargs)
        if not self._arguments.kept.requires_grad:  # Nothing is being recorded.
            return call_back(self.function, args, kwargs)
        self._casts = casting.current()
        self._random_state = _random.snapshot() if self.preserve_rng_state else None
        self._gpu = devices.current.gpu
        self._slots = Slots()
        self._finished = False
        self._surroundings = _Surroundings()
        with saved_tensors_hooks(FirstRun(self, self._slots, self._surroundings), unpack):
            result = call_back(self.function, args, kwargs)
        self._finished = True
        return result

    def origin(self) -> str:
        return "".join(traceback.format_stack(limit=7)[:-1])

    def recompute(self) -> None:
        """Run the function again, and give each slot that is still held its tensor."""
        to_drop = None
        if current_task_id() != -1:
            running = _passes.get()
            running.filled.append(self._slots)
            to_drop = running.to_drop
            while to_drop:
                to_drop.pop().drop_read()
        try:
            self._run_again(to_drop)
        except BaseException:
            self._slots.drop_all()
            raise

    def _run_again(self, to_drop: list[Slots] | None) -> None:
        args, kwargs = self._arguments.restore()
        expected = len(self._slots)
        count = self._surroundings.call_again(self._fill_slots, args, kwargs, to_drop)
        if count < expected or (count > expected and self._finished):
            raise CheckpointError(
                "checkpoint: a different number of tensors was saved when the function ran again: "
                f"{expected} in the forward pass, {count} in the recomputation"
            )

    def _fill_slots(
        self, args: list[Any], kwargs: dict[str, Any], to_drop: list[Slots] | None
    ) -> int:
        """Return how many tensors the function saved."""
        surroundings = _Surroundings()
        with (
            replaying(self._random_state, self._gpu, self._casts),
            self.recompute_context,
            _NotingWrites() as written,
            saved_tensors_hooks(
                collect := SecondRun(self, self._slots, surroundings, written, to_drop), unpack
            ),
            contextlib.suppress(Enough),
        ):
            call_back(self.function, args, kwargs)
        return collect.count

    def fitted(self, tensor: Tensor, slot: Slot) -> Tensor:
        """A recomputed tensor that is not plainly what was saved."""
        if self.check_determinism and _describe(tensor) != slot.description:
            problem = (
                f"has different metadata: it was {slot.description}, and is {_describe(tensor)}"
            )
        elif tensor._version != slot.expected:
            problem = (
                "has been modified by an inplace operation: "
                f"it is at version {tensor._version}, expected version {slot.expected}"
            )
        else:
            tensor = _at_levels(tensor, slot.levels)
            # The core would take the function's own second write to a buffer for a stranger's.
            return tensor if slot.expected == slot.version else tensor.clone()
        where = (
            f"It was first saved at\n{slot.origin}and then at\n{slot.second_origin}"
            if self.debug
            else "Pass debug=True to see where it was saved."
        )
        raise CheckpointError(f"checkpoint: recomputed tensor {slot.position} {problem}. {where}")


def _at_levels(tensor: Tensor, levels: tuple[Level, ...]) -> Tensor:
    """A `vmap` inside the function has a new level in each run, and the graph knows the first."""
    found = levels_in(tensor)
    if [level.size for level in found] != [level.size for level in levels]:
        raise CheckpointError("checkpoint: a recomputed tensor is batched in another way")
    for new, old in zip(found, levels, strict=True):
        if new is not old:
            tensor = ops._batch(ops._unbatch(tensor, new, 0), old, 0)
    return tensor


def recomputed(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, which runs again in backward, with the same random numbers."""
    region = Region(
        function,
        preserve_rng_state=True,
        recompute_context=contextlib.nullcontext(),
        check_determinism=True,
        early_stop=True,
        debug=False,
    )
    return region.run(args, {})
