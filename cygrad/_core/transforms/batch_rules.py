"""The ways for a kernel to run on a batch that an entry's `batch` can name.

A rule gets the declaration, the levels among the arguments, and the arguments. It runs with nothing
recorded, and calls the kernel, or other operators, on the whole batch at once.
"""

from collections.abc import Callable
from typing import Any

from cygrad._core.dispatch.declaration import Declaration
from cygrad._core.dispatch.operator import TypeCode
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level, levels_in, lift, lower
from cygrad._core.transforms.whole_batch import on_whole_batch, ranks_in, shifted_dims

Levels = tuple[Level, ...]
Arguments = tuple[Any, ...]


def _each_tensor(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, (tuple, list)) and any(isinstance(x, (Tensor, tuple)) for x in value):
        return tuple(_each_tensor(function, each) for each in value)
    return value


def _kernel(declaration: Declaration, args: Arguments) -> Any:
    assert declaration.kernel is not None
    return declaration.kernel(*args)


def composed(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    return _kernel(declaration, args)


def leading(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    return on_whole_batch(declaration.kernel, levels, args)


def broadcast(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    ndim = max(ranks_in(args))
    if ndim > args[0].ndim:
        raise RuntimeError(f"{declaration.name}: the source has more dims than the destination")
    return on_whole_batch(declaration.kernel, levels, args, ndim)


def along_dims(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    ranks = set(ranks_in(args))
    if len(ranks) > 1:
        return loop(declaration, levels, args)
    (ndim,) = ranks
    shifted = list(args)
    for position, (name, kind, _, _) in enumerate(declaration.parameters):
        if name in ("dim", "dims"):
            if args[position] is None and kind == TypeCode.integer:
                return loop(declaration, levels, args)
            shifted[position] = shifted_dims(args[position], ndim, len(levels))
    results = on_whole_batch(declaration.kernel, levels, (*shifted,), 1)
    return results if ndim else _each_tensor(lambda result: result.squeeze(-1), results)


def never(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    raise RuntimeError(
        f"vmap: {declaration.name.strip('_')} cannot be batched, because the shape of its result "
        "depends on the data"
    )


def loop(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    """The fallback: one call for each element."""

    def element(tensor: Tensor, position: int) -> Tensor:
        if levels[0] not in (own := levels_in(tensor)):
            return tensor
        return lift(lower(tensor, own).select(0, position), own[1:])

    def joined(*parts: Tensor) -> Tensor:
        if any(part.shape != parts[0].shape for part in parts):
            never(declaration, levels, args)
        return lift(ops.stack([lower(part, levels[1:]) for part in parts]), levels)

    results = []
    for position in range(levels[0].size):
        own = tuple(_each_tensor(lambda t, i=position: element(t, i), each) for each in args)  # type: ignore[misc]
        rest = levels_in(own)
        results.append(loop(declaration, rest, own) if rest else _kernel(declaration, own))
    if declaration.mutates:
        return None
    return joined(*results) if isinstance(results[0], Tensor) else tuple(map(joined, *results))


_RULES = {rule.__name__: rule for rule in (composed, leading, broadcast, along_dims, never, loop)}


def run_rule(declaration: Declaration, levels: Levels, args: Arguments) -> Any:
    rule = declaration.batch
    return _RULES[rule](declaration, levels, args) if isinstance(rule, str) else rule(*args)
