from cygrad._core.tensor.tensor cimport Tensor


cdef bint is_ordinary(Tensor tensor) noexcept
cdef Tensor selected(Tensor tensor, int dim, object index)
cdef Tensor sliced(Tensor tensor, int dim, object item)
cdef Tensor unrecorded_view(Tensor tensor, object key)
