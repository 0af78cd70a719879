from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Array


cdef int matmul(Context context, const Array* out, const Array* left, const Array* right) except -1
