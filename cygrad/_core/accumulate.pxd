from cygrad._core.node cimport Node
from cygrad._core.tensor cimport Tensor


cdef class AccumulateGrad(Node):
    cdef readonly Tensor variable
    cdef int busy


cdef Node accumulator_of(Tensor leaf)
