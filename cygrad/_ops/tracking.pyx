"""Whether autograd has to know of a write, for operators that can save memory when it need not."""

from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.modes cimport UNRECORDED, thread_state
from cygrad._core.tensor.tensor cimport DUAL, REQUIRES_GRAD, Tensor


def is_tracked(*tensors):
    """Whether any has a tangent, or history that an operator would extend now."""
    cdef unsigned wanted = DUAL if thread_state().modes & UNRECORDED else DUAL | REQUIRES_GRAD
    cdef Tensor tensor
    for tensor in tensors:
        if tensor is not None and flags_of(tensor) & wanted:
            return True
    return False
