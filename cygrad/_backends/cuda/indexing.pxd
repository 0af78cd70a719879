from libc.stdint cimport int64_t

from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Array


cdef int locate(
    Context context, const Array* offsets, const Array* index, int64_t size, int64_t stride,
    int dim, bint wrap, bint add
) except -1
cdef int take(Context context, const Array* out, const Array* table, const Array* offsets) except -1
cdef int put(
    Context context, const Array* table, const Array* values, const Array* offsets,
    bint accumulate, const Array* whole
) except -1
