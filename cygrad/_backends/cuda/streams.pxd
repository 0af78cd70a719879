cimport cython

from cygrad._backends.cuda.context cimport Context


@cython.final
cdef class Marker:
    cdef Context context
    cdef void* handle

    cpdef record(self)
    cpdef bint is_reached(self) except -1


@cython.final
cdef class Loan:
    cdef Context context
    cdef object owner
