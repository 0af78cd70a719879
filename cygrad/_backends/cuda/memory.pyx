"""Device memory: free lists in front of CuPy's pool, which the long tail shares."""

cimport cython

from cygrad._backends.cuda.arguments cimport ceil_log2

from cygrad._backends.cuda.errors import OutOfMemoryError

cdef enum:
    GRAIN = 512  # CuPy's own.
    STEPS = 8  # Size classes for each doubling.
    LARGEST_LISTED = 64 << 20
    # CuPy cannot reclaim the lists when it runs out of memory, so they stay short.
    MOST_SPARE_BYTES = 512 << 20


cdef inline int classify(size_t* nbytes) noexcept:
    """Round a size up to its class and return that, or -1 if such blocks are not listed."""
    cdef size_t grains = max((nbytes[0] + GRAIN - 1) // GRAIN, <size_t>1)
    if nbytes[0] > LARGEST_LISTED:
        nbytes[0] = grains * GRAIN
        return -1
    cdef int shift = max(ceil_log2(grains) - ceil_log2(2 * STEPS), 0)
    cdef size_t steps = ((grains - 1) >> shift) + 1
    nbytes[0] = (steps << shift) * GRAIN
    return shift * STEPS + steps


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Allocator:
    def __cinit__(self, cupy, int index, stream):
        cdef size_t largest = LARGEST_LISTED
        self.spares.resize(classify(&largest) + 1)
        self.blocks = {}
        self.cupy = cupy
        self.index = index
        self.stream = stream

    def empty_cache(self):
        """Give all the memory that is not in use back to the driver."""
        cdef size_t size_class
        dropped = []  # Freeing runs CuPy's code, so it waits until the lists are consistent.
        for size_class in range(self.spares.size()):
            while not self.spares[size_class].empty():
                address = self.spares[size_class].back()
                self.spares[size_class].pop_back()
                dropped.append(self.blocks.pop(address))
        self.spare_bytes = 0
        del dropped
        self.reserved()
        with self.cupy.cuda.Device(self.index):
            self.cupy.get_default_memory_pool().free_all_blocks()

    def reset_peak(self):
        self.peak, self.peak_reserved = self.allocated, 0
        self.reserved()

    def reserved(self):
        """The bytes that the pool has taken from the driver. Asking also updates the peak."""
        with self.cupy.cuda.Device(self.index):
            total = self.cupy.get_default_memory_pool().total_bytes()
        self.peak_reserved = max(self.peak_reserved, <size_t>total)
        return total

    def _from_pool(self, nbytes):
        with self.cupy.cuda.Device(self.index), self.stream:
            return self.cupy.cuda.alloc(nbytes)

    cdef size_t _fetch(self, size_t nbytes) except 0:
        try:
            block = self._from_pool(nbytes)
        except MemoryError:
            self.empty_cache()
            try:
                block = self._from_pool(nbytes)
            except MemoryError as error:
                raise OutOfMemoryError(
                    f"CUDA out of memory: cuda:{self.index} has no room for {nbytes:,} bytes; "
                    f"cygrad's tensors hold {self.allocated:,}"
                ) from error
        self.blocks[block.ptr] = block
        return block.ptr

    cdef char* allocate(self, size_t nbytes) except NULL:
        cdef size_t address
        if nbytes >> 62:
            raise OutOfMemoryError(f"CUDA out of memory: no device has room for {nbytes:,} bytes")
        cdef int size_class = classify(&nbytes)
        if size_class >= 0 and not self.spares[size_class].empty():
            address = self.spares[size_class].back()
            self.spares[size_class].pop_back()
            self.spare_bytes -= nbytes
        else:
            address = self._fetch(nbytes)
        self.allocated += nbytes
        self.peak = max(self.peak, self.allocated)
        return <char*>address

    cdef void release(self, char* data, size_t nbytes) noexcept:
        cdef int size_class = classify(&nbytes)
        self.allocated -= nbytes
        if size_class >= 0 and self.spare_bytes + nbytes <= MOST_SPARE_BYTES:
            self.spares[size_class].push_back(<size_t>data)
            self.spare_bytes += nbytes
        else:
            self.blocks.pop(<size_t>data)
