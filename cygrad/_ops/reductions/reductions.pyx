"""Reductions that the back ends compute, and spreading their gradients back."""

from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.interface cimport (
    ARG_REDUCE, COMPLEX64, FLOAT16, INT64, MAXIMUM, MAX_DIMS, MINIMUM, PRODUCT, SOFTMAX,
    SOFTMAX_BACKWARD, SUM, UINT64, Array, Launch, Reduction, Word, basic,
)
from cygrad._core.dispatch.launch cimport add, add_as, begin, launch
from cygrad._core.tensor.dtypes cimport dtype as DType, dtype_of
from cygrad._core.tensor.layout cimport converted, reduce_into
from cygrad._core.tensor.size cimport count_elements, make_tuple, read_lengths, wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, allocate, has_shape

from cygrad._core.registry import ops


cdef uint64_t chosen_dims(object dims, int ndim) except? 0:
    """A bit for each dim; None or an empty list stands for all."""
    cdef uint64_t chosen = 0
    cdef int axis
    if type(dims) is int:
        return <uint64_t>1 << wrap_dim(dims, ndim)
    if not dims:
        return ~chosen
    for dim in dims:
        axis = wrap_dim(dim, ndim)
        if chosen >> axis & 1:
            raise RuntimeError(f"dim {axis} appears multiple times in the list of dims")
        chosen |= <uint64_t>1 << axis
    return chosen


# A result as the back end sees it: with a dim of length 1 for each that is reduced.
ctypedef struct Kept:
    Array array
    int64_t shape[MAX_DIMS]
    int64_t strides[MAX_DIMS]


cdef Tensor new_result(Tensor source, uint64_t chosen, bint keepdim, int dtype, Kept* kept):
    cdef int64_t shape[MAX_DIMS]
    cdef int64_t step = 1
    cdef int i, ndim = 0
    for i in range(source.array.ndim):
        kept.shape[i] = 1 if chosen >> i & 1 else source.array.shape[i]
        if keepdim or not chosen >> i & 1:
            shape[ndim] = kept.shape[i]
            ndim += 1
    for i in reversed(range(source.array.ndim)):
        kept.strides[i] = step
        step *= kept.shape[i] or 1
    cdef Tensor out = allocate(source.storage.device, dtype, ndim, shape)
    kept.array = out.array
    kept.array.ndim = source.array.ndim
    kept.array.shape = kept.shape
    kept.array.strides = kept.strides
    return out


cdef int64_t group_size(const int64_t* shape, int ndim, uint64_t chosen) noexcept:
    cdef int64_t count = 1
    cdef int i
    for i in range(ndim):
        if chosen >> i & 1:
            count *= shape[i]
    return count


cdef Tensor accumulate(
    Reduction kind, Tensor source, dims, bint keepdim, DType dtype, bint average
):
    cdef Kept kept
    cdef uint64_t chosen = chosen_dims(dims, source.array.ndim)
    cdef int code = max(source.array.dtype, <int>INT64) if dtype is None else dtype.code
    if average and code < FLOAT16:
        raise RuntimeError(
            "mean(): could not infer output dtype. Input dtype must be either a floating point "
            f"or complex dtype. Got: {source.dtype if dtype is None else dtype}"
        )
    if code < source.array.dtype:  # Each element is converted before it is added.
        source = converted(source, source.storage.device, code, True)
    out = new_result(source, chosen, keepdim, code, &kept)
    reduce_into(
        out, &kept.array, source, kind,
        group_size(source.array.shape, source.array.ndim, chosen) if average else 1,
    )
    return out


def sum(Tensor self not None, dim=None, keepdim=False, DType dtype=None):
    return accumulate(SUM, self, dim, keepdim, dtype, False)


def sum_all(Tensor self not None, DType dtype):
    return accumulate(SUM, self, None, False, dtype, False)


def mean(Tensor self not None, dim, keepdim, DType dtype):
    return accumulate(SUM, self, dim, keepdim, dtype, True)


def mean_all(Tensor self not None, DType dtype):
    return accumulate(SUM, self, None, False, dtype, True)


def prod(Tensor self not None, dim, keepdim, DType dtype):
    return accumulate(PRODUCT, self, dim, keepdim, dtype, False)


cdef uint64_t dims_of_extreme(Tensor source, dims) except? 0:
    cdef uint64_t chosen = chosen_dims(dims, source.array.ndim)
    if source.array.dtype >= COMPLEX64:
        raise NotImplementedError(f"{source.dtype} has no order, so no largest or smallest element")
    if source.array.dtype == UINT64:  # It would be compared as int64.
        raise NotImplementedError(f"extremes are not implemented for {source.dtype}; use long()")
    if group_size(source.array.shape, source.array.ndim, chosen) == 0:
        if dims is None or dims == ():
            raise RuntimeError("Expected reduction dim to be specified for input.numel() == 0.")
        raise IndexError(f"Expected reduction dim {dims} to have non-zero size.")
    return chosen


