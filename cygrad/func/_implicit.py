"""Derivatives of a solution, from the equation that it solves.

The residual is recorded at a leaf that stands for the solution, and that region is cut out of the
graph. Backward differentiates the region in a call of its own. What it finds depends on the leaf,
so under `create_graph` it is cut out in turn, and joined to the solution itself: this gives every
order, and never calls the residual again, whose closure may have changed by then.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core import trees
from cygrad._core.autograd import fences, regions
from cygrad._core.dispatch.modes import is_grad_enabled, is_inference_mode_enabled
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in
from cygrad._core.transforms.tangents import dual_levels_in
from cygrad.autograd import grad as run_grad
from cygrad.autograd.function import Function
from cygrad.autograd.grad_mode import enable_grad, set_grad_enabled
from cygrad.func._adjoints import Preconditioner, pull_back, solve_adjoint
from cygrad.func._components import assembled, components, hiding, linearly

_Grads = Sequence[Any]  # Tensors and None.


def _differentiate(
    pull: Callable[[_Grads], _Grads], leaves: _Grads, outer: _Grads, since: int, grads: _Grads
) -> _Grads:
    """`pull(grads)`, which runs in a region whose `leaves` stand for the tensors `outer`."""
    if not is_grad_enabled():
        return pull(grads)
    levels = dual_levels_in(grads)
    given = [part for each in grads for part in components(each, levels)]
    inner = [each.detach().requires_grad_() for each in given]
    parts = iter(inner)
    found = pull([assembled(parts, levels) for _ in grads])
    levels = dual_levels_in(found)
    with hiding():
        results = [
            x.clone() for each in found if each is not None for x in components(each, levels)
        ]
        more_leaves, more_outer = regions.cut_out(results, [*leaves, *inner], since)
        leaves, outer = [*leaves, *inner, *more_leaves], [*outer, *given, *more_outer]
        # One backward call would count an unbatched result once for each element of a batch.
        batches = [levels_in(each) for each in results]
        joined = {}
        for batch in dict.fromkeys(batches):
            alike = [each for each, own in zip(results, batches, strict=True) if own == batch]
            joined[batch] = iter(_Joined.apply((alike, leaves, since), *outer))
    parts = (next(joined[batch]) for batch in batches)
    return [None if each is None else assembled(parts, levels) for each in found]


def _inputs_of(ctx: Any) -> list[Tensor]:
    """Any tensor will do for an input that has no gradient."""
    return [ops.empty(0) if each is None else each for each in regions.input_stand_ins(ctx)]


class _Joined(Function):
    """The results of a region, as functions of what its leaves stand for."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, region: Any, *outer: Tensor) -> Any:
        results, ctx.leaves, ctx.since = region
        ctx.save_for_backward(*results)
        ctx.set_materialize_grads(False)
        return tuple(each.detach().clone() for each in results)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        pairs = zip(ctx.saved_tensors, grads, strict=True)
        used = [(x, grad) for x, grad in pairs if grad is not None and x.requires_grad]
        if not used:
            return (None,) * (len(ctx.leaves) + 1)
        roots, weights = zip(*used, strict=True)

        def pull(seeds: _Grads) -> _Grads:
            return run_grad(roots, ctx.leaves, seeds, True, is_grad_enabled(), allow_unused=True)

        return None, *_differentiate(pull, ctx.leaves, _inputs_of(ctx), ctx.since, weights)


