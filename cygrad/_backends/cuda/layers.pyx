"""Runs the launchers in launchers/: those of layers, losses, optimisers and solvers."""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libcpp cimport bool as flag
from libcpp.string cimport string
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from cygrad._backends.cuda cimport pointwise, products
from cygrad._backends.cuda.arguments cimport IndexFault
from cygrad._backends.interface cimport Array, declare

from cygrad._backends.cuda import sources


cdef extern from "launchers/table.h" namespace "cygrad::cuda":
    int64_t block_bytes

    cppclass Function:
        const char* header
        string call, preamble

    ctypedef struct Faults:
        unsigned* claim
        IndexFault* first

    cppclass Gpu:
        void* context
        int (*launch_function)(void*, const Function*, void*, int64_t, int, int) except -1
        char* (*allocate_bytes)(void*, size_t) except NULL
        int (*copy_array)(void*, const Array*, const Array*) except -1
        int (*multiply_arrays)(
            void*, const Array*, const Array*, const Array*, double, flag, flag
        ) except -1
        Faults faults
        vector[pair[char*, size_t]] borrowed

    const void* layer_of(Primitive* primitive) noexcept
    bint takes_launch(const Launch* work) except +
    void run_launches(Gpu& gpu, const Launch* launches, int64_t count) except +


# Its words are the address of some launches of one primitive, and their count.
cdef Primitive* TOGETHER = declare("together", ":ii", 0)


def set_block_bytes(unsigned count):
    """Make attention and convolution work in blocks of another size. Return the old one."""
    global block_bytes
    before, block_bytes = block_bytes, count
    return before


cdef int launch_function(
    void* context, const Function* function, void* arguments, int64_t blocks, int threads,
    int splits,
) except -1:
    key = (sources.instance, <bytes>function.header, <bytes>function.call, <bytes>function.preamble)
    cdef void* compiled = (<Context>context).function(key)
    return (<Context>context).launch(compiled, arguments, blocks, threads, splits)


cdef char* allocate_bytes(void* context, size_t nbytes) except NULL:
    return (<Context>context).memory.allocate(nbytes)


cdef int copy_array(void* context, const Array* out, const Array* source) except -1:
    return pointwise.copy(<Context>context, out, source)


cdef int multiply_arrays(
    void* context, const Array* out, const Array* left, const Array* right, double scale, flag adds,
    flag exact,
) except -1:
    return products.multiply(<Context>context, out, left, right, scale, adds, exact)


cdef bint offers(Primitive* primitive) noexcept:
    return primitive == TOGETHER or layer_of(primitive) != NULL


cdef bint takes(const Launch* work) except -1:
    return work.primitive == TOGETHER or takes_launch(work)


cdef int run(Context context, const Launch* work) except -1:
    cdef Gpu gpu
    cdef size_t i
    gpu.context = <PyObject*>context
    gpu.launch_function = launch_function
    gpu.allocate_bytes = allocate_bytes
    gpu.copy_array = copy_array
    gpu.multiply_arrays = multiply_arrays
    gpu.faults.claim, gpu.faults.first = context.fault_claim, context.mapped_fault
    try:
        if work.primitive == TOGETHER:
            run_launches(gpu, <const Launch*>work.words[0].address, work.words[1].integer)
        else:
            run_launches(gpu, work, 1)
    finally:
        for i in range(gpu.borrowed.size()):
            context.memory.release(gpu.borrowed[i].first, gpu.borrowed[i].second)
    return 0
