cdef enum:
    NO_DTYPE = 255


cdef class dtype:
    cdef int code
    cdef readonly str _name
    cdef readonly object _numpy


cdef dtype dtype_of(int code)
cdef int default_code() noexcept
cdef int promote(int first, int second) except -1
cdef int promote_weaker(int strong, int weak) noexcept
cdef int real_code(int code) noexcept
cdef int number_code(object number) except -1
