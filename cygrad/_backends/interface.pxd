from libc.stdint cimport int8_t, int64_t, uint8_t


cdef extern from "abi.h" namespace "cygrad" nogil:
    enum:
        MAX_DIMS
        MAX_INPUTS

    enum:
        BOOL
        UINT8
        INT8
        INT16
        INT32
        INT64
        FLOAT16
        FLOAT32
        FLOAT64
        COMPLEX64
        COMPLEX128
        DTYPE_COUNT

    enum Reduction:
        SUM
        PRODUCT
        MAXIMUM
        MINIMUM

    enum Distribution:
        UNIFORM
        NORMAL
        BITS

    ctypedef struct Array:
        char* data
        int64_t* shape
        int64_t* strides
        int64_t numel
        int ndim
        uint8_t dtype
        bint contiguous
        bint on_host

    ctypedef struct Kernel:
        const char* name
        const char* source
        int input_count
        int cost
        int8_t operands[MAX_INPUTS]
        void* device_cache

    int64_t itemsize(int dtype) noexcept
    int lane_of(int dtype) noexcept


# All that the core asks of a device; there is one instance for each. It knows nothing of tensors
# or graphs. Methods are called with the GIL, and may release it around real work.
#
# The caller has checked shapes, dims and dtypes, and keeps memory and headers alive and unchanged.
# Any array may be empty, 0-d or strided, unless it is said to be contiguous. An output never
# overlaps itself or an input, except that `map` may write exactly over an input.
#
# Conversion between dtypes follows C, with these additions: anything nonzero is true, complex to
# real keeps the real part, and float to integer goes through int64 and is never undefined.
cdef class Backend:
    # Memory. `release` gets the size that was asked for, and may come from any thread.
    cdef char* allocate(self, size_t nbytes) except NULL
    cdef void release(self, char* data, size_t nbytes) noexcept
    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1
    cdef int download(self, char* host, const char* source, size_t nbytes) except -1

    # The long tail works on arrays of the module that `array_module()` returns. `expose` makes
    # one over existing memory, which keeps `owner` alive; `address` is the way back.
    cdef object expose(self, const Array* array, object owner, bint writable)
    cdef char* address(self, object array) except? NULL

    # In these three, inputs broadcast, have any dtype, and may be 0-d arrays on the host.
    cdef int copy(self, const Array* out, const Array* source) except -1
    # Computes in the lane of `dtype`, or in any precision between `dtype` and its lane.
    cdef int map(self, Kernel* kernel, int dtype, const Array* out, const Array** inputs) except -1
    # `map` over the shape of `extent` (whose data is not read), summed into the one element of
    # `out`. `dtype` is floating or complex.
    cdef int map_sum(
        self, Kernel* kernel, int dtype, const Array* out, const Array* extent, const Array** inputs
    ) except -1

    # `out` is contiguous, of any dtype, with the dims of `source` and size 1 in those to reduce.
    # It accumulates in the lane of `out` or wider, and divides floating and complex results by
    # `divisor`. MAXIMUM and MINIMUM propagate NaN, and never get complex or empty groups.
    cdef int reduce(
        self, Reduction kind, const Array* out, const Array* source, double divisor
    ) except -1
    # The first extreme (or first NaN) along `dim`. Outputs are laid out as for `reduce`;
    # `values` has the dtype of `source`, and `indices` is int64.
    cdef int arg_reduce(
        self, Reduction kind, const Array* values, const Array* indices, const Array* source,
        int dim,
    ) except -1

    # All arrays are contiguous, with one shape of at least one dim and one floating dtype.
    cdef int softmax(self, bint log, const Array* out, const Array* source, int dim) except -1
    cdef int softmax_backward(
        self, bint log, const Array* out, const Array* grad, const Array* result, int dim
    ) except -1

    # (batch, m, k) times (batch, k, n) into contiguous (batch, m, n), in one dtype other than bool.
    cdef int matmul(self, const Array* out, const Array* left, const Array* right) except -1

    # Indexing is two steps. `locate` turns indices into element offsets: it stores (or with `add`,
    # adds) index * stride into contiguous int64 `offsets`, to which the integer `index` broadcasts.
    # An index must lie in [0, size), or in [-size, size) with `wrap`, and `size` is positive. If
    # not, IndexError names the index, `dim` and `size`. A device that runs ahead of the host may
    # raise it at its next synchronisation instead, and `take` and `put` then skip the element.
    cdef int locate(
        self, const Array* offsets, const Array* index, int64_t size, int64_t stride, int dim,
        bint wrap, bint add
    ) except -1
    # All three arrays have one shape, and the two that hold values have one dtype. `table` has
    # stride 0 where `offsets` does the moving: out[i] = (&table[i])[offsets[i]].
    cdef int take(self, const Array* out, const Array* table, const Array* offsets) except -1
    # (&table[i])[offsets[i]] = values[i], or += with `accumulate`. Of several plain writes to one
    # element, the last in row-major order stays. `whole` is the tensor that is written into.
    cdef int put(
        self, const Array* table, const Array* values, const Array* offsets, bint accumulate,
        const Array* whole
    ) except -1

    # Fills contiguous `out` (float32 or float64; int64 for BITS), and advances `state`, which
    # comes from `random_state(seed)` and can be copied with `copy.deepcopy`.
    cdef int random(self, Distribution kind, const Array* out, object state) except -1
