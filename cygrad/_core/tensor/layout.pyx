"""Shapes and strides at work: broadcasting, overlap, and copies that know nothing of history."""

from cpython.complex cimport PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport uint8_t, uint64_t, uintptr_t
from libc.stdlib cimport llabs

from cygrad._backends.interface cimport (
    BOOL, COMPLEX64, COMPLEX128, COPY, DTYPES, FLOAT16, FLOAT64, INT64, MAX_DIMS, REDUCE, SUM,
    TRANSFER, UINT64, Launch, Word, basic, itemsize,
)
from cygrad._core.dispatch.launch cimport add, add_as, add_constant, begin, launch
from cygrad._core.tensor.devices cimport host, meta
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.tensor cimport allocate, has_shape, refuse_batch

cdef object LEAST_INT64 = -(<object>1 << 63), BEYOND_INT64 = <object>1 << 63


cdef int read_number(object number, Scalar* into) except -1:
    """An int beyond int64 and uint64 is read as a float."""
    cdef Array* array = &into.array
    cdef int64_t whole
    cdef int overflow
    array.data = <char*>into.value
    array.shape = array.strides = NULL
    array.numel = 1
    array.ndim = 0
    array.contiguous = array.on_host = True
    array.dtype = FLOAT64
    if isinstance(number, float):
        into.value[0] = PyFloat_AS_DOUBLE(number)
    elif number is True or number is False:
        array.dtype = BOOL
        (<uint8_t*>array.data)[0] = number is True
    elif isinstance(number, int):
        whole = PyLong_AsLongLongAndOverflow(number, &overflow)
        if overflow > 0 and number.bit_length() == 64:
            array.dtype = UINT64
            (<uint64_t*>array.data)[0] = number
        elif overflow:
            into.value[0] = number
        else:
            array.dtype = INT64
            (<int64_t*>array.data)[0] = whole
    elif isinstance(number, complex):
        array.dtype = COMPLEX128
        into.value[0] = PyComplex_RealAsDouble(number)
        into.value[1] = PyComplex_ImagAsDouble(number)
    else:
        raise TypeError(f"expected a number, but got {type(number).__name__}")
    return 0


cdef int check_fits(object number, int dtype) except -1:
    """Refuse a number that a tensor of `dtype` could only hold as some other value."""
    cdef int bits = 8 * itemsize(dtype)
    if dtype == BOOL or dtype >= COMPLEX64:
        return 0
    if isinstance(number, complex):
        fits = number.imag == 0
    elif dtype >= FLOAT16:
        return 0
    elif dtype == INT64:
        fits = LEAST_INT64 <= number < BEYOND_INT64
    else:
        limit = (<object>1) << (bits - DTYPES[dtype].is_signed)
        fits = max(-limit, LEAST_INT64) <= number < limit
    if not fits:
        raise RuntimeError(
            f"value {number} cannot be converted to type {dtype_of(dtype)._name} without overflow"
        )
    return 0


cdef int broadcast_into(int64_t* shape, int ndim, const Array* array) except -1:
    """Widen `shape` until `array` fits, and return its new number of dims."""
    cdef int i, shift = array.ndim - ndim
    cdef int64_t length
    if shift > 0:
        for i in reversed(range(array.ndim)):
            shape[i] = shape[i - shift] if i >= shift else 1
        ndim = array.ndim
    for i in reversed(range(ndim - array.ndim, ndim)):
        length = array.shape[i - ndim + array.ndim]
        if shape[i] == 1:
            shape[i] = length
        elif length != 1 and length != shape[i]:
            raise RuntimeError(
                f"The size of tensor a ({shape[i]}) must match the size of tensor b ({length}) "
                f"at non-singleton dimension {i}"
            )
    return ndim


cdef bint broadcasts_to(const Array* array, int ndim, const int64_t* shape) noexcept:
    cdef int i
    if array.ndim > ndim:
        return False
    for i in range(array.ndim):
        if array.shape[i] != 1 and array.shape[i] != shape[i + ndim - array.ndim]:
            return False
    return True


