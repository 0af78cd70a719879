"""Matrix products: cuBLAS, and a kernel of our own for what it cannot do or is slow to start."""

from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t

from cygrad._backends.cuda.arguments cimport ProductArguments, Walk
from cygrad._backends.cuda.context cimport require_device
from cygrad._backends.cuda.driver cimport (
    BLAS_OUT_OF_MEMORY,
    BRAIN_16,
    COMPLEX_32,
    COMPLEX_64,
    COMPUTE_32,
    COMPUTE_64,
    COMPUTE_TF32,
    DEFAULT_ALGORITHM,
    FULL_PRECISION_SUMS,
    REAL_16,
    REAL_32,
    REAL_64,
)
from cygrad._backends.cuda.pointwise cimport copy
from cygrad._backends.interface cimport (
    BFLOAT16,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    itemsize,
)

from cygrad._backends.cuda import libraries, properties, sources
from cygrad._backends.cuda.errors import OutOfMemoryError

cdef enum:
    # A product within both limits is bound by its launch.
    SMALL_DEPTH = 64
    SMALL_WORK = 1 << 19

# The factors of the product and of the old result, as complex numbers and so as real ones too.
cdef extern from *:
    """
    union alignas(16) Scales {
        float singles[4];
        double doubles[4];
    };
    """
    ctypedef union Scales:
        float singles[4]
        double doubles[4]


# A batch of row-major matrices, or of their transposes.
cdef struct Factor:
    char* data
    bint transposed
    int64_t leading
    int64_t batch_stride
    size_t copied_bytes  # Zero unless `data` is a temporary copy.


cdef int multiply_directly(
    Context context, const Array* out, const Array* left, const Array* right, const Array* bias
) except -1:
    cdef Walk walk
    cdef ProductArguments arguments
    walk.start(out.shape, 3)
    walk.add(left)
    walk.add(right)
    arguments.left_step, arguments.right_step = walk.strides[0][0], walk.strides[1][1]
    walk.strides[0][0] = walk.strides[1][1] = 0
    walk.describe(&arguments.extent, arguments.operands, 0)
    arguments.depth = left.shape[2]
    arguments.out = out.data
    arguments.bias = <char*>NULL if bias == NULL else bias.data
    arguments.bias_step = 0 if bias == NULL else bias.strides[0] * itemsize(bias.dtype)
    function = context.function((sources.product, left.dtype, out.dtype))
    return context.spread(function, &arguments, out.numel)


cdef int check(int status) except -1:
    if status == BLAS_OUT_OF_MEMORY:
        raise OutOfMemoryError("CUDA out of memory: cuBLAS has no room for its workspace")
    if status != 0:
        raise RuntimeError(f"cuBLAS failed with status {status}")
    return 0


cdef int start_blas(Context context) except -1:
    cdef void* handle
    cdef const char* missing = context.blas.bind(<void*><size_t>libraries.blas_handle())
    if missing:
        raise RuntimeError(f"cuBLAS lacks {missing.decode()}: install a newer one")
    context.activate()
    check(context.blas.cublasCreate_v2(&handle))
    check(context.blas.cublasSetMathMode(handle, FULL_PRECISION_SUMS))
    context.blas_handle = handle
    return 0


cdef inline bint is_aligned(const Array* array) noexcept:
    return <size_t>array.data % itemsize(array.dtype) == 0


cdef bint fits(Factor* factor, const Array* array, int outer, int inner) noexcept:
    """Whether dim `inner` is adjacent in memory, and dim `outer` steps over it."""
    factor.transposed = inner == 1
    factor.leading = array.strides[outer] if array.shape[outer] > 1 else array.shape[inner]
    return (
        (array.shape[inner] == 1 or array.strides[inner] == 1)
        and array.shape[inner] <= factor.leading <= INT_MAX
    )


cdef int prepare(Context context, Factor* factor, const Array* array) except -1:
    cdef int64_t shape[3]
    cdef int64_t strides[3]
    factor.data = array.data
    factor.batch_stride = array.strides[0] if array.shape[0] > 1 else 0
    if is_aligned(array) and factor.batch_stride >= 0:
        if fits(factor, array, 1, 2) or fits(factor, array, 2, 1):
            return 0
    shape[0] = array.shape[0] if factor.batch_stride else 1
    shape[1], shape[2] = array.shape[1], array.shape[2]
    strides[0], strides[1], strides[2] = shape[1] * shape[2], shape[2], 1
    cdef Array source = array[0]
    source.shape = shape
    source.numel = shape[0] * strides[0]
    cdef Array packed = source
    packed.strides = strides
    packed.data = factor.data = context.memory.allocate(source.numel * itemsize(array.dtype))
    factor.copied_bytes = source.numel * itemsize(array.dtype)
    factor.transposed = False
    factor.leading = shape[2]
    factor.batch_stride = strides[0] if factor.batch_stride else 0
    return copy(context, &packed, &source)


