from cygrad._core.storage cimport Storage
from cygrad._core.tensor cimport Tensor


cdef Tensor window(Storage storage, object geometry)
cpdef object geometry_of(Tensor tensor)
