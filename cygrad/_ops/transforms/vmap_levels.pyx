"""Entering and leaving a level of `vmap`. Results share memory, but are not views to autograd."""

from cygrad._core.tensor.size cimport wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, seal
from cygrad._core.transforms.levels cimport Level, levels_in, lift, lower

from cygrad._core.registry import ops


cdef tuple joined(tuple levels, Level level):
    cdef Py_ssize_t place = 0
    if level in levels:
        return levels
    while place < len(levels) and (<Level?>levels[place]).id < level.id:
        place += 1
    return levels[:place] + (level,) + levels[place:]


cdef Tensor moved(Tensor fresh, object source, object destination):
    """Move a dim of a header that nothing else refers to."""
    cdef int here = wrap_dim(source, fresh.array.ndim)
    cdef int end = wrap_dim(destination, fresh.array.ndim), there
    shape, strides = fresh.array.shape, fresh.array.strides
    while here != end:
        there = here + (1 if here < end else -1)
        shape[here], shape[there] = shape[there], shape[here]
        strides[here], strides[there] = strides[there], strides[here]
        here = there
    seal(fresh)
    return fresh


def batch(Tensor tensor not None, Level level not None, dim):
    cdef tuple own = levels_in(tensor), levels = joined(own, level)
    if level in own:
        raise RuntimeError(
            "vmap: the vmap staticmethod of a Function gave a result, or a derivative, that is "
            "still batched; it must compute the whole batch from its arguments alone"
        )
    return lift(moved(lower(tensor, own), len(own) + dim, levels.index(level)), levels)


def unbatch(Tensor tensor not None, Level level not None, dim):
    cdef tuple levels = joined(levels_in(tensor), level)
    cdef Py_ssize_t place = levels.index(level)
    cdef tuple rest = levels[:place] + levels[place + 1:]
    return lift(moved(lower(tensor, levels), place, len(rest) + dim), rest)


def batched_like(Tensor tensor not None, others):
    """The tensor, expanded to every level that batches any of the others."""
    cdef tuple levels = levels_in([tensor, *others])
    return tensor if len(levels) == len(tensor.batch or ()) else ops._widen(tensor, levels)


def widen(Tensor tensor not None, levels):
    cdef tuple every = levels_in(tensor)
    for level in levels:
        if level is None:
            raise TypeError("expected a level, but got None")
        every = joined(every, level)
    return lift(lower(tensor, every), every)