cdef int blas_type(int dtype) noexcept:
    if dtype == FLOAT16:
        return REAL_16
    if dtype == BFLOAT16:
        return BRAIN_16
    if dtype == FLOAT32:
        return REAL_32
    if dtype == FLOAT64:
        return REAL_64
    return COMPLEX_32 if dtype == COMPLEX64 else COMPLEX_64


cdef int call_blas(
    Context context, const Array* out, Factor* left, Factor* right, int depth, int factor_dtype,
    double scale, bint adds, bint exact,
) except -1:
    # cuBLAS is column-major, so it is asked for the transpose: right' times left'.
    cdef int batch = out.shape[0], rows = out.shape[1], columns = out.shape[2]
    cdef int stored = blas_type(factor_dtype), written = blas_type(out.dtype)
    cdef bint wide = out.dtype == FLOAT64 or out.dtype == COMPLEX128
    cdef int computed = COMPUTE_64 if wide else COMPUTE_32
    cdef int leading = out.strides[1] if rows > 1 else columns
    cdef Scales scales
    if wide:
        scales.doubles = [scale, 0, adds, 0]
    else:
        scales.singles = [scale, 0, adds, 0]
    cdef const void* of_new = &scales
    cdef const void* of_old = <const char*>of_new + 2 * (sizeof(double) if wide else sizeof(float))
    if factor_dtype in (FLOAT32, COMPLEX64) and not exact and properties.allows_tf32:
        computed = COMPUTE_TF32 if context.capability >= 80 else computed
    cdef void* stream = context.stream()
    check(context.blas.cublasSetStream_v2(context.blas_handle, stream))
    if batch == 1:
        return check(context.blas.cublasGemmEx(
            context.blas_handle, right.transposed, left.transposed, columns, rows, depth, of_new,
            right.data, stored, right.leading, left.data, stored, left.leading,
            of_old, out.data, written, leading, computed, DEFAULT_ALGORITHM,
        ))
    return check(context.blas.cublasGemmStridedBatchedEx(
        context.blas_handle, right.transposed, left.transposed, columns, rows, depth, of_new,
        right.data, stored, right.leading, right.batch_stride,
        left.data, stored, left.leading, left.batch_stride,
        of_old, out.data, written, leading, out.strides[0],
        batch, computed, DEFAULT_ALGORITHM,
    ))


cdef int multiply(
    Context context, const Array* out, const Array* left, const Array* right, double scale,
    bint adds, bint exact,
) except -1:
    cdef Factor first, second
    if context.blas_handle == NULL:
        start_blas(context)
    first.copied_bytes = second.copied_bytes = 0
    try:
        prepare(context, &first, left)
        prepare(context, &second, right)
        return call_blas(
            context, out, &first, &second, left.shape[2], left.dtype, scale, adds, exact
        )
    finally:
        if first.copied_bytes:
            context.memory.release(first.data, first.copied_bytes)
        if second.copied_bytes:
            context.memory.release(second.data, second.copied_bytes)


cdef int matmul(
    Context context, const Array* out, const Array* left, const Array* right, const Array* bias
) except -1:
    cdef int64_t depth = left.shape[2]
    cdef int64_t strides[3]
    if out.numel == 0:
        return 0
    require_device(out)
    require_device(left)
    require_device(right)
    if bias != NULL:
        require_device(bias)
    if (
        out.dtype <= INT64
        or depth <= SMALL_DEPTH and out.numel * depth <= SMALL_WORK
        or max(out.shape[0], out.shape[1], out.shape[2], depth) > INT_MAX
        or not is_aligned(out)
    ):
        return multiply_directly(context, out, left, right, bias)
    cdef Array rows = out[0]  # A dim of length 1 may have come with any stride.
    strides[0], strides[1], strides[2] = out.shape[1] * out.shape[2], out.shape[2], 1
    rows.strides = strides
    if bias != NULL:  # cuBLAS adds it before it rounds.
        copy(context, &rows, bias)
    return multiply(context, &rows, left, right, 1, bias != NULL, False)
