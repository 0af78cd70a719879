# The structures of kernels/arguments.h, and the helpers of walk.h that fill them.
from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.interface cimport Array, Kernel


cdef extern from "walk.h" namespace "cygrad::cuda" nogil:
    enum:
        THREADS
        MAX_RANK
        INDEXED_PER_THREAD
        SOFTMAX_CHUNK

    enum:
        ADJACENT
        STRIDED
        REPEATED
        BY_VALUE

    ctypedef struct Divider:
        int64_t size

    ctypedef struct Extent:
        int64_t count
        int64_t rank

    ctypedef struct Operand:
        char* data
        int64_t* strides

    ctypedef struct LongestMapArguments:
        int64_t summed
        Extent extent
        Operand* operands

    ctypedef struct Team:
        int size
        int step

    ctypedef struct ReduceArguments:
        Team team
        Extent kept
        Extent reduced
        Operand groups
        Operand members
        char* partials
        char* out
        int64_t out_dtype
        int64_t* indices
        double divisor

    ctypedef struct SoftmaxArguments:
        Team team
        int64_t groups
        int64_t length
        Divider inner
        char* out
        char* source
        char* result

    ctypedef struct IndexFault:
        int64_t index
        int64_t size
        int64_t dim
        int64_t raised

    ctypedef struct LocateArguments:
        Extent extent
        Operand* operands
        int64_t size
        int64_t stride
        int dim
        int wrap
        int add
        unsigned* fault_claim
        IndexFault* fault

    ctypedef struct MoveArguments:
        Extent extent
        Operand* operands
        unsigned long long* winners
        unsigned long long* keys
        int64_t hash_bits
        char* origin

    ctypedef struct ProductArguments:
        Extent extent
        Operand* operands
        int64_t depth
        int64_t left_step
        int64_t right_step
        int64_t bias_step
        char* out
        char* bias

    ctypedef struct RandomArguments:
        uint64_t seed
        uint64_t counter
        int64_t count
        char* out

    cppclass Walk:
        int rank
        int count
        int64_t* sizes
        int64_t** strides
        char** data
        int* dtypes
        void start(const int64_t* shape, int ndim) noexcept
        void add(const Array* array) noexcept
        void sort() noexcept
        void merge() noexcept
        int64_t pieces() noexcept
        void describe(Extent* extent, Operand* operands, int64_t piece) noexcept
        bint packs(int k, int width) noexcept

    int ceil_log2(int64_t count) noexcept
    int64_t ceil_divide(int64_t count, int64_t divisor) noexcept
    int64_t power_of_two(int64_t at_least) noexcept
    int block_size(int64_t threads) noexcept
    Divider divider(int64_t size) noexcept
    bint has_lane(const Kernel* kernel, int dtype) noexcept
    void pass_by_value(Operand* operand, const Array* scalar, int lane) noexcept
    void find_bounds(const Array* array, int64_t* low, int64_t* high) noexcept
