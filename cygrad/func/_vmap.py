"""Running a function of one example on a batch of them."""

import functools
from collections.abc import Callable
from typing import Any

from cygrad._core.dispatch.modes import batch_levels, set_batch_levels
from cygrad._core.registry import ops
from cygrad._core.tensor.size import normalize_dim
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level, levels_in
from cygrad._core.transforms.loans import Loans
from cygrad._core.trees import leaves, matching_leaves, rebuild
from cygrad._ops.sampling import seeding as _random


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """`func` for a batch of examples, computed with one call of each kernel.

    `in_dims` says which dim of each positional argument is the batch, or with None that all
    examples share it, and `out_dims` where the batch goes in each result. Both may be nested as
    the values are. Random operators raise unless `randomness` is "same" or "different" across the
    batch. `chunk_size` bounds memory by taking that many examples at a time.
    """
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(
            f"randomness must be 'error', 'different' or 'same', but got {randomness!r}"
        )
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size should be None or greater than 0. (got {chunk_size})")
    if not isinstance(in_dims, (int, tuple)):
        raise ValueError(f"vmap: expected `in_dims` to be int or a tuple, got {type(in_dims)}")
    if not all(dim is None or isinstance(dim, int) for dim in leaves(out_dims)):
        raise ValueError(f"vmap: `out_dims` must hold only int and None, got {out_dims!r}")

    @functools.wraps(func, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        values = leaves(args)
        dims, size = _input_dims(in_dims, args, values)

        def run(parts: list[Any], count: int) -> tuple[Any, list[Any], list[Any]]:
            def call(inputs: list[Any]) -> Any:
                return func(*rebuild(args, inputs), **kwargs)

            return _run(call, parts, dims, out_dims, Level(count, randomness))

        if size == 0:
            return _run_on_nothing(run, values, dims)
        if chunk_size is not None and chunk_size < size:
            return _run_in_chunks(run, values, dims, size, chunk_size, randomness)
        tree, results, _ = run(values, size)
        return rebuild(tree, results)

    return batched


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


def _run(
    call: Callable[[list[Any]], Any],
    values: list[Any],
    dims: list[Any],
    out_dims: Any,
    level: Level,
) -> tuple[Any, list[Any], list[Any]]:
    """The results' nesting, its leaves with the batch in place, and the dim of that in each."""
    outer = batch_levels()
    inputs = [
        x if dim is None else ops._batch(x, level, dim) for x, dim in zip(values, dims, strict=True)
    ]
    loans = Loans(values, inputs)
    set_batch_levels((*outer, level))
    try:
        with loans:
            tree = call(inputs)
        loans.settle(lambda position, example: ops._unbatch(example, level, dims[position]))
        return tree, *_unbatched(tree, out_dims, level, loans)
    finally:
        set_batch_levels(outer)
        level.close()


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


def _run_on_nothing(run: Callable[..., Any], values: list[Any], dims: list[Any]) -> Any:
    """One made-up example gives the shapes of the results."""
    examples = [
        x if dim is None else x.sum(dim, True, dtype=x.dtype)
        for x, dim in zip(values, dims, strict=True)
    ]
    tree, results, places = run(examples, 1)
    return rebuild(
        tree,
        [x if dim is None else x.narrow(dim, 0, 0) for x, dim in zip(results, places, strict=True)],
    )


def _run_in_chunks(
    run: Callable[..., Any],
    values: list[Any],
    dims: list[Any],
    size: int,
    step: int,
    randomness: str,
) -> Any:
    state = _random.snapshot() if randomness == "same" else None
    chunks = []
    for start in range(0, size, step):
        count = min(step, size - start)
        if state is not None:
            _random.restore(state)
        parts = [
            x if dim is None else x.narrow(dim, start, count)
            for x, dim in zip(values, dims, strict=True)
        ]
        tree, results, places = run(parts, count)
        chunks.append(results)
    columns = zip(zip(*chunks, strict=True), places, strict=True)
    return rebuild(
        tree, [parts[0] if dim is None else ops.cat(parts, dim) for parts, dim in columns]
    )
