from cygrad._core.tensor.tensor cimport Tensor
from cygrad._core.transforms.levels cimport Level


cpdef list dual_levels_in(object values)
cpdef Tensor tangent_of(Tensor tensor, Level level)
cpdef int set_tangent(Tensor tensor, Level level, Tensor tangent) except -1
cpdef int write_tangent(Tensor target, Level level, Tensor tangent) except -1
cpdef int detach_tangents(Tensor target) except -1
cdef int share_tangents(Tensor tensor, Tensor source) except -1
cdef Tensor overwritten(Tensor whole, object whole_place, object part_place, Tensor part)
