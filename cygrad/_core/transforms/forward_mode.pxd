from cygrad._core.dispatch.operator cimport Operator
from cygrad._core.tensor.tensor cimport Tensor


cdef int give_tangents(Operator op, tuple args, object results, int dtype) except -1
cdef list tangents_before_write(Operator op, tuple arguments)
cdef int write_tangents(Tensor target, list tangents) except -1
