from cygrad._core.tensor.tensor cimport Tensor


cdef int demand(bint fits) except -1
cdef Tensor dense(Tensor tensor, int dtype, object count)
cdef Tensor floats(Tensor tensor)
cdef Tensor empty(int dtype, tuple shape)
