"""Gradients between nodes: arrays of them, and fitting each to the output that receives it."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport Py_XDECREF

from cygrad._backends.interface cimport COMPLEX64, Array
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.autograd.node cimport Flow, borrowed, has_edge, name_of, store
from cygrad._core.dispatch.modes cimport UNRECORDED, thread_state
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport broadcasts_to, summed_to
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.tensor cimport TRANSFORMED

from cygrad._core.registry import ops


cdef extern from "../tensor/type_slots.h":
    int set_type_attribute(object cls, object name, object value) except -1


cdef Tensor conformed(Tensor grad, Output* receiver, bint plain, Node sender, int position):
    """Undo broadcasting, promotion and the use of a 0-d host tensor on another device."""
    cdef Array wanted
    wanted.ndim = receiver.ndim
    wanted.shape = receiver.shape
    if not has_shape(&grad.array, receiver.ndim, receiver.shape):
        if not broadcasts_to(&wanted, grad.array.ndim, grad.array.shape):
            raise RuntimeError(
                f"{culprit(sender)} an invalid gradient at index {position} - got "
                f"{list(grad.shape)} but expected shape compatible with "
                f"{list(make_tuple(receiver.shape, receiver.ndim))}"
            )
        if plain and not flags_of(grad) & TRANSFORMED:
            grad = summed_to(grad, grad.array.dtype, receiver.ndim, receiver.shape)
        else:
            grad = ops.sum_to_size(grad, make_tuple(receiver.shape, receiver.ndim))
        if conforms(grad, receiver):
            return grad
    if <PyObject*>grad.storage.device != receiver.device and receiver.ndim and grad.array.ndim:
        raise RuntimeError(
            f"{culprit(sender)} an invalid gradient at index {position} - expected device "
            f"{<object>receiver.device} but got {grad.device}"
        )
    if grad.array.dtype >= COMPLEX64 > receiver.dtype:
        grad = ops.real(grad)
    if not conforms(grad, receiver):
        grad = ops._to_copy(grad, dtype_of(receiver.dtype), <Device>receiver.device)
    return grad


cdef str culprit(Node sender):
    return "backward was given" if sender is None else f"Function {name_of(sender)} returned"


cdef PyObject** new_references(int count) except NULL:
    cdef PyObject** references = <PyObject**>PyMem_Calloc(count or 1, sizeof(PyObject*))
    if references == NULL:
        raise MemoryError()
    return references


cdef void free_references(PyObject** references, int count) noexcept:
    cdef int i
    if references != NULL:
        for i in range(count):
            Py_XDECREF(references[i])
        PyMem_Free(references)


cdef tuple as_tuple(PyObject** references, int count):
    return tuple([borrowed(references[i]) for i in range(count)])


def call_node(Node self not None, *grads):
    """Run this node alone, without its hooks."""
    cdef Flow flow
    cdef int i, total = self.output_count + self.edge_count
    cdef bytes wanted = bytes([has_edge(self, i) for i in range(self.edge_count)])
    if len(grads) != self.output_count or not grads:
        raise TypeError(f"{name_of(self)} expected {self.output_count} gradients, got {len(grads)}")
    flow.grads = new_references(total)
    flow.results = flow.grads + self.output_count
    flow.wanted = wanted
    flow.result_count = self.edge_count
    flow.plain = thread_state().modes & UNRECORDED and self.batches is None
    try:
        for i in range(self.output_count):
            if grads[i] is not None and self.outputs[i].device != NULL:
                grad = conformed(<Tensor?>grads[i], &self.outputs[i], False, None, i)
                flow.plain = flow.plain and not flags_of(grad) & TRANSFORMED
                store(&flow.grads[i], grad)
        if self.runs_without_grads or any([flow.grads[i] != NULL for i in range(len(grads))]):
            self.apply(&flow)
        results = as_tuple(flow.results, self.edge_count)
    finally:
        free_references(flow.grads, total)
    return results[0] if len(results) == 1 else results


set_type_attribute(Node, "__call__", call_node)
