"""Loading kernels, launching them, and moving bytes, through the CUDA driver."""

cimport cython
from libc.string cimport memcpy

from cygrad._backends.cuda.arguments cimport block_size, ceil_divide
from cygrad._backends.cuda.driver cimport (
    CAPABILITY_MAJOR,
    CAPABILITY_MINOR,
    NOT_READY,
    OUT_OF_MEMORY,
    PORTABLE_AND_MAPPED,
    UNTIMED_EVENT,
    DevicePointer,
)

from cygrad._backends.cuda import compiler, libraries
from cygrad._backends.cuda.errors import OutOfMemoryError

cdef extern from "kernels/chain_arguments.h" namespace "cygrad::cuda":
    const int MOST_ARRIVALS

cdef enum:
    MOST_BLOCKS = 0x7fffffff
    STAGED_BYTES = 64 << 10  # Up to here, the driver queues an upload without waiting.


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Context:
    def __cinit__(self, int index):
        cdef int device
        cdef char name[256]
        cdef DevicePointer mapped
        cdef const char* missing = self.driver.bind(<void*><size_t>libraries.driver_handle())
        if missing:
            raise RuntimeError(f"The NVIDIA driver lacks {missing.decode()}: install a newer one")
        self.check(self.driver.cuInit(0))
        self.check(self.driver.cuDeviceGet(&device, index))
        self.check(self.driver.cuDeviceGetName(name, sizeof(name), device))
        self.check(self.driver.cuDevicePrimaryCtxRetain(&self.handle, device))
        self.index = index
        self.name = name.decode(errors="replace")
        self.capability = 10 * self.attribute(CAPABILITY_MAJOR) + self.attribute(CAPABILITY_MINOR)
        self.functions = {}
        self.staging.resize(STAGED_BYTES)
        self.activate()
        self.check(self.driver.cuStreamCreate(&self.own_stream, 0))
        self.check(self.driver.cuEventCreate(&self.meeting, UNTIMED_EVENT))
        self.check(
            self.driver.cuMemHostAlloc(<void**>&self.fault, sizeof(IndexFault), PORTABLE_AND_MAPPED)
        )
        self.check(self.driver.cuMemHostGetDevicePointer_v2(&mapped, self.fault, 0))
        self.fault.raised = 0
        self.mapped_fault = <IndexFault*>mapped
        cupy = libraries.cupy()
        self.memory = Allocator(cupy, index, cupy.cuda.Stream.from_external(self))
        self.fault_claim = <unsigned*>self.memory.allocate((1 + MOST_ARRIVALS) * sizeof(unsigned))
        self.arrivals = self.fault_claim + 1
        self.memory.allocated = self.memory.peak = 0  # They count tensors alone.
        self.zero(self.fault_claim, (1 + MOST_ARRIVALS) * sizeof(unsigned))

    def __cuda_stream__(self):
        return 0, <size_t>self.own_stream

    cdef int check(self, int status) except -1:
        cdef const char* text = NULL
        if status == 0:
            return 0
        self.driver.cuGetErrorString(status, &text)
        message = f"CUDA error {status}: {text.decode() if text else 'unknown error'}"
        raise (OutOfMemoryError if status == OUT_OF_MEMORY else RuntimeError)(message)

    cdef bint is_done(self, int status) except -1:
        return status != NOT_READY and self.check(status) == 0

    cdef int attribute(self, int number) except? -1:
        cdef int device, value
        self.check(self.driver.cuDeviceGet(&device, self.index))
        self.check(self.driver.cuDeviceGetAttribute(&value, number, device))
        return value

    cdef int activate(self) except -1:
        # A new thread has no context, and other libraries may have switched to another device.
        cdef void* current
        self.check(self.driver.cuCtxGetCurrent(&current))
        return 0 if current == self.handle else self.check(self.driver.cuCtxSetCurrent(self.handle))

    cdef void* stream(self) except? NULL:
        self.activate()
        if not (self.loans or self.was_lent) or self.is_capturing():
            return self.own_stream
        if self.loans:
            return NULL
        self.was_lent = False
        self.join_streams()
        return self.own_stream

    cdef bint is_capturing(self) except -1:
        cdef int status
        self.activate()
        self.check(self.driver.cuStreamIsCapturing(self.own_stream, &status))
        return status != 0

    cdef int refuse_capture(self, str action) except -1:
        if self.is_capturing():
            raise RuntimeError(f"cannot {action} while the stream of cuda:{self.index} is captured")
        return 0

    cdef int join_streams(self) except -1:
        return self.check(self.driver.cuEventRecord(self.meeting, NULL))

    cdef void* load(self, bytes image, bytes name, void** module) except NULL:
        cdef void* function
        self.activate()
        self.check(self.driver.cuModuleLoadData(module, <const char*>image))
        self.check(self.driver.cuModuleGetFunction(&function, module[0], name))
        return function

    cdef void* function(self, tuple key) except NULL:
        cdef void* module
        found = self.functions.get(key)
        if found is not None:
            return <void*><size_t>found
        source = key[0](*key[1:])
        cdef bytes image = compiler.image(source.program(), self.capability)
        cdef void* function = self.load(image, source.name.encode(), &module)
        self.functions[key] = <size_t>function
        return function

    cdef int launch(
        self, void* function, void* arguments, int64_t blocks, int threads, int splits
    ) except -1:
        if blocks > MOST_BLOCKS:
            raise RuntimeError(f"A tensor is too large for one CUDA launch: {blocks:,} blocks")
        cdef void* stream = self.stream()
        return self.check(
            self.driver.cuLaunchKernel(
                function, blocks, splits, 1, threads, 1, 1, 0, stream, &arguments, NULL
            )
        )

    cdef int spread(self, void* function, void* arguments, int64_t count) except -1:
        cdef int threads = block_size(count)
        return self.launch(function, arguments, ceil_divide(count, threads), threads, 1)

    cdef int zero(self, void* data, size_t nbytes) except -1:
        cdef void* stream = self.stream()
        return self.check(self.driver.cuMemsetD8Async(<DevicePointer>data, 0, nbytes, stream))

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        cdef int status
        if nbytes == 0:
            return 0
        self.refuse_capture("copy from memory that is not pinned")
        cdef void* stream = self.stream()
        if nbytes <= STAGED_BYTES:
            # The driver has read pageable memory when it returns; `host` might be pinned.
            memcpy(self.staging.data(), host, nbytes)
            status = self.driver.cuMemcpyHtoDAsync_v2(
                <DevicePointer>target, self.staging.data(), nbytes, stream
            )
        else:
            with nogil:
                status = self.driver.cuMemcpyHtoD_v2(<DevicePointer>target, host, nbytes)
        return self.check(status)

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        cdef int status
        if nbytes == 0:
            return 0
        self.refuse_capture("copy to the host")
        with nogil:
            status = self.driver.cuMemcpyDtoH_v2(host, <DevicePointer>source, nbytes)
        self.check(status)
        return self._raise_index_fault()

    cdef int synchronize(self) except -1:
        cdef int status
        self.refuse_capture("synchronize")
        with nogil:
            status = self.driver.cuCtxSynchronize()
        self.check(status)
        return self._raise_index_fault()

    cdef int _raise_index_fault(self) except -1:
        if not self.fault.raised:
            return 0
        cdef IndexFault fault = self.fault[0]
        self.fault.raised = 0
        self.zero(self.fault_claim, sizeof(unsigned))
        raise IndexError(
            f"index {fault.index} is out of bounds for dimension {fault.dim} with size {fault.size}"
            f" (in an earlier operation on cuda:{self.index}, which skipped that element)"
        )
