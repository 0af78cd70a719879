"""Where a tensor lies in its storage, as a value that outlives the tensor."""

from libc.stdint cimport int64_t

from collections import namedtuple

from cygrad._backends.interface cimport MAX_DIMS, UINT8, itemsize
from cygrad._core.tensor.dtypes cimport dtype as DType, dtype_of, real_code
from cygrad._core.tensor.size cimport make_tuple, read_lengths
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.tensor cimport SPARSE, catch_up, new_header, seal

# `offset` is in bytes, because a complex tensor and its parts share a storage.
Geometry = namedtuple("Geometry", "shape strides offset dtype")
cdef object geometry_type = Geometry
cdef object new_tuple = tuple.__new__


cpdef object geometry_of(Tensor tensor):
    if tensor is None:
        raise TypeError("expected a tensor, but got None")
    if tensor.flags & SPARSE:
        refuse_sparse("asking where elements lie in memory")
    tensor.storage.placed = True
    return new_tuple(geometry_type, (
        make_tuple(tensor.array.shape, tensor.array.ndim),
        make_tuple(tensor.array.strides, tensor.array.ndim),
        tensor.array.data - tensor.storage.data,
        dtype_of(tensor.array.dtype),
    ))


def span(geometry):
    """The first byte that a geometry touches, and the one after its last."""
    shape, strides, offset, dtype = geometry
    size = itemsize((<DType?>dtype).code)
    start, stop = offset, offset + size
    for length, stride in zip(shape, strides):
        if length == 0:
            return offset, offset
        if stride < 0:
            start += (length - 1) * stride * size
        else:
            stop += (length - 1) * stride * size
    return start, stop


cdef Tensor window(Storage storage, object geometry):
    """A tensor over `storage`, which is refused if it would reach outside."""
    cdef int64_t dims[2 * MAX_DIMS]
    cdef Tensor tensor
    storage.placed = True
    shape, strides, offset, dtype = geometry
    cdef int code = (<DType?>dtype).code
    cdef int i, ndim = read_lengths(shape, dims)
    if read_lengths(strides, dims + MAX_DIMS) != ndim:
        raise RuntimeError(f"mismatch in length of strides {list(strides)} and shape {list(shape)}")
    shape, strides, offset = make_tuple(dims, ndim), make_tuple(dims + MAX_DIMS, ndim), int(offset)
    start, stop = span((shape, strides, offset, dtype))
    if start == stop:
        offset = min(max(offset, 0), storage.nbytes)
    elif start < 0 or stop > storage.nbytes:
        raise RuntimeError(
            f"sizes {list(shape)}, strides {list(strides)} and storage offset "
            f"{offset // itemsize(code)} are out of bounds for storage of {storage.nbytes} bytes"
        )
    elif (<size_t>storage.data + offset) % itemsize(real_code(code)):
        raise RuntimeError(f"byte offset {offset} is not aligned for {dtype}")
    tensor = new_header(storage, storage.data + <int64_t>offset, code, ndim)
    for i in range(ndim):
        tensor.array.shape[i] = dims[i]
        tensor.array.strides[i] = dims[MAX_DIMS + i]
    seal(tensor)
    return tensor


def all_bytes(Tensor tensor not None):
    """The whole storage behind a tensor."""
    if tensor.flags & SPARSE:
        refuse_sparse("asking for the memory")
    catch_up(tensor)
    return window(tensor.storage, ((tensor.storage.nbytes,), (1,), 0, dtype_of(UINT8)))


def is_row_major(Tensor tensor not None):
    return tensor.array.contiguous and not tensor.flags & SPARSE
