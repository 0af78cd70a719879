from libc.stdint cimport int64_t


cdef object make_size(const int64_t* lengths, int ndim)
cdef tuple make_tuple(const int64_t* values, int count)
cdef int read_lengths(object lengths, int64_t* into) except -1
cdef int64_t count_elements(const int64_t* lengths, int ndim) except -1
cdef int wrap_dim(object dim, int ndim) except -1
