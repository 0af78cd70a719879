from cygrad._core.tensor.storage cimport Storage
from cygrad._core.tensor.tensor cimport Tensor


cdef Tensor window(Storage storage, object geometry)
cpdef object geometry_of(Tensor tensor)
