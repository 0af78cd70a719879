"""The end of every path in the graph: adding a gradient to a leaf's `.grad`."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport UINT64_MAX

import os
import time

from cygrad._core.autograd.node cimport Flow, describe_output, reserve
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.dispatch.pointwise cimport add_into
from cygrad._core.tensor.layout cimport (
    allocate_like, copy_into, has_repeats, is_dense, same_strides,
)
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, SPARSE, has_shape, is_exclusive

from cygrad._core.registry import ops

cdef int generation = 1  # Rises in the child of a fork, where other threads' claims are void.


def after_fork():
    global generation
    generation += 1


os.register_at_fork(after_in_child=after_fork)


@cython.final
@cython.no_gc_clear  # The leaf's borrowed pointer must be reset before `variable` is lost.
@cython.binding(False)
cdef class AccumulateGrad(Node):
    """The node of a leaf."""

    def __dealloc__(self):
        if self.variable is not None and self.variable.accumulator == <PyObject*>self:
            self.variable.accumulator = NULL

    def name(self):
        """The name that PyTorch gives this node."""
        return "torch::autograd::AccumulateGrad"

    cdef int apply(self, Flow* flow) except -1:
        cdef Tensor leaf = self.variable
        if flow.grads[0] == NULL or not leaf.flags & REQUIRES_GRAD:
            return 0
        if leaf.node is not None:
            raise RuntimeError("leaf variable has been moved into the graph interior")
        if len((<Tensor>flow.grads[0]).batch or ()) > len(leaf.batch or ()):
            raise RuntimeError(
                "vmap: backward() cannot accumulate a batch of gradients into one .grad; use "
                "func.grad or autograd.grad inside vmap"
            )
        # Kernels release the GIL, and two threads must not both read the old sum.
        while self.busy == generation:
            time.sleep(1e-5)
        self.busy = generation
        try:
            return accumulate(leaf, flow.grads[0], flow.plain)
        finally:
            self.busy = 0

    cdef int release_variables(self) except -1:
        return 0


cdef inline bint is_alike(Tensor first, Tensor second) noexcept:
    return (
        first.array.dtype == second.array.dtype
        and first.storage.device is second.storage.device
        and has_shape(&first.array, second.array.ndim, second.array.shape)
    )


cdef int accumulate(Tensor leaf, PyObject* reference, bint plain) except -1:
    cdef bint exclusive = is_exclusive(reference)
    cdef Tensor grad = <Tensor>reference, total = leaf.gradient
    if not is_alike(grad, leaf) or total is not None and not is_alike(total, grad):
        other = grad if not is_alike(grad, leaf) else total
        raise RuntimeError(
            f"a leaf of shape {list(leaf.shape)} and {leaf.dtype} on {leaf.device} has a gradient "
            f"of shape {list(other.shape)} and {other.dtype} on {other.device}; its data was "
            "replaced after the gradient or the graph was made"
        )
    if (leaf.flags | grad.flags) & SPARSE or total is not None and total.flags & SPARSE:
        leaf.gradient = <Tensor?>ops._accumulate_sparse(leaf, total, grad)
    elif total is None:
        if exclusive and plain and (
            fits_layout(grad, leaf)
            or not switches.callbacks.enforces_grad_layout and is_dense(&grad.array)
        ):
            leaf.gradient = grad
            return 0
        if leaf.batch is not None:
            leaf.gradient = ops.clone(ops._batched_like(grad, (leaf,)))
            return 0
        total = allocate_like(leaf.storage.device, leaf.array.dtype, &leaf.array)
        if plain:
            copy_into(total, grad)
        else:
            ops.copy_(total, grad)
        leaf.gradient = total
    elif plain and total.batch is None and is_writable(total):
        add_into(total, grad)
        total.storage.version += 1
    else:
        leaf.gradient = ops.add(total, grad)
    return 0


cdef inline bint is_writable(Tensor total) noexcept:
    return not (total.storage.readonly or has_repeats(&total.array))


cdef inline bint fits_layout(Tensor grad, Tensor leaf) noexcept:
    if leaf.array.contiguous or not is_dense(&leaf.array):
        return grad.array.contiguous
    return same_strides(&grad.array, &leaf.array)


cdef Node accumulator_of(Tensor leaf):
    cdef AccumulateGrad node
    if leaf.accumulator != NULL:
        return <Node>leaf.accumulator
    node = AccumulateGrad.__new__(AccumulateGrad)
    # It runs as soon as it is ready, which frees the gradient's buffer early.
    node.sequence_nr = UINT64_MAX
    reserve(node, 0, 1)
    if leaf.accumulator != NULL:  # Another thread was faster.
        return <Node>leaf.accumulator
    node.variable = leaf
    describe_output(node, 0, &leaf.array, leaf.storage.device)
    if leaf.batch is not None:
        node.batches = {0: leaf.batch}
    leaf.accumulator = <PyObject*>node
    return node
