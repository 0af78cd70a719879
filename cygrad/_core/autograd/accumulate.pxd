from cygrad._core.autograd.node cimport Node
from cygrad._core.tensor.tensor cimport Tensor


cdef class AccumulateGrad(Node):
    cdef readonly Tensor variable
    cdef int busy


cdef Node accumulator_of(Tensor leaf)
