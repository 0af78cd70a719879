"""Trading time for memory: run part of a model again in backward, and keep only its inputs."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import cygrad
from cygrad._core.autograd import engine
from cygrad._core.dispatch import casting
from cygrad._core.dispatch.modes import batch_levels
from cygrad._core.tensor import devices
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.tangents import dual_levels_in
from cygrad._core.trees import tensors_in
from cygrad._ops.sampling import seeding as _random
from cygrad._ops.transforms.recompute import CheckpointError, Region, replaying
from cygrad.autograd.function import Function

__all__ = [
    "CheckpointError",
    "CheckpointFunction",
    "check_backward_validity",
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_debug_enabled",
    "set_checkpoint_early_stop",
    "set_device_states",
]
__dir__ = __all__.copy

_Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


class _Overrides(threading.local):
    early_stop: bool | None = None
    debug: bool | None = None


_overrides = _Overrides()


@contextlib.contextmanager
def _overriding(name: str, value: bool | None) -> Iterator[None]:
    outer = getattr(_overrides, name)
    setattr(_overrides, name, value)
    try:
        yield
    finally:
        setattr(_overrides, name, outer)


def set_checkpoint_early_stop(enable: bool) -> AbstractContextManager[None]:
    """A block that overrides `early_stop` for each `checkpoint` called in it."""
    return _overriding("early_stop", enable)


def set_checkpoint_debug_enabled(enabled: bool | None) -> AbstractContextManager[None]:
    """A block that overrides `debug` for each `checkpoint` called in it, unless given None."""
    return _overriding("debug", enabled)


def noop_context_fn() -> _Contexts:
    """The default `context_fn`: two blocks that do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def _is_tracked(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def check_backward_validity(inputs: Iterable[Any]) -> None:
    """Warn if no input requires grad, since a re-entrant checkpoint then joins no graph."""
    if not any(map(_is_tracked, inputs)):
        warnings.warn(
            "None of the inputs have requires_grad=True, so with use_reentrant=True no "
            "gradient reaches anything inside the checkpoint",
            UserWarning,
            stacklevel=3,
        )


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """`inputs` with each tensor as a new leaf, which requires grad if the tensor does."""
    if not isinstance(inputs, tuple):
        raise RuntimeError(f"detach_variable takes a tuple, but got {type(inputs).__name__}")
    return tuple(
        x.detach().requires_grad_(x.requires_grad) if isinstance(x, Tensor) else x for x in inputs
    )


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """The index of each GPU that holds a tensor among `args`, and the state of its generator."""
    gpus = sorted({x.get_device() for x in tensors_in(args) if x.is_cuda})
    return gpus, [cygrad.cuda.get_rng_state(gpu) for gpu in gpus]


def set_device_states(
    devices: Iterable[int], states: Iterable[Tensor], *, device_type: str | None = None
) -> None:
    """Give the generators of GPUs the states that `get_device_states` returned."""
    for gpu, state in zip(devices, states, strict=True):
        if device_type not in (None, "cuda"):
            raise ValueError(f"only 'cuda' devices have such states, not {device_type!r}")
        cygrad.cuda.set_rng_state(state, gpu)


class CheckpointFunction(Function):
    """The re-entrant variant: one node, whose backward records the function and runs through it."""

    @staticmethod
    def forward(
        ctx: Any, function: Callable[..., Any], preserve_rng_state: bool, *args: Any
    ) -> Any:
        ctx.function = function
        ctx.random_state = _random.snapshot() if preserve_rng_state else None
        ctx.gpu, ctx.casts = devices.current.gpu, casting.current()
        ctx.others = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*(arg if isinstance(arg, Tensor) else None for arg in args))
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if not engine.accumulates_everywhere():
            raise RuntimeError(
                "checkpoint with use_reentrant=True is incompatible with grad() and with "
                "backward(inputs=...): pass use_reentrant=False"
            )
        if cygrad.is_grad_enabled():
            raise RuntimeError(
                "checkpoint with use_reentrant=True would lose the history that create_graph "
                "asks for: pass use_reentrant=False"
            )
        kept = zip(detach_variable(ctx.saved_tensors), ctx.others, strict=True)
        args = [other if saved is None else saved for saved, other in kept]
        with replaying(ctx.random_state, ctx.gpu, ctx.casts):
            returned = ctx.function(*args)
        outputs = returned if isinstance(returned, tuple) else (returned,)
        pairs = [(y, grad) for y, grad in zip(outputs, grads, strict=True) if _is_tracked(y)]
        if not pairs:
            raise RuntimeError("no output of the checkpointed function has requires_grad=True")
        cygrad.autograd.backward(*zip(*pairs, strict=True))
        return None, None, *(arg.grad if isinstance(arg, Tensor) else None for arg in args)


def _choose_variant(use_reentrant: bool | None) -> bool:
    if use_reentrant is None:
        warnings.warn(
            "checkpoint: pass use_reentrant explicitly. It defaults to True, but False supports "
            "more of autograd",
            UserWarning,
            stacklevel=3,
        )
    return use_reentrant is None or use_reentrant


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], _Contexts] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function(*args, **kwargs)`, and call it again in backward for what it would have saved.

    With `preserve_rng_state`, both calls draw the same random numbers. `use_reentrant=True` works
    only with a plain `backward()`, and gives first derivatives only. `use_reentrant=False` records
    the usual graph, and alone takes keyword arguments for `function` and these options:

    - `context_fn` returns two context managers, for the first call and for the second.
    - `determinism_check`, unless "none", raises `CheckpointError` if a recomputed tensor differs
      in shape, dtype or device, or was written to between the calls. With `debug`, the error shows
      where the tensor was saved.
    - `early_stop` abandons the second call once it has produced the last saved tensor.
    """
    if _choose_variant(use_reentrant):
        if batch_levels() or dual_levels_in(tensors_in(args)):
            raise RuntimeError(
                "checkpoint with use_reentrant=True works neither under vmap nor in forward mode: "
                "pass use_reentrant=False"
            )
        if kwargs:
            raise ValueError(f"Unexpected keyword arguments: {', '.join(kwargs)}")
        if context_fn is not noop_context_fn or debug:
            raise ValueError("context_fn and debug are only supported when use_reentrant=False")
        if cygrad.is_grad_enabled():
            check_backward_validity(args)
        return CheckpointFunction.apply(function, preserve_rng_state, *args)

    if determinism_check not in ("default", "none"):
        raise ValueError(
            f"determinism_check must be 'default' or 'none', not {determinism_check!r}"
        )
    forward_context, recompute_context = context_fn()
    region = Region(
        function,
        preserve_rng_state,
        recompute_context,
        check_determinism=determinism_check == "default",
        early_stop=early_stop if _overrides.early_stop is None else _overrides.early_stop,
        debug=debug if _overrides.debug is None else _overrides.debug,
    )
    with forward_context:
        return region.run(args, kwargs)


def _chain(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` in turn, as `segments` runs of which all but the last are checkpointed."""
    use_reentrant = _choose_variant(use_reentrant)
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"segments must be from 1 to {len(steps)} functions, but got {segments}")
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        input = checkpoint(
            functools.partial(_chain, steps[start : start + size]),
            input,
            use_reentrant=use_reentrant,
            preserve_rng_state=preserve_rng_state,
        )
    return _chain(steps[last:], input)
