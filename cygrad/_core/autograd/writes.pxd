from cygrad._core.autograd.node cimport Node
from cygrad._core.tensor.tensor cimport Tensor


cdef int check_inference(Tensor target, unsigned modes) except -1
cdef int check_writable(Tensor target, bint recorded, unsigned modes) except -1
cdef int check_rewritable(Tensor target) except -1
cdef Tensor rebase(Tensor target, Node node, int nr, int position)
cdef int spread_volatile(Tensor target) except -1
