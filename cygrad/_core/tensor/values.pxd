from cygrad._backends.interface cimport Array
from cygrad._core.tensor.tensor cimport Tensor


cdef const Array* values_of(Tensor tensor) except NULL
cdef object read_item(Tensor tensor)
cdef int widest(int dtype) noexcept
