"""The back end for one GPU."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport strcmp

from cygrad._backends.cuda cimport indexing, layers, pointwise, products, reductions
from cygrad._backends.cuda.arguments cimport RandomArguments, ceil_divide, find_bounds, has_lane
from cygrad._backends.cuda.chains cimport Chains
from cygrad._backends.cuda.context cimport Context, require_device
from cygrad._backends.cuda.driver cimport DevicePointer
from cygrad._backends.cuda.streams cimport Loan, Marker
from cygrad._backends.interface cimport (
    ARG_REDUCE, COPY, FLOAT32, LOCATE, MAP, MAP_SUM, MATMUL, MAX_DIMS, PUT, RANDOM, REDUCE, SOFTMAX,
    SOFTMAX_BACKWARD, SUM, TAKE, TRANSFER, Array, Backend, Basic, Distribution, Kernel, Launch,
    Primitive, Reduction, Routine, Word, basic, is_narrow, itemsize,
)

from collections import deque

from cygrad._backends.cuda import libraries, properties, sources
from cygrad._backends.interface import DTYPE_ROWS, numpy_dtype

cdef enum:
    PHILOX_BYTES = 16
    LAST_BUILT_IN_STREAM = 2  # The default streams have handles 0 to 2.


cdef inline bint is_chain(const Launch* work) noexcept:
    return work.count == 0 and strcmp(work.primitive.name, "chain") == 0


cdef inline int require_lane(const Kernel* kernel, int dtype) except -1:
    if not has_lane(kernel, dtype):
        name = kernel.name.decode()
        raise NotImplementedError(f"{name} is not implemented for {DTYPE_ROWS[dtype].name}")
    return 0


@cython.final
@cython.binding(False)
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
    cdef readonly Context context
    cdef readonly Chains chains
    cdef object cupy
    cdef object uploads  # For each that may be under way, its end and the owner of its source.

    def __cinit__(self, int index):
        self.cupy = libraries.cupy()
        self.context = Context(index)
        self.chains = Chains(self.context)
        self.uploads = deque()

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
        self.release_sources()

    def is_idle(self):
        cdef Context context = self.context
        context.refuse_capture("ask whether work is done")
        return context.is_done(context.driver.cuStreamQuery(context.own_stream)) and (
            context.is_done(context.driver.cuStreamQuery(NULL))
        )

    def is_capturing(self):
        return self.context.is_capturing()

    def marker(self, bint timed, bint sleeps):
        return Marker(self.context, timed, sleeps)

    def array_stream(self):
        """A `with` block, inside which CuPy's work joins this GPU's queue."""
        return self.context.memory.stream if self.context.stream() else self.cupy.cuda.Stream.null

    def lend(self, owner):
        """If the owner is an array of CuPy's, later work waits for CuPy's current stream."""
        cdef Context context = self.context
        cdef void* stream = self.unordered_stream()
        if stream != NULL and isinstance(owner, self.cupy.ndarray):
            context.refuse_capture("wait for a non-blocking stream")
            end = Marker(context)
            context.check(context.driver.cuEventRecord(end.handle, stream))
            context.check(context.driver.cuStreamWaitEvent(NULL, end.handle, 0))
        return Loan(context, owner)

    cdef void* unordered_stream(self) except? NULL:
        """CuPy's current stream, if CUDA does not order that with the default one."""
        self.context.activate()
        stream = self.cupy.cuda.get_current_stream()
        cdef void* handle = <void*><size_t>stream.ptr
        if <size_t>handle <= LAST_BUILT_IN_STREAM or handle == self.context.own_stream:
            return NULL
        return handle if stream.is_non_blocking else NULL

    def attributes(self):
        return {name: self.context.attribute(code) for name, code in properties.ATTRIBUTES.items()}

    def free_and_total_memory(self):
        cdef size_t free, total
        self.context.activate()
        self.context.check(self.context.driver.cuMemGetInfo_v2(&free, &total))
        return free, total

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

    cdef object expose(self, const Array* array, object owner, bint writable):
        # CuPy has no read-only arrays, so `writable` cannot be enforced.
        cdef int64_t low, high
        cdef int dim
        require_device(array)
        if self.unordered_stream() != NULL:
            raise RuntimeError(
                "CuPy's current stream is non-blocking, so it would not wait for cygrad's work "
                "on this memory; leave its `with` block first"
            )
        shape = tuple([array.shape[dim] for dim in range(array.ndim)])
        if array.numel == 0:
            return self.cupy.empty(shape, numpy_dtype(array.dtype))
        strides = tuple([array.strides[dim] * itemsize(array.dtype) for dim in range(array.ndim)])
        find_bounds(array, &low, &high)
        cuda = self.cupy.cuda
        memory = cuda.UnownedMemory(<size_t>array.data + low, high - low, owner, self.context.index)
        pointer = cuda.MemoryPointer(memory, -low)
        return self.cupy.ndarray(shape, numpy_dtype(array.dtype), pointer, strides)

    cdef char* address(self, object array) except? NULL:
        if not isinstance(array, self.cupy.ndarray):
            raise TypeError(f"expected a cupy.ndarray, but got {type(array).__name__}")
        if array.size and array.data.device_id != self.context.index:
            raise RuntimeError(
                f"expected an array on cuda:{self.context.index}, "
                f"but it is on cuda:{array.data.device_id}"
            )
        return <char*><size_t>array.data.ptr

    cdef bint offers(self, Primitive* primitive) except -1:
        cdef int which
        for which in range(<int>RANDOM + 1):
            if primitive == basic(<Basic>which):
                return True
        return layers.offers(primitive)

    cdef bint find(self, const Launch* work, Routine* routine) except -1:
        routine.run = NULL  # A first launch compiles its kernel.
        if is_chain(work):
            return self.chains.takes(work.words[0].address)
        if layers.offers(work.primitive):
            return layers.takes(work)
        return self.offers(work.primitive)

    cdef int run(self, const Launch* work) except -1:
        cdef Primitive* primitive = work.primitive
        cdef const Array** arrays = <const Array**>work.operands
        cdef const Word* words = work.words
        cdef Context context = self.context
        if primitive == basic(MAP):
            require_lane(<Kernel*>words[0].address, words[1].integer)
            return pointwise.apply(
                context, <Kernel*>words[0].address, words[1].integer, arrays[0], arrays + 1
            )
        if primitive == basic(COPY):
            return pointwise.copy(context, arrays[0], arrays[1])
        if is_chain(work):
            return self.chains.run(words[0].address)
        if primitive == basic(MAP_SUM):
            return self.map_sum(
                <Kernel*>words[0].address, words[1].integer, arrays[0], arrays[1], arrays + 2
            )
        if primitive == basic(TRANSFER):
            return self.transfer(arrays[0], arrays[1], work.object)
        if primitive == basic(REDUCE):
            return reductions.reduce(
                context, <Reduction>words[0].integer, arrays[0], NULL, arrays[1], words[1].real
            )
        if primitive == basic(ARG_REDUCE):  # The shape of the values says which dim it is.
            require_device(arrays[1])
            return reductions.reduce(
                context, <Reduction>words[0].integer, arrays[0], arrays[1], arrays[2], 1
            )
        if primitive == basic(SOFTMAX) or primitive == basic(SOFTMAX_BACKWARD):
            return reductions.softmax(
                context, words[0].integer, arrays[0], arrays[1],
                arrays[2] if work.count > 2 else NULL, words[1].integer,
            )
        if primitive == basic(MATMUL):
            return products.matmul(context, arrays[0], arrays[1], arrays[2], arrays[3])
        if primitive == basic(LOCATE):
            return indexing.locate(
                context, arrays[0], arrays[1], words[0].integer, words[1].integer,
                words[2].integer, words[3].integer, words[4].integer,
            )
        if primitive == basic(TAKE):
            return indexing.take(context, arrays[0], arrays[1], arrays[2])
        if primitive == basic(PUT):
            return indexing.put(
                context, arrays[0], arrays[2], arrays[3], words[0].integer, arrays[1]
            )
        if primitive != basic(RANDOM):
            return layers.run(context, work)
        return self.random(<Distribution>words[0].integer, arrays[0], (<object>work.object)._stream)

    cdef int transfer(self, const Array* out, const Array* source, void* pinned) except -1:
        """`pinned` is null, or the owner of a pinned source, and then nothing waits."""
        cdef size_t nbytes = out.numel * itemsize(out.dtype)
        cdef Context context = self.context
        if not source.on_host:
            context.download(out.data, source.data, nbytes)
        elif pinned == NULL:
            context.upload(out.data, source.data, nbytes)
        else:
            end, stream = Marker(context), context.stream()
            context.check(context.driver.cuMemcpyHtoDAsync_v2(
                <DevicePointer>out.data, source.data, nbytes, stream
            ))
            if context.is_capturing():  # Whoever runs the graph keeps its memory.
                return 0
            end.record()
            self.uploads.append((end, <object>pinned))
        return self.release_sources()

    cdef int release_sources(self) except -1:
        while self.uploads and (<Marker>self.uploads[0][0]).is_reached():
            self.uploads.popleft()
        return 0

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
        terms.dtype = FLOAT32 if is_narrow(dtype) else dtype
        terms.contiguous = True
        terms.on_host = False
        cdef size_t nbytes = terms.numel * itemsize(terms.dtype)
        terms.data = self.allocate(nbytes)
        try:
            pointwise.apply(self.context, kernel, dtype, &terms, inputs)
            return reductions.reduce(self.context, SUM, &total, NULL, &terms, 1)
        finally:
            self.release(terms.data, nbytes)

    cdef int random(self, Distribution kind, const Array* out, object state) except -1:
        cdef RandomArguments arguments
        if not isinstance(state, PhiloxState):
            raise RuntimeError("Expected a generator for a CUDA device, but got one for the CPU")
        if out.numel == 0:
            return 0
        require_device(out)
        self.context.refuse_capture("draw random numbers")  # Each replay would repeat them.
        cdef PhiloxState philox = state
        cdef void* function = self.context.function((sources.random, <int>kind, out.dtype))
        cdef int64_t blocks = ceil_divide(out.numel * itemsize(out.dtype), PHILOX_BYTES)
        arguments.seed = philox.seed
        arguments.counter = philox.counter
        arguments.count = out.numel
        arguments.out = out.data
        philox.counter += blocks
        return self.context.spread(function, &arguments, blocks)
