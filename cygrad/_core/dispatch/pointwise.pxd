from cpython.object cimport PyObject

from cygrad._core.dispatch.operator cimport Operator, Variant
from cygrad._core.tensor.tensor cimport Tensor, is_tensor


cdef int computing_dtype(Operator op, PyObject** args) except -1
cdef Tensor run_pointwise(Operator op, Variant* variant, PyObject** args, int dtype, Tensor out)
cdef int add_into(Tensor target, Tensor addend) except -1


cdef inline bint holds_tensor(PyObject* operand) noexcept:
    """`is_tensor`, with no search through the bases of a number's class."""
    return type(<object>operand) is Tensor or (
        type(<object>operand) is not float and type(<object>operand) is not int
        and is_tensor(operand)
    )
