"""The back end for one GPU."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.cuda cimport indexing, pointwise, products, reductions
from cygrad._backends.cuda.arguments cimport RandomArguments, ceil_divide, find_bounds, has_lane
from cygrad._backends.cuda.context cimport Context, require_device
from cygrad._backends.interface cimport (
    FLOAT16,
    FLOAT32,
    MAX_DIMS,
    SUM,
    Array,
    Backend,
    Distribution,
    Kernel,
    Reduction,
    itemsize,
)

import numpy as np

from cygrad._backends.cuda import libraries, sources

cdef enum:
    PHILOX_BYTES = 16
    LAST_BUILT_IN_STREAM = 2  # The default streams have handles 0 to 2.

cdef tuple NUMPY_DTYPES = tuple(map(np.dtype, "? u1 i1 i2 i4 i8 f2 f4 f8 c8 c16".split()))


cdef inline int require_lane(const Kernel* kernel, int dtype) except -1:
    if not has_lane(kernel, dtype):
        name = kernel.name.decode()
        raise NotImplementedError(f"{name} is not implemented for {NUMPY_DTYPES[dtype]}")
    return 0


@cython.final
cdef class PhiloxState:
    """A seed, and how many blocks of 16 bytes have been drawn from it."""

    cdef readonly uint64_t seed
    cdef readonly uint64_t counter

    def __cinit__(self, uint64_t seed, uint64_t counter=0):
        self.seed = seed
        self.counter = counter

    def __reduce__(self):
        return PhiloxState, (self.seed, self.counter)


# Tensors release their memory through it until the very end, so the collector must not clear it.
@cython.final
@cython.no_gc
@cython.binding(False)
cdef class CudaBackend(Backend):
    cdef Context context
    cdef object cupy

    def __cinit__(self, int index):
        self.cupy = libraries.cupy()
        self.context = Context(index)

    @property
    def name(self):
        return self.context.name

    @property
    def capability(self):
        return self.context.capability

    def array_module(self):
        self.context.activate()  # CuPy works on the current device.
        return self.cupy

    def random_state(self, seed):
        return PhiloxState(seed)

    def synchronize(self):
        """Wait for all queued work, and raise any IndexError that it found."""
        self.context.synchronize()

    def memory_allocated(self):
        return self.context.memory.allocated

    def max_memory_allocated(self):
        return self.context.memory.peak

    def reset_peak_memory(self):
        self.context.memory.reset_peak()

    def empty_cache(self):
        self.context.memory.empty_cache()

    cdef char* allocate(self, size_t nbytes) except NULL:
        return self.context.memory.allocate(nbytes)

    cdef void release(self, char* data, size_t nbytes) noexcept:
        self.context.memory.release(data, nbytes)

    cdef int upload(self, char* target, const char* host, size_t nbytes) except -1:
        return self.context.upload(target, host, nbytes)

    cdef int download(self, char* host, const char* source, size_t nbytes) except -1:
        return self.context.download(host, source, nbytes)

    cdef object expose(self, const Array* array, object owner, bint writable):
        # CuPy has no read-only arrays, so `writable` cannot be enforced.
        cdef int64_t low, high
        cdef int dim
        require_device(array)
        self.context.activate()
        stream = self.cupy.cuda.get_current_stream()
        if stream.ptr > LAST_BUILT_IN_STREAM and stream.is_non_blocking:
            raise RuntimeError(
                "CuPy's current stream is non-blocking, so it would not wait for cygrad's work "
                "on the default stream; leave its `with` block first"
            )
        shape = tuple([array.shape[dim] for dim in range(array.ndim)])
        if array.numel == 0:
            return self.cupy.empty(shape, NUMPY_DTYPES[array.dtype])
        strides = tuple([array.strides[dim] * itemsize(array.dtype) for dim in range(array.ndim)])
        find_bounds(array, &low, &high)
        cuda = self.cupy.cuda
        memory = cuda.UnownedMemory(<size_t>array.data + low, high - low, owner, self.context.index)
        pointer = cuda.MemoryPointer(memory, -low)
        return self.cupy.ndarray(shape, NUMPY_DTYPES[array.dtype], pointer, strides)

    cdef char* address(self, object array) except? NULL:
        if not isinstance(array, self.cupy.ndarray):
            raise TypeError(f"expected a cupy.ndarray, but got {type(array).__name__}")
        if array.size and array.data.device_id != self.context.index:
            raise RuntimeError(
                f"expected an array on cuda:{self.context.index}, "
                f"but it is on cuda:{array.data.device_id}"
            )
        return <char*><size_t>array.data.ptr

    cdef int copy(self, const Array* out, const Array* source) except -1:
        return pointwise.copy(self.context, out, source)

    cdef int map(self, Kernel* kernel, int dtype, const Array* out, const Array** inputs) except -1:
        require_lane(kernel, dtype)
        return pointwise.apply(self.context, kernel, dtype, out, inputs)

    cdef int map_sum(
        self, Kernel* kernel, int dtype, const Array* out, const Array* extent, const Array** inputs
    ) except -1:
        cdef int64_t strides[MAX_DIMS]
        cdef int64_t ones[MAX_DIMS]
        cdef int64_t step = 1
        cdef int dim
        require_lane(kernel, dtype)
        if pointwise.try_apply_and_sum(self.context, kernel, dtype, out, extent, inputs):
            return 0
        for dim in reversed(range(extent.ndim)):
            ones[dim] = 1
            strides[dim] = step
            step *= extent.shape[dim]
        cdef Array terms = extent[0], total = out[0]
        total.ndim = extent.ndim
        total.shape = total.strides = ones
        terms.strides = strides
        terms.dtype = FLOAT32 if dtype == FLOAT16 else dtype
        terms.contiguous = True
        terms.on_host = False
        cdef size_t nbytes = terms.numel * itemsize(terms.dtype)
        terms.data = self.allocate(nbytes)
        try:
            pointwise.apply(self.context, kernel, dtype, &terms, inputs)
            return reductions.reduce(self.context, SUM, &total, NULL, &terms, 1)
        finally:
            self.release(terms.data, nbytes)

    cdef int reduce(
        self, Reduction kind, const Array* out, const Array* source, double divisor
    ) except -1:
        return reductions.reduce(self.context, kind, out, NULL, source, divisor)

    cdef int arg_reduce(
        self, Reduction kind, const Array* values, const Array* indices, const Array* source,
        int dim
    ) except -1:
        # The shape of `values` says which dim it is.
        require_device(indices)
        return reductions.reduce(self.context, kind, values, indices, source, 1)

    cdef int softmax(self, bint log, const Array* out, const Array* source, int dim) except -1:
        return reductions.softmax(self.context, log, out, source, NULL, dim)

    cdef int softmax_backward(
        self, bint log, const Array* out, const Array* grad, const Array* result, int dim
    ) except -1:
        return reductions.softmax(self.context, log, out, grad, result, dim)

    cdef int matmul(self, const Array* out, const Array* left, const Array* right) except -1:
        return products.matmul(self.context, out, left, right)

    cdef int locate(
        self, const Array* offsets, const Array* index, int64_t size, int64_t stride, int dim,
        bint wrap, bint add
    ) except -1:
        return indexing.locate(self.context, offsets, index, size, stride, dim, wrap, add)

    cdef int take(self, const Array* out, const Array* table, const Array* offsets) except -1:
        return indexing.take(self.context, out, table, offsets)

    cdef int put(
        self, const Array* table, const Array* values, const Array* offsets, bint accumulate,
        const Array* whole
    ) except -1:
        return indexing.put(self.context, table, values, offsets, accumulate, whole)

    cdef int random(self, Distribution kind, const Array* out, object state) except -1:
        cdef RandomArguments arguments
        if not isinstance(state, PhiloxState):
            raise RuntimeError("Expected a generator for a CUDA device, but got one for the CPU")
        if out.numel == 0:
            return 0
        require_device(out)
        cdef PhiloxState philox = state
        cdef void* function = self.context.function((sources.random, <int>kind, out.dtype))
        cdef int64_t blocks = ceil_divide(out.numel * itemsize(out.dtype), PHILOX_BYTES)
        arguments.seed = philox.seed
        arguments.counter = philox.counter
        arguments.count = out.numel
        arguments.out = out.data
        philox.counter += blocks
        return self.context.spread(function, &arguments, blocks)
