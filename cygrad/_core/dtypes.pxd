from cygrad._backends.interface cimport BOOL, COMPLEX64, FLOAT16

cdef enum:
    # One bit for each kind, in the order of promotion.
    KIND_BOOL = 1
    KIND_INT = 2
    KIND_FLOAT = 4
    KIND_COMPLEX = 8

cdef enum:
    NO_DTYPE = 255


cdef class dtype:
    cdef int code
    cdef readonly str _name
    cdef readonly object _numpy


cdef dtype dtype_of(int code)
cdef int default_code() noexcept
cdef int promote(int first, int second) noexcept
cdef int promote_weaker(int strong, int weak) noexcept
cdef int real_code(int code) noexcept
cdef int number_code(object number) except -1


cdef inline int kind_of(int code) noexcept:
    if code >= FLOAT16:
        return KIND_COMPLEX if code >= COMPLEX64 else KIND_FLOAT
    return KIND_BOOL if code == BOOL else KIND_INT