cdef Tensor extreme(Reduction kind, Tensor source, dims, bint keepdim):
    cdef Kept kept
    out = new_result(source, dims_of_extreme(source, dims), keepdim, source.array.dtype, &kept)
    reduce_into(out, &kept.array, source, kind, 1)
    return out


def amax(Tensor self not None, dim=None, keepdim=False):
    return extreme(MAXIMUM, self, dim, keepdim)


def amin(Tensor self not None, dim=None, keepdim=False):
    return extreme(MINIMUM, self, dim, keepdim)


cdef tuple first_extreme(Reduction kind, Tensor source, dim, bint keepdim):
    cdef Kept kept_values, kept_indices
    cdef int axis = wrap_dim(dim, source.array.ndim)
    cdef uint64_t chosen = dims_of_extreme(source, axis)
    if source.array.ndim == 0:
        source, keepdim = ops.unsqueeze(source, 0), False
    values = new_result(source, chosen, keepdim, source.array.dtype, &kept_values)
    indices = new_result(source, chosen, keepdim, INT64, &kept_indices)
    cdef Launch work
    cdef Word words[2]
    words[0].integer, words[1].integer = kind, axis
    begin(&work, basic(ARG_REDUCE), words, 2)
    add_as(&work, values, &kept_values.array)
    add_as(&work, indices, &kept_indices.array)
    add(&work, source)
    launch(&work, source.storage.device)
    return values, indices


def max_along(Tensor self not None, dim, keepdim):
    return first_extreme(MAXIMUM, self, dim, keepdim)


def min_along(Tensor self not None, dim, keepdim):
    return first_extreme(MINIMUM, self, dim, keepdim)


def unset_result(Tensor self not None, dim, bint keepdim):
    """Room for a reduction's result."""
    cdef Kept kept
    return new_result(self, chosen_dims(dim, self.array.ndim), keepdim, self.array.dtype, &kept)


def count(shape, dim):
    """How many elements each result of a reduction stands for."""
    cdef int64_t lengths[MAX_DIMS]
    cdef int ndim = read_lengths(shape, lengths)
    count_elements(lengths, ndim)
    return group_size(lengths, ndim, chosen_dims(dim, ndim))


cpdef object restore(reduced, shape, dim, keepdim):
    """A reduction's result or gradient, with its reduced dims back at length 1."""
    cdef int64_t lengths[MAX_DIMS]
    cdef int i, ndim
    if keepdim or (<Tensor?>reduced).array.ndim == 0:
        return reduced
    ndim = read_lengths(shape, lengths)
    cdef uint64_t chosen = chosen_dims(dim, ndim)
    for i in range(ndim):
        if chosen >> i & 1:
            lengths[i] = 1
    shape = make_tuple(lengths, ndim)
    return (ops.view if (<Tensor>reduced).array.contiguous else ops.reshape)(reduced, shape)


def spread(grad, shape, dim, keepdim):
    return ops.expand(restore(grad, shape, dim, keepdim), shape)


cdef Tensor packed(Tensor tensor, int dtype):
    """Contiguous, and with at least one dim."""
    if not tensor.array.contiguous or tensor.array.dtype != dtype:
        tensor = converted(tensor, tensor.storage.device, dtype, False)
    return tensor if tensor.array.ndim else ops.unsqueeze(tensor, 0)


cdef Tensor softmax_result(Tensor model, Array* flat):
    if not FLOAT16 <= model.array.dtype < COMPLEX64:
        raise NotImplementedError(f"softmax is not implemented for {dtype_of(model.array.dtype)}")
    cdef Tensor out = allocate(
        model.storage.device, model.array.dtype, model.array.ndim, model.array.shape
    )
    flat.data = out.array.data
    return out


def softmax(Tensor self not None, dim, bint log):
    cdef int axis = wrap_dim(dim, self.array.ndim)
    cdef Tensor source = packed(self, self.array.dtype)
    cdef Array flat = source.array
    out = softmax_result(self, &flat)
    cdef Launch work
    cdef Word words[2]
    words[0].integer, words[1].integer = log, axis
    begin(&work, basic(SOFTMAX), words, 2)
    add_as(&work, out, &flat)
    add(&work, source)
    launch(&work, out.storage.device)
    return out


def softmax_backward(Tensor grad not None, Tensor result not None, dim, bint log):
    cdef int axis = wrap_dim(dim, result.array.ndim)
    if not has_shape(&grad.array, result.array.ndim, result.array.shape) or (
        grad.storage.device is not result.storage.device
    ):
        raise RuntimeError(
            f"a gradient of shape {grad.shape} does not fit a result of {result.shape}"
        )
    cdef Tensor incoming = packed(grad, result.array.dtype)
    cdef Tensor saved = packed(result, result.array.dtype)
    cdef Array flat = saved.array
    out = softmax_result(result, &flat)
    cdef Launch work
    cdef Word words[2]
    words[0].integer, words[1].integer = log, axis
    begin(&work, basic(SOFTMAX_BACKWARD), words, 2)
    add_as(&work, out, &flat)
    add(&work, incoming)
    add(&work, saved)
    launch(&work, out.storage.device)
    return out
