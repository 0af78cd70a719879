from libc.stdint cimport int64_t

from cygrad._backends.interface cimport Array, Reduction
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.tensor cimport Tensor


# A Python number as a 0-d array on the host.
ctypedef struct Scalar:
    Array array
    double value[2]


cdef int read_number(object number, Scalar* into) except -1
cdef int check_fits(object number, int dtype) except -1
cdef int broadcast_into(int64_t* shape, int ndim, const Array* array) except -1
cdef bint broadcasts_to(const Array* array, int ndim, const int64_t* shape) noexcept
cdef bint is_dense(const Array* array) noexcept
cdef bint has_repeats(const Array* array) noexcept
cdef bint same_strides(const Array* first, const Array* second) noexcept
cdef void find_span(const Array* array, char** start, char** stop) noexcept
cdef bint may_overlap(const Array* first, const Array* second) noexcept
cdef bint clobbers(const Array* out, const Array* source) noexcept
cdef Tensor allocate_like(Device device, int dtype, const Array* model)
cdef Tensor converted(Tensor source, Device device, int dtype, bint keep_order)
cdef Tensor duplicate(Tensor source)
cdef int copy_into(Tensor target, Tensor source) except -1
cdef int fill(Tensor target, object number) except -1
cdef int fill_from(Tensor target, const Array* constant) except -1
cdef int reduce_into(
    Tensor out, const Array* kept, Tensor source, Reduction kind, double divisor
) except -1
cdef Tensor summed_to(Tensor source, int dtype, int ndim, const int64_t* shape)
