"""Runs a chain of pointwise work, with its sums, as one kernel that is compiled for it."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from cygrad._backends.cuda.pointwise cimport formulas, number_of
from cygrad._backends.interface cimport Kernel

from collections import OrderedDict

from cygrad._backends.cuda import chain_source, compiler


cdef extern from "chain_plan.h" namespace "cygrad" nogil:
    ctypedef struct Stage:
        const Kernel* kernel  # Null unless it applies one.

    ctypedef struct Chain:
        const Stage* stages
        int count


cdef extern from "chain_plan.h" namespace "cygrad::cuda" nogil:
    ctypedef struct Grid:
        int threads
        int64_t blocks

    ctypedef struct Arguments "cygrad::cuda::ChainArguments<cygrad::cuda::MOST_CHAIN_WORDS>":
        char* partials
        unsigned* arrivals

    cdef cppclass ChainPlan:
        vector[int32_t] key
        Arguments arguments
        Grid grid
        int splits
        int64_t partial_bytes
        bint make(const Chain& chain) except +
        bint is_small(const Chain& chain)


cdef enum:
    MOST_BYTES = 64 << 20
    MOST_SIGHTINGS = 1 << 14
    # Compiling takes as long as this many launches. A small chain that comes up again earns its
    # launches as credit, so a program whose chains keep changing soon all but stops compiling.
    PRICE = 50_000
    FIRST_CREDIT = 256 * PRICE


cdef bytes key_of(ChainPlan* plan, const Chain* chain):
    """None if one kernel cannot do the chain."""
    cdef int i
    for i in range(chain.count):
        if chain.stages[i].kernel != NULL:
            number_of(<Kernel*>chain.stages[i].kernel)
    if not plan.make(chain[0]):
        return None
    return PyBytes_FromStringAndSize(<char*>plan.key.data(), plan.key.size() * sizeof(int32_t))


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Chains:
    def __cinit__(self, Context context not None):
        self.context = context
        self.kernels, self.sightings = OrderedDict(), {}
        self.most_bytes, self.credit = MOST_BYTES, FIRST_CREDIT

    def renew_credit(self):
        """Compile small chains as readily as a new process does."""
        self.credit = FIRST_CREDIT

    cdef bint takes(self, const void* address) except -1:
        cdef const Chain* chain = <const Chain*>address
        cdef ChainPlan plan
        key = key_of(&plan, chain)
        if key is None or not plan.is_small(chain[0]):
            return key is not None
        is_paid = key in self.kernels or self.sightings.get(hash(key))
        if is_paid is None:
            if len(self.sightings) >= MOST_SIGHTINGS:
                self.sightings.clear()
            self.sightings[hash(key)] = False
            return False
        self.credit = min(self.credit + chain.count // 2, <long>FIRST_CREDIT)
        if not is_paid and self.credit >= PRICE:
            self.credit -= PRICE
            self.sightings[hash(key)] = is_paid = True
        return is_paid

    cdef int run(self, const void* address) except -1:
        cdef ChainPlan plan
        cdef Context context = self.context
        key = key_of(&plan, <const Chain*>address)
        if key is None:
            raise RuntimeError("a chain was launched that the GPU had not taken")
        cdef void* function = self._function(key)
        cdef char* partials = NULL
        if plan.partial_bytes:
            partials = context.memory.allocate(plan.partial_bytes)
        plan.arguments.partials, plan.arguments.arrivals = partials, context.arrivals
        try:
            return context.launch(
                function, &plan.arguments, plan.grid.blocks, plan.grid.threads, plan.splits
            )
        finally:
            if partials != NULL:
                context.memory.release(partials, plan.partial_bytes)

    cdef void* _function(self, bytes key) except NULL:
        cdef void* module
        cdef void* function
        cdef bytes image
        found = self.kernels.get(key)
        if found is not None:
            self.kernels.move_to_end(key)
            return <void*><size_t>found[1]
        source = chain_source.chain(key, formulas)
        image = compiler.image(source.program(), self.context.capability)
        self._make_room()
        function = self.context.load(image, source.name.encode(), &module)
        self.kernels[key] = <size_t>module, <size_t>function, len(image) + len(key)
        self.nbytes += len(image) + len(key)
        return function

    cdef int _make_room(self) except -1:
        """Unloading has to wait for the GPU, so half of the kernels go at once."""
        cdef Context context = self.context
        if self.nbytes <= self.most_bytes or context.is_capturing():
            return 0
        context.check(context.driver.cuCtxSynchronize())
        while self.nbytes > self.most_bytes // 2:
            module, _, nbytes = self.kernels.popitem(last=False)[1]
            self.nbytes -= nbytes
            context.check(context.driver.cuModuleUnload(<void*><size_t>module))
        return 0
