"""The back end of tensors that have a layout but no values: its launches do nothing."""

cimport cython

from cygrad._backends.interface cimport (
    BASIC_COUNT, TRANSFER, Array, Backend, Basic, Failure, Launch, Primitive, Routine, basic,
)

NO_DATA = "Cannot copy out of meta tensor; no data! For a module, use to_empty() in place of to()"
# Storages get addresses that no memory has, so that overlap means what it does elsewhere.
cdef size_t FIRST_ADDRESS = <size_t>1 << 62


cdef extern from *:
    """
    static bool do_nothing(const cygrad::Launch*, cygrad::Failure*) noexcept { return true; }
    """
    bint do_nothing(const Launch* work, Failure* failure) noexcept nogil


@cython.final
@cython.binding(False)
cdef class MetaBackend(Backend):
    cdef size_t taken

    def array_module(self):
        raise NotImplementedError("a meta tensor has no data, on which this result depends")

    def random_state(self, seed):
        raise RuntimeError("the meta device draws no numbers, so it has no generator")

    cdef char* allocate(self, size_t nbytes) except NULL:
        cdef size_t address = FIRST_ADDRESS + self.taken
        self.taken = (self.taken + (nbytes | 63) + 1) % FIRST_ADDRESS
        return <char*>address

    cdef object expose(self, const Array* array, object owner, bint writable):
        raise NotImplementedError(NO_DATA)

    cdef bint offers(self, Primitive* primitive) except -1:
        # Decompositions check their arguments' shapes, which a skipped kernel would not.
        cdef int which
        for which in range(<int>BASIC_COUNT):
            if primitive == basic(<Basic>which):
                return True
        return False

    cdef bint find(self, const Launch* work, Routine* routine) except -1:
        if work.primitive == basic(TRANSFER) and work.operands[0].on_host:
            raise NotImplementedError(NO_DATA)
        routine.run = do_nothing
        routine.work = routine.multiplies = 0
        return self.offers(work.primitive)


backend = MetaBackend()
