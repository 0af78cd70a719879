"""Rearrangements that are a few views and a copy."""

from cygrad._backends.interface cimport COMPLEX64
from cygrad._core.tensor.size cimport make_tuple, wrap_dim
from cygrad._core.tensor.tensor cimport Tensor

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import contiguous_format
from cygrad._core.tensor.size import Size


cpdef list distinct_dims(dims, int ndim):
    cdef list found = [wrap_dim(dim, ndim) for dim in dims]
    for dim in found if len(found) > 1 else ():
        if found.count(dim) > 1:
            raise RuntimeError(f"dim {dim} appears multiple times in the list of dims")
    return found


def broadcast_shapes(*shapes):
    """The shape that tensors of all these shapes broadcast to."""
    cdef list common = []
    cdef Py_ssize_t dim
    for each in shapes:
        shape = each if type(each) is Size else Size((each,) if isinstance(each, int) else each)
        while len(common) < len(shape):
            common.insert(0, 1)
        for dim, length in enumerate(shape, len(common) - len(shape)):
            if length < 0:
                raise ValueError(f"a shape cannot have a negative length, but got {list(shape)}")
            if common[dim] == 1:
                common[dim] = length
            elif length != 1 and length != common[dim]:
                raise RuntimeError(
                    f"the shapes {list(shapes)} cannot be broadcast to a single shape: "
                    f"{length} does not match {common[dim]} at dimension {dim}"
                )
    return Size(common)


def broadcast(tensors):
    shape = broadcast_shapes(*[tensor.shape for tensor in tensors])
    return tuple([each if each.shape == shape else ops.expand(each, shape) for each in tensors])


def flip(tensor, dims):
    for dim in distinct_dims(dims, tensor.ndim):
        if tensor.ndim:
            tensor = ops.slice(tensor, dim, None, None, -1)
    return tensor.clone()


def movedim(Tensor tensor not None, source, destination):
    cdef int i, ndim = tensor.array.ndim
    if len(source) != len(destination):
        raise RuntimeError(
            f"movedim: source {list(source)} and destination {list(destination)} must have the "
            "same number of dims"
        )
    cdef list moved = distinct_dims(source, ndim), places = distinct_dims(destination, ndim)
    if ndim == 0:
        return ops.alias(tensor)
    others = iter([i for i in range(ndim) if i not in moved])
    order = [moved[places.index(i)] if i in places else next(others) for i in range(ndim)]
    return ops.permute(tensor, order)


cdef list interleaved(first, second):
    return [each[i] for i in range(len(first)) for each in (first, second)]


def repeat(Tensor tensor not None, repeats):
    cdef int ndim = tensor.array.ndim
    if len(repeats) < ndim or any([count < 0 for count in repeats]):
        raise RuntimeError(
            f"repeat needs a count, not negative, for each of the {ndim} dimensions of the "
            f"tensor, but got {list(repeats)}"
        )
    ones = (1,) * len(repeats)
    shape = ones[ndim:] + make_tuple(tensor.array.shape, ndim)
    tiles = ops.expand(ops.view(tensor, interleaved(ones, shape)), interleaved(repeats, shape))
    repeated = [repeats[i] * shape[i] for i in range(len(shape))]
    return ops.view(ops.clone(tiles, memory_format=contiguous_format), repeated)


def repeat_backward(grad, shape, repeats):
    if not repeats:
        return grad
    padded = (1,) * (len(repeats) - len(shape)) + shape
    tiles = grad.reshape(interleaved(repeats, padded))
    return tiles.sum(tuple(range(0, tiles.ndim, 2))).reshape(shape)


def sum_to_size(Tensor tensor not None, tuple size not None):
    cdef tuple shape = make_tuple(tensor.array.shape, tensor.array.ndim)
    cdef Py_ssize_t i, extra = len(shape) - len(size)
    if extra < 0 or any([size[i] != 1 and size[i] != shape[extra + i] for i in range(len(size))]):
        raise RuntimeError(f"size {list(size)} is not expandable to size {list(shape)}.")
    dims = [i for i in range(len(shape)) if i < extra or size[i - extra] != shape[i]]
    if not dims:
        return tensor
    if len(dims) == extra or extra == 0:
        return ops.sum(tensor, dims, extra == 0)
    return ops.view(ops.sum(tensor, dims, True), size)


def real(Tensor tensor not None):
    return ops.view_as_real(tensor).select(-1, 0) if tensor.array.dtype >= COMPLEX64 else tensor


def imag(tensor):
    if not tensor.is_complex():
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return ops.view_as_real(tensor).select(-1, 1)
