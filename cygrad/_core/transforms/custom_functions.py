"""A custom function under `vmap` and forward mode."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from cygrad._core import trees
from cygrad._core.autograd.function import run_function
from cygrad._core.dispatch.modes import batch_levels, is_grad_enabled, set_batch_levels
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level, levels_in
from cygrad._core.transforms.tangents import (
    detach_tangents,
    dual_levels_in,
    hide_levels_from,
    set_tangent,
    tangent_of,
    write_tangent,
)


class VmapInfo(NamedTuple):
    """What the `vmap` method of a function is told about the running `vmap`."""

    batch_size: int
    randomness: str


class _Running(threading.local):
    """What the transforms on this thread tell functions. `grad` and `jvp` run inside its block."""

    # For each running `grad` or `jvp`, the levels of `vmap` that are outside it.
    outside: tuple[tuple[Level, ...], ...] = ()
    # Levels that batch only derivatives, at which a function with no rule runs on the batch.
    needing_no_rule: tuple[Level, ...] = ()

    def __enter__(self) -> None:
        self.outside += (batch_levels(),)

    def __exit__(self, *exc_info: object) -> None:
        self.outside = self.outside[:-1]


running = _Running()


def collect_tangents(args: tuple[Any, ...]) -> list[tuple[Level, list[Tensor | None]]]:
    found = []
    for level in dual_levels_in([each for each in args if isinstance(each, Tensor)]):
        hidden = hide_levels_from(level.id)
        try:
            found.append(
                (level, [tangent_of(x, level) if isinstance(x, Tensor) else None for x in args])
            )
        finally:
            hide_levels_from(hidden)
    return found


def push_tangents(
    ctx: Any,
    pending: tuple[tuple[Any, ...], list[tuple[Level, list[Tensor | None]]]],
    outputs: list[Any],
    dirty: Sequence[Tensor],
    constants: Sequence[Any],
) -> None:
    args, by_level = pending
    for tensor in dirty:
        detach_tangents(tensor)
    written = [any(output is each for each in dirty) for output in outputs]
    for position, constant in enumerate(constants):
        # A view of an input would take its tangent from there.
        if constant and not written[position] and dual_levels_in(outputs[position]):
            outputs[position] = outputs[position].detach()
    for level, tangents in by_level:
        hidden = hide_levels_from(level.id)
        try:
            given = [_incoming(ctx, x, t, dirty) for x, t in zip(args, tangents, strict=True)]
            pushed = ctx._forward_cls.jvp(ctx, *given)
            pushed = pushed if isinstance(pushed, tuple) else (pushed,)
            if len(pushed) != len(outputs):
                raise RuntimeError(
                    f"the jvp of {ctx._forward_cls.__name__} returned an invalid number of forward "
                    f"gradients (expected {len(outputs)} but got {len(pushed)})"
                )
            for position, output in enumerate(outputs):
                if _is_inexact(output) and (written[position] or not constants[position]):
                    tangent = None if constants[position] else pushed[position]
                    _give(output, level, tangent, written[position])
        finally:
            hide_levels_from(hidden)


def _is_inexact(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _incoming(ctx: Any, value: Any, tangent: Tensor | None, dirty: Sequence[Tensor]) -> Any:
    if tangent is None:
        return ops.zeros_like(value) if ctx.materialize_grads and _is_inexact(value) else None
    # `jvp` writes to the tangent of a dirty input, which other tensors may share.
    return tangent.clone() if any(value is each for each in dirty) else tangent


def _give(output: Tensor, level: Level, tangent: Any, is_dirty: bool) -> None:
    if tangent is None:
        tangent = ops.zeros_like(output)
    if not isinstance(tangent, Tensor) or tangent.shape != output.shape:
        raise RuntimeError(f"jvp must return a tensor of shape {list(output.shape)}, or None")
    (write_tangent if is_dirty else set_tangent)(output, level, tangent)


def apply_batched(function: Any, setup: Any, args: tuple[Any, ...]) -> Any:
    levels = levels_in(trees.tensors_in(args))
    if not levels:
        return run_function(function._backward_cls(), function.forward, setup, args)
    has_rule = function._has_vmap_rule()
    if function.generate_vmap_rule and has_rule:
        raise RuntimeError(
            f"You tried to vmap over {function.__name__}, but it has both generate_vmap_rule=True "
            "and an overridden vmap staticmethod. Keep one."
        )
    if not has_rule:
        if not function.generate_vmap_rule and any(map(_needs_a_rule, levels)):
            raise RuntimeError(
                f"You tried to vmap over {function.__name__}, but it does not have vmap support. "
                "Give it a vmap staticmethod, or set generate_vmap_rule=True if it only calls "
                "operators."
            )
        return run_function(function._backward_cls(), function.forward, setup, args)
    level = levels[-1]
    # A level that has ended is met in the backward pass of its batch, which is inside it.
    inside = not level.alive or any(level in outside for outside in running.outside)
    if setup is None or not inside:
        return _by_rule(function, level, args)
    # Inside the batch each example has its own derivatives, which the rule's would sum.
    return run_function(
        function._backward_cls(), lambda *x: _by_rule(function, level, x), setup, args
    )


def _needs_a_rule(level: Level) -> bool:
    return level.alive and level not in running.needing_no_rule


def _shared(function: Any, level: Level, value: Any) -> Any:
    """An argument that examples share. The rule can only give it their summed gradient."""
    if not (isinstance(value, Tensor) and value.requires_grad and is_grad_enabled()):
        return value

    def refuse_inside(grad: Tensor) -> None:
        if level.alive:
            raise RuntimeError(
                f"the vmap staticmethod of {function.__name__} would sum the examples' gradients. "
                "For one for each, give the Function a setup_context and use func.grad."
            )

    view = value.view_as(value)
    if view.grad_fn is not None:
        view.register_hook(refuse_inside)
    return view


def _by_rule(function: Any, level: Level, args: tuple[Any, ...]) -> Any:
    values = trees.leaves(args)
    dims = [0 if level in levels_in(each) else None for each in values]
    whole = [
        _shared(function, level, x) if dim is None else ops._unbatch(x, level, 0)
        for x, dim in zip(values, dims, strict=True)
    ]
    outer = batch_levels()
    set_batch_levels(tuple(each for each in outer if each is not level))
    try:
        info = VmapInfo(level.size, level.randomness)
        returned = function.vmap(info, trees.rebuild(args, dims), *trees.rebuild(args, whole))
    finally:
        set_batch_levels(outer)
    if not (isinstance(returned, tuple) and len(returned) == 2):
        raise RuntimeError("the vmap staticmethod must have two returns: output and out_dims")
    tree, out_dims = returned
    places = trees.matching_leaves(out_dims, tree, spread=True)
    if places is None:
        raise RuntimeError("The vmap staticmethod returned out_dims that do not fit its output")
    results = [
        ops._batch(x, level, dim % x.ndim) if isinstance(x, Tensor) and dim is not None else x
        for x, dim in zip(trees.leaves(tree), places, strict=True)
    ]
    return trees.rebuild(tree, results)
