"""The host launch of a transform, in SciPy or CuPy."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._backends.cpu.backend import get_num_threads

_CUFFT_ALIGNMENT = 16  # It reads even a real signal as complex numbers.
_THREADED_SIZE = 1 << 16
# SciPy takes no `out`. Results of this many elements for each thread are copied while still cached.
_BLOCK_SIZE = 1 << 17

# SciPy keeps its last 16 plans of each kind whatever their size, which is up to 64 bytes a point.
_KEPT_PLANS, _SHORT_PLAN, _MOST_PLANNED_POINTS = 16, 1 << 14, 1 << 22
_long_plans: set[tuple[int, bool, Any]] = set()


@functools.cache
def _scipy_fft() -> Any:
    import scipy.fft  # noqa: PLC0415

    return scipy.fft


def _bound_plans(lengths: Sequence[int], whole: bool, dtype: Any) -> None:
    """Note the plans just used. Once the long ones are too large, push them out with tiny ones."""
    _long_plans.update([(n, whole, dtype) for n in lengths if n > _SHORT_PLAN])
    if sum(plan[0] for plan in _long_plans.copy()) > _MOST_PLANNED_POINTS:
        _long_plans.clear()
        for code in "fdFD":
            for length in range(2, 2 + _KEPT_PLANS):
                _scipy_fft().fft(np.zeros(length, code))


def transform(
    xp: Any, out: Any, source: Any, name: str, lengths: Any, dims: Sequence[int], norm: str
) -> None:
    """`name` is that of the transform along several dims, which count from the end."""
    if xp is not np:
        if not source.flags.c_contiguous or source.data.ptr % _CUFFT_ALIGNMENT:
            source = source.copy()
        out[...] = getattr(xp.fft, name)(source, lengths, tuple(dims), norm)
        return
    axes: Any = dims
    if len(dims) == 1:  # Spares SciPy's checks of several dims.
        name, lengths, axes = name[:-1], lengths and lengths[0], dims[0]
    function = getattr(_scipy_fft(), name)
    size = max(out.size, source.size)
    workers = get_num_threads() if size >= _THREADED_SIZE else 1
    if size <= _BLOCK_SIZE * workers or -out.ndim in dims:
        out[...] = function(source, lengths, axes, norm, False, workers)
    else:
        # SciPy shares out and vectorises whole lines, so a block needs some of them.
        lines = size // len(out) // source.shape[dims[-1]]
        step = max(_BLOCK_SIZE * workers * len(out) // size, -(-16 * workers // lines))
        for start in range(0, len(out), step):
            block = slice(start, start + step)
            out[block] = function(source[block], lengths, axes, norm, False, workers)
    if size > _SHORT_PLAN:
        planned = [max(out.shape[dim], source.shape[dim]) for dim in dims]
        _bound_plans(planned, source.dtype == out.dtype, out.real.dtype)
