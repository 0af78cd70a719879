from cygrad._core.tensor cimport Tensor


cdef Tensor make(tuple sizes, int dtype, object device, dict options)
cdef Tensor make_like(Tensor model, object dtype, object device, dict options)
cdef Tensor deliver(Tensor tensor, object requires_grad, dict options)