class Implicit(Function):
    """The solution, as a function of the other tensors that the residual uses."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, region: Any, *outer: Tensor) -> Any:
        residual, ctx.leaves, ctx.since, ctx.preconditioner = region
        ctx.save_for_backward(residual)
        return ctx.leaves[0].detach().clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (residual,), (point, *others) = ctx.saved_tensors, ctx.leaves

        def pull(seeds: _Grads) -> _Grads:
            weight = _solved(residual, point, -seeds[0], ctx.preconditioner)
            return run_grad(residual, others, weight, True, is_grad_enabled(), allow_unused=True)

        outer = [regions.output_stand_in(ctx, 0), *_inputs_of(ctx)]
        return None, *_differentiate(pull, ctx.leaves, outer, ctx.since, (grad,))


def _with_history(
    residual: Callable[[Tensor], Tensor], solution: Tensor, preconditioner: Preconditioner | None
) -> tuple[Tensor, list[Any]]:
    """The solution with its derivatives in reverse, and the levels at which it needs tangents."""
    since, point = regions.next_sequence_nr(), solution.detach().clone().requires_grad_()
    with enable_grad():
        recorded = residual(point).clone()
    if len(levels_in(recorded)) > len(levels_in(point)):
        raise RuntimeError("vmap: the residual is batched, so its solution has to be batched too")
    leaves, outer = regions.cut_out([recorded], [point], since)
    fences.put_up([point, *leaves], since, regions.next_sequence_nr() - 1)
    region = recorded, [point, *leaves], since, preconditioner
    return Implicit.apply(region, *outer), dual_levels_in(recorded)


def _solved(
    residual: Tensor, point: Tensor, goal: Tensor, preconditioner: Preconditioner | None
) -> Tensor:
    """The weight of the residual that gives `point` the gradient `goal`: an implicit one again."""

    def error(trial: Tensor) -> Tensor:
        return pull_back(residual, point, trial, create_graph=True) - goal

    def solve(load: Tensor) -> Tensor:
        return _solved(residual, point, load, preconditioner)

    if levels := dual_levels_in(goal):
        weight = linearly(solve, goal)
        for _ in levels if is_grad_enabled() else ():
            weight = weight - linearly(solve, error(weight))
        return weight
    with hiding():
        weight = solve_adjoint(residual, point, goal.detach(), preconditioner)
        if not is_grad_enabled():
            return weight
        return _with_history(error, weight, preconditioner and preconditioner.transposed())[0]


def _inverse_jacobian(
    residual: Callable[[Tensor], Tensor], solution: Tensor, preconditioner: Preconditioner | None
) -> Callable[[Tensor], Tensor]:
    with enable_grad(), hiding():
        point = solution.clone() if solution.requires_grad else solution.detach().requires_grad_()
        weight = ops.zeros_like(solution).requires_grad_()
        pulled = pull_back(residual(point), point, weight, create_graph=True)
    transposed = preconditioner and preconditioner.transposed()
    return lambda goal: _solved(pulled, weight, goal, transposed)


def _with_tangents(
    residual: Callable[[Tensor], Tensor],
    solution: Tensor,
    level_count: int,
    preconditioner: Preconditioner | None,
) -> Tensor:
    """A step of Newton's method changes no value, and makes one more level of tangents exact.

    As many steps again make up for what `linearly` hides from backward passes.
    """
    inverse = _inverse_jacobian(residual, solution, preconditioner)
    for step in range(2 * level_count):
        error = residual(solution)
        has_history = any(each.requires_grad for each in components(error, dual_levels_in(error)))
        if step == level_count and not has_history:
            break
        with set_grad_enabled(has_history):
            solution = solution - linearly(inverse, error - error.detach())
    return solution


def _as_vector(tree: Any, complaint: str) -> Tensor:
    """All the real numbers in a tensor, or in nested ones."""
    tensors = trees.tensor_leaves(tree, complaint)
    if not tensors or not all(each.is_floating_point() or each.is_complex() for each in tensors):
        raise TypeError(f"{complaint} to be floating-point or complex tensors")
    parts = [(ops.view_as_real(x) if x.is_complex() else x).reshape(-1) for x in tensors]
    return parts[0] if len(parts) == 1 else ops.cat(parts)


def _like(model: Any, vector: Tensor) -> Any:
    parts, start = [], 0
    for each in trees.leaves(model):
        count = each.numel() * (1 + each.is_complex())
        part, start = vector[start : start + count].to(each.dtype.to_real()), start + count
        part = ops.complex(part[::2], part[1::2]) if each.is_complex() else part
        parts.append(part.view(each.shape).clone())
    return trees.rebuild(model, parts)


def implicit(residual: Callable[[Any], Any], solution: Any, *, jacobian: Any = None) -> Any:
    """A copy of `solution`, with the derivatives that `residual(solution) = 0` implies.

    They are with respect to whatever `residual` closes over, of any order, and in both modes.
    `solution` is a tensor or nested tensors from any solver, whose own history is not used, and
    `residual` gives as many numbers as it has. Differentiating a singular system raises
    `LinAlgError`.

    A large system is solved by iteration, without its Jacobian. For a stiff one, pass a dense or
    sparse matrix near the Jacobian as `jacobian`: it only speeds the iteration up.
    """
    vector = _as_vector(solution, "implicit: Expected the solution").detach()
    if is_inference_mode_enabled():
        return _like(solution, vector)
    preconditioner = None if jacobian is None else Preconditioner.of(jacobian, len(vector))

    def on_vectors(point: Tensor) -> Tensor:
        found = _as_vector(residual(_like(solution, point)), "implicit: Expected the residual")
        if len(found) != len(point):
            raise RuntimeError(
                f"implicit: the residual has {len(found)} real numbers, but the solution has "
                f"{len(point)}"
            )
        return found.to(point.dtype)

    result, levels = _with_history(on_vectors, vector, preconditioner)
    if levels:
        result = _with_tangents(on_vectors, result, len(levels), preconditioner)
    return _like(solution, result)