cdef void order_dims(const Array* array, int* order) noexcept:
    """From the smallest stride to the largest; equal strides keep row-major order."""
    cdef int i, place, dim
    for i in range(array.ndim):
        dim = array.ndim - 1 - i
        place = i
        while place and llabs(array.strides[order[place - 1]]) > llabs(array.strides[dim]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = dim


cdef bint is_dense(const Array* array) noexcept:
    """Whether some order of the dims is contiguous."""
    cdef int order[MAX_DIMS]
    cdef int64_t step = 1
    cdef int i
    if array.contiguous:
        return True
    order_dims(array, order)
    for i in range(array.ndim):
        if array.shape[order[i]] != 1 and array.strides[order[i]] != step:
            return False
        step *= array.shape[order[i]]
    return True


cdef bint has_repeats(const Array* array) noexcept:
    """Whether two indices may lead to one element. False is certain."""
    cdef int order[MAX_DIMS]
    cdef int64_t reach = 0
    cdef int i, dim
    if array.contiguous:
        return False
    order_dims(array, order)
    for i in range(array.ndim):
        dim = order[i]
        if array.shape[dim] != 1:
            if llabs(array.strides[dim]) <= reach:
                return True
            reach += (array.shape[dim] - 1) * llabs(array.strides[dim])
    return False


cdef bint same_strides(const Array* first, const Array* second) noexcept:
    """For arrays of one shape."""
    cdef int i
    for i in range(first.ndim):
        if first.shape[i] != 1 and first.strides[i] != second.strides[i]:
            return False
    return True


cdef void find_span(const Array* array, char** start, char** stop) noexcept:
    # In integers, because a layout with no memory has a null pointer, which C may not offset.
    cdef uintptr_t first = <uintptr_t>array.data, last = first
    cdef int64_t size = itemsize(array.dtype), reach
    cdef int i
    for i in range(array.ndim):
        reach = (array.shape[i] - 1) * array.strides[i] * size
        if reach < 0:
            first += reach
        else:
            last += reach
    start[0], stop[0] = <char*>first, <char*>(last + size)


cdef bint may_overlap(const Array* first, const Array* second) noexcept:
    # By address, because two storages can borrow one buffer.
    cdef char* starts[2]
    cdef char* stops[2]
    if first.numel == 0 or second.numel == 0:
        return False
    find_span(first, &starts[0], &stops[0])
    find_span(second, &starts[1], &stops[1])
    return starts[0] < stops[1] and starts[1] < stops[0]


cdef bint clobbers(const Array* out, const Array* source) noexcept:
    """Whether a pointwise write to `out` could change an element of `source` before it is read."""
    if (
        out.data == source.data
        and out.dtype == source.dtype
        and has_shape(out, source.ndim, source.shape)
        and same_strides(out, source)
    ):
        return False
    return may_overlap(out, source)


cdef Tensor allocate_like(Device device, int dtype, const Array* model):
    """A dense tensor of unset values, whose dims lie in memory in the order of `model`'s."""
    cdef Tensor tensor = allocate(device, dtype, model.ndim, model.shape)
    cdef int order[MAX_DIMS]
    cdef int64_t step = 1
    cdef int i
    if model.contiguous or model.ndim < 2 or has_repeats(model):
        return tensor
    order_dims(model, order)
    for i in range(model.ndim):
        if model.shape[order[i]] != 1 and tensor.array.strides[order[i]] != step:
            tensor.array.contiguous = False
        step *= model.shape[order[i]]
    if not tensor.array.contiguous:
        step = 1
        for i in range(model.ndim):
            tensor.array.strides[order[i]] = step
            step *= model.shape[order[i]]
    return tensor


cdef Tensor converted(Tensor source, Device device, int dtype, bint keep_order):
    """A copy on `device`, which is contiguous unless it keeps the order of the dims."""
    refuse_batch(source)
    cdef Tensor copy = (
        allocate_like(device, dtype, &source.array) if keep_order
        else allocate(device, dtype, source.array.ndim, source.array.shape)
    )
    if source.storage.device is device:
        copy_on_device(copy, source)
    else:
        transfer(copy, source)
    return copy


cdef Tensor duplicate(Tensor source):
    return converted(source, source.storage.device, source.array.dtype, True)


cdef int copy_on_device(Tensor target, Tensor source) except -1:
    cdef Launch work
    begin(&work, basic(COPY), NULL, 0)
    add(&work, target)
    add(&work, source)
    return launch(&work, target.storage.device)


cdef int transfer(Tensor target, Tensor source) except -1:
    """Between devices, into a new dense tensor of the same shape."""
    cdef Tensor staged = source
    cdef int dtype = target.array.dtype
    cdef Launch work
    if target.array.numel == 0:
        return 0
    if target.storage.device is meta:
        return 0
    if not (source.array.on_host or target.array.on_host):
        return transfer(target, converted(source, host, dtype, True))
    if source.array.dtype != dtype or not same_strides(&source.array, &target.array):
        staged = allocate_like(source.storage.device, dtype, &target.array)
        copy_on_device(staged, source)
    begin(&work, basic(TRANSFER), NULL, 0)
    add(&work, target)
    add(&work, staged)
    return launch(&work, target.storage.device if staged.array.on_host else staged.storage.device)


cdef int copy_into(Tensor target, Tensor source) except -1:
    """Broadcast, convert and move `source` into `target`, which it may overlap."""
    refuse_batch(target)
    refuse_batch(source)
    if source.storage.device is not target.storage.device:
        if source.array.ndim or not source.array.on_host:
            source = converted(source, target.storage.device, source.array.dtype, True)
    elif clobbers(&target.array, &source.array):
        source = duplicate(source)
    if not broadcasts_to(&source.array, target.array.ndim, target.array.shape):
        raise RuntimeError(
            f"shape {list(make_tuple(source.array.shape, source.array.ndim))} cannot be broadcast "
            f"to the output's shape {list(make_tuple(target.array.shape, target.array.ndim))}"
        )
    if target.array.data == source.array.data and may_overlap(&target.array, &source.array):
        return 0
    return copy_on_device(target, source)


cdef int fill(Tensor target, object number) except -1:
    cdef Scalar scalar
    read_number(number, &scalar)
    return fill_from(target, &scalar.array)


cdef int fill_from(Tensor target, const Array* constant) except -1:
    """From host memory that is no tensor's. For a target on another device it is one value."""
    cdef Launch work
    refuse_batch(target)
    begin(&work, basic(COPY), NULL, 0)
    add(&work, target)
    add_constant(&work, constant)
    return launch(&work, target.storage.device)


cdef Tensor summed_to(Tensor source, int dtype, int ndim, const int64_t* shape):
    """Undo broadcasting from `shape`, which the caller has checked."""
    cdef Tensor total = allocate(source.storage.device, dtype, ndim, shape)
    cdef Array padded = total.array
    cdef int64_t dims[2 * MAX_DIMS]
    cdef int i, extra = source.array.ndim - ndim
    padded.ndim = source.array.ndim
    padded.shape = dims
    padded.strides = dims + MAX_DIMS
    for i in range(padded.ndim):
        padded.shape[i] = 1 if i < extra else shape[i - extra]
        padded.strides[i] = total.array.numel if i < extra else total.array.strides[i - extra]
    reduce_into(total, &padded, source, SUM, 1)
    return total


cdef int reduce_into(
    Tensor out, const Array* kept, Tensor source, Reduction kind, double divisor
) except -1:
    """`kept` is `out` with a dim of length 1 for each that is reduced."""
    cdef Launch work
    cdef Word words[2]
    words[0].integer, words[1].real = kind, divisor
    begin(&work, basic(REDUCE), words, 2)
    add_as(&work, out, kept)
    add(&work, source)
    return launch(&work, source.storage.device)
