"""What a replica runs in: its caller's modes, its own device and random numbers, and a core."""

import contextlib
import contextvars
import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cygrad import get_num_threads, set_num_threads
from cygrad._core.autograd import anomaly, saved_hooks
from cygrad._core.autograd.recomputed import OrderedPack
from cygrad._core.dispatch import casting, modes
from cygrad._core.tensor import devices, generators
from cygrad._core.transforms import custom_functions, substitutions
from cygrad._core.transforms.tangents import first_hidden_level, hide_levels_from
from cygrad.autograd import graph
from cygrad.utils.checkpoint import _overrides

_THREAD_LOCALS = (
    anomaly.running, devices.current, devices.defaults, graph._thread, saved_hooks._thread,
    substitutions.running, _overrides,
)  # fmt: skip


def _read(swap: Callable[[Any], Any]) -> Any:
    value = swap(None)
    swap(value)
    return value


def needs_one_thread() -> bool:
    """Inside a transform, whose levels belong to one thread, or a checkpoint that counts saves."""
    hooks = _read(modes.swap_saved_hooks)
    transformed = modes.batch_levels() or custom_functions.running.outside
    return bool(transformed) or (hooks is not None and isinstance(hooks[0], OrderedPack))


class CallerModes:
    """The state of the thread that makes it, for new threads to start from."""

    def __init__(self) -> None:
        switches = (
            modes.swap_grad_mode,
            modes.swap_saved_hooks,
            modes.swap_write_watcher,
            modes.swap_multithreading,
            modes.swap_grad_layout_policy,
        )
        self._settings: list[tuple[Any, Any]] = [(swap, _read(swap)) for swap in switches]
        self._settings.append((casting.restore, casting.current()))
        self._settings.append((hide_levels_from, first_hidden_level()))
        if modes.is_inference_mode_enabled():  # Any use of this switch slows later operators.
            self._settings.append((modes.swap_inference_mode, True))
        self._locals = [(each, dict(vars(each))) for each in _THREAD_LOCALS]
        self._context = contextvars.copy_context()

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        """Take on the state for the rest of this thread's life, and call `function`."""
        for swap, value in self._settings:
            swap(value)
        for local, values in self._locals:
            vars(local).update(values)
        return self._context.copy().run(function, *args)


@contextlib.contextmanager
def on_device(device: devices.device | None) -> Iterator[None]:
    """A block in which plain "cuda" means this device, if it is a GPU."""
    outer = devices.current.gpu
    if device is not None and device.index is not None:
        devices.current.gpu = device.index
    try:
        yield
    finally:
        devices.current.gpu = outer


class RandomStreams:
    """Default generators for each replica, so that no draw depends on how threads interleave.

    Their seeds follow from the states of the caller's generators, which move only if one was used.
    """

    def __init__(self, places: Sequence[devices.device | None]) -> None:
        host = generators.default_generator_of("cpu")
        self._parents = [
            {"cpu": host, "cuda": generators.default_generator_of(place or "cpu")}
            for place in places
        ]
        distinct = {each for parents in self._parents for each in parents.values()}
        self._states = {each: bytes(each.get_state().tolist()) for each in distinct}
        self._generators: list[dict[Any, Any]] = [{} for _ in places]

    @contextlib.contextmanager
    def of_replica(self, number: int) -> Iterator[None]:
        seeds = {
            kind: int.from_bytes(hashlib.sha256(self._states[each] + b"%d" % number).digest()[:8])
            for kind, each in self._parents[number].items()
        }
        outer = generators.swap_defaults(self._generators[number], seeds)
        try:
            yield
        finally:
            generators.swap_defaults(*outer)

    def advance_parents(self) -> None:
        pairs = zip(self._parents, self._generators, strict=True)
        for parent in {parents[place.type] for parents, used in pairs for place in used}:
            generators.random_bits((1,), parent.device, parent)


class _Cores:
    """Shrinks the pool that splits large operators by the threads that compute beside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = 0
        self._total = self._pool = 0

    def _take(self, count: int) -> None:
        with self._lock:
            if self._taken == 0 or get_num_threads() != self._pool:  # The user's latest choice.
                self._total = get_num_threads()
            self._taken += count
            self._pool = max(1, self._total - self._taken)
            set_num_threads(self._pool)

    @contextlib.contextmanager
    def taken(self, count: int) -> Iterator[None]:
        self._take(count)
        try:
            yield
        finally:
            self._take(-count)


cores = _Cores()
