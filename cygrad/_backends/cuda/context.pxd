cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from cygrad._backends.cuda.arguments cimport IndexFault
from cygrad._backends.cuda.driver cimport Blas, Driver
from cygrad._backends.cuda.memory cimport Allocator
from cygrad._backends.interface cimport Array


# One GPU as the driver sees it. All its work runs in the order in which it was queued.
#
# Work goes to a stream of its own, which can be captured, and which CUDA orders with the default
# stream. Other blocking streams are ordered with the default one alone, so work goes there instead
# while another library shares some memory.
@cython.final
cdef class Context:
    cdef Driver driver
    cdef void* handle
    cdef readonly int index
    cdef readonly str name
    cdef readonly int capability  # 90 for sm_90.
    cdef readonly Allocator memory

    cdef void* own_stream
    cdef int loans
    cdef bint was_lent  # Other streams may still be working on memory that has come back.
    cdef void* meeting  # An event, to give the default stream something to do.

    cdef dict functions  # By the key that `function` was given.
    cdef vector[void*] general_maps  # By formula number and lane; null until compiled.

    cdef Blas blas
    cdef void* blas_handle  # Null until the first product.

    cdef IndexFault* fault
    cdef IndexFault* mapped_fault  # The same memory, at the device's address for it.
    cdef unsigned* fault_claim  # On the device; nonzero once a thread has taken `fault`.
    cdef unsigned* arrivals  # On the device, for the kernels of chains.

    cdef vector[char] staging

    cdef int check(self, int status) except -1
    # False if the status is that of work still under way.
    cdef bint is_done(self, int status) except -1
    cdef int activate(self) except -1
    # Activates the GPU, and gives the stream for the next piece of work.
    cdef void* stream(self) except? NULL
    cdef bint is_capturing(self) except -1
    cdef int refuse_capture(self, str action) except -1
    # Later work on any blocking stream waits for the earlier work on all of them.
    cdef int join_streams(self) except -1
    cdef int attribute(self, int number) except? -1
    cdef void* load(self, bytes image, bytes name, void** module) except NULL
    # `key` is a function of `sources`, then its arguments.
    cdef void* function(self, tuple key) except NULL
    cdef int launch(
        self, void* function, void* arguments, int64_t blocks, int threads, int splits
    ) except -1
    # Launches at least `count` threads.
    cdef int spread(self, void* function, void* arguments, int64_t count) except -1
    cdef int zero(self, void* data, size_t nbytes) except -1
    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1
    cdef int download(self, char* host, const char* source, size_t nbytes) except -1
    cdef int synchronize(self) except -1
    cdef int _raise_index_fault(self) except -1


cdef inline int require_device(const Array* array) except -1:
    # A kernel that followed a host address would end all use of the GPU in this process.
    if array.on_host:
        raise RuntimeError("Expected all tensors to be on the same device, but one is on the CPU")
    return 0
