from cygrad._core.tensor.tensor cimport Tensor


cdef Tensor make(tuple sizes, object size, int dtype, object device)
cdef Tensor deliver(Tensor tensor, requires_grad, out, layout, pin_memory)
