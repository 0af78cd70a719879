from libc.stdint cimport int8_t, int64_t, uint8_t


cdef extern from "abi.h" namespace "cygrad" nogil:
    enum:
        MAX_DIMS
        MAX_INPUTS

    enum:
        BOOL
        UINT8
        INT8
        UINT16
        INT16
        UINT32
        INT32
        UINT64
        INT64
        FLOAT16
        BFLOAT16
        FLOAT32
        FLOAT64
        COMPLEX64
        COMPLEX128
        DTYPE_COUNT

    enum:
        KIND_BOOL
        KIND_INT
        KIND_FLOAT
        KIND_COMPLEX

    ctypedef struct DTypeInfo:
        const char* name
        const char* stored
        const char* word
        int kind, digits, exponent_bits
        bint is_signed

    const DTypeInfo* DTYPES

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

    ctypedef void (*Loop)(void* out, const void* const* inputs, int64_t n) noexcept

    ctypedef struct Kernel:
        const char* name
        const char* source
        int input_count
        int cost
        int8_t operands[MAX_INPUTS]
        void* device_cache

    int64_t itemsize(int dtype) noexcept
    int kind_of(int dtype) noexcept
    bint is_narrow(int dtype) noexcept
    int lane_of(int dtype) noexcept


# launch.h explains these.
cdef extern from "launch.h" namespace "cygrad" nogil:
    enum:
        MAX_OPERANDS
        BRIEF

    enum:
        DRAWS
        MAY_RAISE
        CALLS_PYTHON

    enum:
        CPU_KIND
        CUDA_KIND

    enum FailureKind:
        MEMORY_FAILURE
        RUNTIME_FAILURE
        INDEX_FAILURE
        VALUE_FAILURE
        UNIMPLEMENTED_FAILURE
        CALLERS_FAILURE

    ctypedef struct Primitive:
        const char* name
        const char* signature
        unsigned reads, writes, flags
        const void* found[2]

    ctypedef union Word:
        int64_t integer
        double real
        const void* address

    ctypedef struct Launch:
        Primitive* primitive
        int count, word_count
        const Word* words
        void* object
        const Array* operands[MAX_OPERANDS]
        void* storages[MAX_OPERANDS]

    ctypedef struct Failure:
        FailureKind kind
        char message[240]

    ctypedef struct Routine:
        bint (*run)(const Launch*, Failure*) noexcept nogil
        int64_t work
        bint multiplies


# The primitives that all else is composed of. Each is given with its operands, then its parameters.
#
# The caller has checked shapes, dims and dtypes. Any array may be empty, 0-d or strided, unless it
# is said to be contiguous. An output never overlaps itself or an input, except that `map` may write
# exactly over an input.
#
# Conversion between dtypes follows C, with these additions: anything nonzero is true, complex to
# real keeps the real part, and float to integer goes through int64, or uint64 if only that holds
# it, and is never undefined.
cdef enum Basic:
    # In these three, inputs broadcast, have any dtype, and may be 0-d arrays on the host.
    # (out, source)
    COPY
    # (out, inputs...; Kernel*, dtype) computes in the lane of `dtype`, or in any precision between
    # `dtype` and its lane.
    MAP
    # (out, extent, inputs...; Kernel*, dtype) is `map` over the shape of `extent`, summed into the
    # one element of `out`. `dtype` is floating or complex. On the CPU `out` may instead be any
    # array that a total of chain.h may be.
    MAP_SUM

    # (out, source) are dense and alike, and one of them is on the host. The CPU lacks this.
    TRANSFER

    # (out, source; Reduction, divisor). `out` is contiguous, of any dtype, with the dims of
    # `source` and size 1 in those to reduce. It accumulates in the lane of `out` or wider, and
    # divides floating and complex results. MAXIMUM and MINIMUM propagate NaN, and never get complex
    # numbers, uint64 or empty groups.
    REDUCE
    # (values, indices, source; Reduction, dim) finds the first extreme, or the first NaN. Outputs
    # are laid out as for `reduce`; `values` has the dtype of `source`, and `indices` is int64.
    ARG_REDUCE

    # All arrays are contiguous, with one shape of at least one dim and one floating dtype.
    # (out, source; log, dim)
    SOFTMAX
    # (out, grad, result; log, dim)
    SOFTMAX_BACKWARD

    # (out, left, right, bias): (batch, m, k) times (batch, k, n) into contiguous (batch, m, n), in
    # one dtype other than bool, but `out` may be float32 for narrow factors. A back end may
    # decline a launch that has a bias, a vector of n.
    MATMUL

    # Indexing is two steps. (offsets, index; size, stride, dim, wrap, add, FailureKind) stores, or
    # with `add` adds, index * stride into contiguous int64 `offsets`, to which the integer `index`
    # broadcasts. An index must lie in [0, size), or in [-size, size) with `wrap`, and `size` is
    # positive. If not, the error names the index, `dim` and `size`. A device that runs ahead of the
    # host may raise IndexError at its next synchronisation instead, and `take` and `put` then skip
    # the element.
    LOCATE
    # (out, table, offsets) have one shape, and the first two have one dtype. `table` has stride 0
    # where `offsets` does the moving: out[i] = (&table[i])[offsets[i]].
    TAKE
    # (table, whole, values, offsets; accumulate): (&table[i])[offsets[i]] = values[i], or +=. Of
    # several plain writes to one element, the last in row-major order stays. `whole` is the tensor
    # that is written into.
    PUT

    # (out; Distribution) fills contiguous float32 or float64, or int64 for BITS. The launch's
    # object has the `_stream` to advance: a `random_state`, which the generator can save.
    RANDOM

    # Only the CPU has the rest.
    # (flags) raises the launch's object unless all are true.
    CHECK
    # (out; start, step) and (out; start, step, last?) fill a contiguous int64 or float64 vector.
    COUNT_INTEGERS
    COUNT_REALS
    BASIC_COUNT


cdef Primitive* basics[<int>BASIC_COUNT]
cdef Primitive* declare(str name, str signature, unsigned flags) except NULL


cdef inline Primitive* basic(Basic which) noexcept:
    return basics[<int>which]


# All that the core asks of a device; there is one instance for each. It knows nothing of tensors
# or graphs. Methods are called with the GIL.
cdef class Backend:
    # Memory. `release` gets the size that was asked for, and may come from any thread.
    cdef char* allocate(self, size_t nbytes) except NULL
    cdef void release(self, char* data, size_t nbytes) noexcept

    # Arrays of the module that `array_module()` returns. `expose` makes one over existing memory,
    # which keeps `owner` alive, and has a dtype that NumPy has; `address` is the way back.
    cdef object expose(self, const Array* array, object owner, bint writable)
    cdef char* address(self, object array) except? NULL

    # Whether it has a kernel for some launches of the primitive, and then for this one. If not,
    # the caller uses a decomposition.
    cdef bint offers(self, Primitive* primitive) except -1
    cdef bint find(self, const Launch* work, Routine* routine) except -1
    # For a routine that has no function of its own, since it needs Python.
    cdef int run(self, const Launch* work) except -1
    # What a launch of `map` would call on adjacent elements, if the host can call it too.
    cdef Loop loop_of(self, const Kernel* kernel, int dtype) noexcept

    # These nest, and come in pairs around a routine that `multiplies`.
    cdef int hold_blas(self) except -1
    cdef int resume_blas(self) except -1
