"""Running a function of one example on a batch of them."""

import functools
from collections.abc import Callable
from typing import Any

from cygrad._core.registry import ops
from cygrad._core.transforms.mapping import BatchedCall
from cygrad._core.trees import leaves, rebuild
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
        call = BatchedCall(func, args, kwargs, in_dims, out_dims, randomness)
        if chunk_size is not None and chunk_size < call.size:
            return _run_in_chunks(call, chunk_size, randomness)
        return call.run_whole()

    return batched


def _run_in_chunks(call: BatchedCall, step: int, randomness: str) -> Any:
    state = _random.snapshot() if randomness == "same" else None
    chunks = []
    for start in range(0, call.size, step):
        count = min(step, call.size - start)
        if state is not None:
            _random.restore(state)
        parts = [
            x if dim is None else x.narrow(dim, start, count)
            for x, dim in zip(call.values, call.dims, strict=True)
        ]
        tree, results, places = call.run(parts, count)
        chunks.append(results)
    columns = zip(zip(*chunks, strict=True), places, strict=True)
    return rebuild(
        tree, [parts[0] if dim is None else ops.cat(parts, dim) for parts, dim in columns]
    )
