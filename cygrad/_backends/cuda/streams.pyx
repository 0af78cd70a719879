"""What orders a GPU's work with the host, with other GPUs and with other libraries."""

cimport cython

from cygrad._backends.cuda.driver cimport SLEEPING_EVENT, UNTIMED_EVENT


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Marker:
    """A CUDA event: a place in the queue of one GPU."""

    def __cinit__(self, Context context not None, bint timed=False, bint sleeps=False):
        cdef unsigned flags = (0 if timed else UNTIMED_EVENT) | (SLEEPING_EVENT if sleeps else 0)
        self.context = context
        context.activate()
        context.check(context.driver.cuEventCreate(&self.handle, flags))

    def __dealloc__(self):
        if self.handle != NULL:
            self.context.driver.cuEventDestroy_v2(self.handle)

    cpdef record(self):
        cdef void* stream = self.context.stream()
        self.context.check(self.context.driver.cuEventRecord(self.handle, stream))

    cpdef bint is_reached(self) except -1:
        self.context.activate()
        return self.context.is_done(self.context.driver.cuEventQuery(self.handle))

    def synchronize(self):
        cdef int status
        self.context.activate()
        with nogil:
            status = self.context.driver.cuEventSynchronize(self.handle)
        self.context.check(status)

    def hold_back(self, Context context not None):
        """Make a GPU's later work wait for this place."""
        cdef void* stream = context.stream()
        context.check(context.driver.cuStreamWaitEvent(stream, self.handle, 0))

    def milliseconds_to(self, Marker end not None):
        cdef float elapsed
        cdef Context context = self.context
        context.activate()
        context.check(context.driver.cuEventElapsedTime(&elapsed, self.handle, end.handle))
        return elapsed


@cython.final
@cython.no_gc
@cython.binding(False)
cdef class Loan:
    """Keeps the owner of some memory alive, for as long as another library shares that."""

    def __cinit__(self, Context context not None, owner):
        if not context.loans and not context.is_capturing():
            context.join_streams()
        context.loans += 1
        self.context, self.owner = context, owner

    def __dealloc__(self):
        if self.context is not None:
            self.context.loans -= 1
            self.context.was_lent = True

    @property
    def data(self):
        """That of an owner that is an array, for the profiler."""
        return self.owner.data
