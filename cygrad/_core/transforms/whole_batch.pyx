"""Showing a kernel the whole batch, as leading dims."""

from cygrad._core.tensor.size cimport wrap_dim
from cygrad._core.tensor.tensor cimport Tensor
from cygrad._core.transforms.levels cimport lift, lower


cpdef list ranks_in(tuple values):
    """The number of dims of each tensor in nested tuples."""
    cdef list found = []
    for value in values or ():
        if isinstance(value, Tensor):
            found.append((<Tensor>value).array.ndim)
        elif type(value) is tuple:
            found += ranks_in(<tuple>value)
    return found


cdef tuple lowered(tuple values, tuple levels, int ndim):
    return tuple([
        lower(<Tensor>value, levels, True, ndim) if isinstance(value, Tensor)
        else lowered(<tuple>value, levels, ndim) if type(value) is tuple else value
        for value in values
    ])


cdef object lifted(object results, tuple levels):
    if isinstance(results, Tensor):
        return lift(<Tensor>results, levels)
    if isinstance(results, (tuple, list)):
        return tuple([lifted(each, levels) for each in results])
    return results


def on_whole_batch(kernel, tuple levels not None, tuple args not None, int ndim=0):
    """Call a kernel with a leading dim for each level, and at least `ndim` after those."""
    return lifted(kernel(*lowered(args, levels, ndim)), levels)


def shifted_dims(dims, int ndim, int count):
    """A dim, or several, or with none given all, once `count` dims stand before them."""
    if type(dims) is int:
        return wrap_dim(dims, ndim) + count
    return tuple([wrap_dim(dim, ndim) + count for dim in dims or range(ndim or 1)])
