from cpython.object cimport PyObject

from cygrad._core.autograd.node cimport Node, Output
from cygrad._core.tensor.tensor cimport Tensor, has_shape


cdef Tensor conformed(Tensor grad, Output* receiver, bint plain, Node sender, int position)
cdef PyObject** new_references(int count) except NULL
cdef void free_references(PyObject** references, int count) noexcept
cdef tuple as_tuple(PyObject** references, int count)


cdef inline bint conforms(Tensor grad, Output* receiver) noexcept:
    return (
        grad.array.dtype == receiver.dtype
        and <PyObject*>grad.storage.device == receiver.device
        and has_shape(&grad.array, receiver.ndim, receiver.shape)
    )
