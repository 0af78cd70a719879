from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.tensor cimport Tensor


cdef int dtype_code(object dtype, int default) except -1
cdef Tensor as_leaf(Tensor tensor, object requires_grad)
cdef Tensor copy_as_constant(object data, object dtype, object device)
cdef bint is_array_like(object value) except -1
cdef Tensor from_data(object data, object dtype, object device)
cdef Tensor over_array(object array, Device device)
