"""Calling a function of one example on a batch, for `vmap` and for batched gradients."""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.dispatch.modes import batch_levels, set_batch_levels
from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.custom_functions import running
from cygrad._core.transforms.levels import Level, levels_in
from cygrad._core.transforms.loans import Loans
from cygrad._core.trees import leaves, map_tensors, matching_leaves, rebuild


class BatchedCall:
    """`func(*args, **kwargs)` for each example. The options are those of `vmap`."""

    def __init__(
        self,
        func: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        in_dims: Any = 0,
        out_dims: Any = 0,
        randomness: str = "error",
    ) -> None:
        self._func, self._args, self._kwargs = func, args, kwargs
        self._out_dims, self._randomness = out_dims, randomness
        self.values = leaves(args)
        self.dims, self.size = _input_dims(in_dims, args, self.values)

    def run(self, values: list[Any], size: int) -> tuple[Any, list[Any], list[Any]]:
        """The results' nesting, its leaves with the batch in place, and the dim of that in each.

        `values` stand for the arguments' leaves, and hold `size` examples.
        """
        dims, level, outer = self.dims, Level(size, self._randomness), batch_levels()
        inputs = [
            x if dim is None else ops._batch(x, level, dim)
            for x, dim in zip(values, dims, strict=True)
        ]
        loans = Loans(values, inputs)
        set_batch_levels((*outer, level))
        try:
            with loans:
                tree = self._func(*rebuild(self._args, inputs), **self._kwargs)
            loans.settle(lambda position, example: ops._unbatch(example, level, dims[position]))
            return tree, *_unbatched(tree, self._out_dims, level, loans)
        finally:
            set_batch_levels(outer)
            level.close()

    def run_whole(self) -> Any:
        if self.size == 0:
            return self._run_on_nothing()
        tree, results, _ = self.run(self.values, self.size)
        return rebuild(tree, results)

    def _run_on_nothing(self) -> Any:
        """One made-up example gives the shapes of the results."""
        examples = [
            x if dim is None else x.sum(dim, True, dtype=x.dtype)
            for x, dim in zip(self.values, self.dims, strict=True)
        ]
        tree, results, places = self.run(examples, 1)
        pairs = zip(results, places, strict=True)
        return rebuild(tree, [x if dim is None else x.narrow(dim, 0, 0) for x, dim in pairs])


def _input_dims(in_dims: Any, args: tuple[Any, ...], values: list[Any]) -> tuple[list[Any], int]:
    dims = matching_leaves(in_dims, args, spread=True)
    if dims is None:
        raise ValueError(
            f"vmap: in_dims={in_dims} is not compatible with the structure of `inputs`"
        )
    sizes = []
    for position, (value, dim) in enumerate(zip(values, dims, strict=True)):
        if dim is None:
            continue
        if not isinstance(dim, int) or not isinstance(value, Tensor):
            raise ValueError(
                f"vmap: got in_dim={dim!r} for an input of type {type(value).__name__}. Only a "
                "Tensor can be mapped over, along an int; use None for other inputs."
            )
        if not -value.ndim <= dim < value.ndim:
            raise ValueError(f"vmap: got in_dim={dim} for a Tensor of dimensionality {value.ndim}")
        dims[position] = dim % value.ndim
        sizes.append(value.shape[dim])
    if not sizes:
        raise ValueError("vmap: expected at least one Tensor to vmap over")
    if len(set(sizes)) > 1:
        raise ValueError(
            "vmap: Expected all tensors to have the same size in the mapped dimension, got sizes "
            f"{sizes} for the mapped dimension"
        )
    return dims, sizes[0]


def _unbatched(tree: Any, out_dims: Any, level: Level, loans: Loans) -> tuple[list[Any], list[Any]]:
    if isinstance(tree, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1:
        (out_dims,) = out_dims
    dims = matching_leaves(out_dims, tree, spread=True)
    if dims is None:
        raise ValueError(
            f"vmap: out_dims={out_dims} is not compatible with the structure of `outputs`"
        )
    results = []
    for position, (value, dim) in enumerate(zip(leaves(tree), dims, strict=True)):
        if dim is None:
            if level in levels_in(value):
                raise ValueError("vmap: a batched result cannot have an out_dim of None")
        elif isinstance(value, Tensor):
            dims[position] = normalize_dim(dim, value.ndim + 1)
            value = loans.hand_over(ops._unbatch(value, level, dims[position]), value)
        else:
            raise ValueError(
                f"vmap: the function must only return Tensors, got type {type(value).__name__}. "
                "Did you mean to set out_dims= to None for that output?"
            )
        results.append(value)
    return results, dims


def map_rows(func: Callable[..., Any], batches: Sequence[Tensor]) -> Any:
    """`vmap(func)(*batches)`, where a result may be None, and a `Function` needs no rule."""
    returned = None

    def for_one(*rows: Tensor) -> list[Tensor]:
        nonlocal returned
        outer = running.needing_no_rule
        running.needing_no_rule = (*outer, batch_levels()[-1])
        try:
            returned = func(*rows)
        finally:
            running.needing_no_rule = outer
        return [each for each in leaves(returned) if isinstance(each, Tensor)]

    results = iter(BatchedCall(for_one, tuple(batches), {}).run_whole())
    return map_tensors(lambda _: next(results), returned)
