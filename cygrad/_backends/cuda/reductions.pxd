from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Array, Reduction


# With `indices`, it also finds where the first extreme is. Otherwise that is null.
cdef int reduce(
    Context context, Reduction kind, const Array* out, const Array* indices, const Array* source,
    double divisor
) except -1
# With `result`, it is the backward and `source` the gradient. Otherwise that is null.
cdef int softmax(
    Context context, bint log, const Array* out, const Array* source, const Array* result, int dim
) except -1
