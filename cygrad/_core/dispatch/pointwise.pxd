from cpython.object cimport PyObject

from cygrad._core.dispatch.operator cimport Operator, Variant
from cygrad._core.tensor.tensor cimport Tensor


cdef int computing_dtype(Operator op, PyObject** args) except -1
cdef Tensor run_pointwise(Operator op, Variant* variant, PyObject** args, int dtype, Tensor out)
cdef int add_into(Tensor target, Tensor addend) except -1
