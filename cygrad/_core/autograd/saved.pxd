from libc.stdint cimport uint64_t

from cygrad._core.autograd.node cimport Node, Saved
from cygrad._core.tensor.tensor cimport Tensor

cdef enum:
    NO_HISTORY = -1  # In place of the output number of a saved tensor that had no node.


cdef class SavedVariable:
    cdef readonly object data  # The tensor, or what the pack hook made of it.
    cdef readonly object unpack_hook
    cdef object shape  # Before packing.
    cdef Node source  # Where a packed input's gradient goes.
    cdef int output_nr
    cdef bint is_output
    cdef uint64_t version, serial


cdef int save_value(Saved* slot, object value) except -1
cdef int save_tensor(Saved* slot, object value, Node owner, unsigned modes) except -1
cdef int save_list(Saved* slot, object values, Node owner, unsigned modes) except -1
cdef object unpack(Saved* slot, Node owner)
cdef object unpack_raw(Saved* slot, Node owner)
cdef Tensor peek(Saved* slot, Node owner)
