from cpython.object cimport PyObject

from cygrad._core.autograd.node cimport Flow, Node
from cygrad._core.dispatch.operator cimport Operator, Variant
from cygrad._core.tensor.tensor cimport Tensor


cdef class OperatorNode(Node):
    cdef PyObject* op  # Borrowed: operators live for ever.
    cdef Variant* variant
    cdef int dtype  # What a pointwise operator computed in.
    cdef unsigned live_edges


cdef OperatorNode open_node(Operator op, Variant* variant, PyObject** args, int dtype)
cdef int save_inputs(OperatorNode node, PyObject** args, Tensor target, unsigned modes) except -1
cdef int save_results(OperatorNode node, object results, unsigned modes) except -1

# For generated code.
cdef int variant_index(OperatorNode node) noexcept
cdef int fused_backward(OperatorNode node, Flow* flow) except -1
cdef object operand(OperatorNode node, object value)
cdef object conjugate(object value)
cdef tuple all_grads(OperatorNode node, Flow* flow)
cdef bint any_wanted(Flow* flow, int first) noexcept
cdef int give(OperatorNode node, Flow* flow, int position, object grad) except -1
cdef tuple wanted_among(Flow* flow, tuple positions)
cdef int give_each(OperatorNode node, Flow* flow, tuple positions, object grads) except -1
cdef int give_list(OperatorNode node, Flow* flow, int first, object grads) except -1
