from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Array


cdef int matmul(
    Context context, const Array* out, const Array* left, const Array* right, const Array* bias
) except -1

# Always by cuBLAS: `scale` times the product, which `adds` to what is there. The elements of each
# row of `out` are adjacent. An `exact` product is never in TF32.
cdef int multiply(
    Context context, const Array* out, const Array* left, const Array* right, double scale,
    bint adds, bint exact,
) except -1
