from cpython.object cimport PyObject

from cygrad._core.dispatch.operator cimport Operator, Variant
from cygrad._core.tensor.tensor cimport Tensor


cdef object run_batched(Operator op, Variant* variant, PyObject** args, int dtype, Tensor target)
