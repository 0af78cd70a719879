from cygrad._backends.cuda.context cimport Context
from cygrad._backends.interface cimport Array, Kernel


# A kernel's `device_cache` is its place in this list, so that finding it hashes nothing.
cdef list formulas
cdef size_t number_of(Kernel* kernel) except 0

cdef int copy(Context context, const Array* out, const Array* source) except -1
cdef int apply(
    Context context, Kernel* kernel, int dtype, const Array* out, const Array** inputs
) except -1
# Returns 0, having done nothing, if `extent` is too large for one block to sum.
cdef int try_apply_and_sum(
    Context context, Kernel* kernel, int dtype, const Array* out, const Array* extent,
    const Array** inputs
) except -1
cdef int mover_of(int dtype) noexcept
