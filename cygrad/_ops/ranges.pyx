"""Whether values are of sizes at which the plain formulas neither overflow nor underflow.

Only float32 and float64 on the host are looked at. For any other tensor the answer is no, since a
device would stall, and the caller takes the way that is right for all values.
"""

cimport cython
from libc.math cimport fabs, fabsf, pow
from libc.stdint cimport int64_t

from cygrad._backends.interface cimport COMPLEX64, FLOAT32, FLOAT64
from cygrad._core.tensor.layout cimport converted
from cygrad._core.tensor.tensor cimport Tensor
from cygrad._core.transforms.levels cimport levels_in, lower

# The largest moderate magnitudes. Their squares and their inverses' squares still fit.
cdef double FLOAT_BOUND = 2.0 ** 60, DOUBLE_BOUND = 2.0 ** 500


cdef bint scan(
    const cython.floating* values, int64_t count, cython.floating low, cython.floating high,
    bint zeros,
) noexcept:
    cdef cython.floating size
    cdef int outside = 0
    cdef int64_t i
    for i in range(count):  # With no early exit, it is vectorised.
        if cython.floating is float:
            size = fabsf(values[i])
        else:
            size = fabs(values[i])
        outside |= <int>(not size <= high)
        outside |= <int>(size < low) & (<int>(size != 0) | <int>(not zeros))
    return not outside


cdef inline bint is_single(Tensor tensor) noexcept:
    return tensor.array.dtype == FLOAT32 or tensor.array.dtype == COMPLEX64


cdef bint lies_within(Tensor tensor, double low, double high, bint zeros) except -1:
    if not tensor.array.on_host or tensor.array.dtype < FLOAT32:
        return False
    if tensor.batch is not None:
        tensor = lower(tensor, levels_in(tensor))
    if not tensor.array.contiguous:
        tensor = converted(tensor, tensor.storage.device, tensor.array.dtype, True)
    cdef int64_t count = tensor.array.numel * (1 + (tensor.array.dtype > FLOAT64))
    if is_single(tensor):
        return scan[float](<const float*>tensor.array.data, count, low, high, zeros)
    return scan[double](<const double*>tensor.array.data, count, low, high, zeros)


def is_moderate(Tensor tensor not None, bint zeros=False, double power=1):
    """Whether each magnitude, to a positive power, is far from both ends of the dtype's range."""
    cdef double bound = FLOAT_BOUND if is_single(tensor) else DOUBLE_BOUND
    if power > 1:
        bound = pow(bound, 1 / power)
    return lies_within(tensor, 1 / bound, bound, zeros)


def is_bounded(Tensor tensor not None, bound=None):
    """Whether no magnitude exceeds the bound, which by default is the largest moderate one."""
    if bound is None:
        bound = FLOAT_BOUND if is_single(tensor) else DOUBLE_BOUND
    return lies_within(tensor, 0, bound, True)
