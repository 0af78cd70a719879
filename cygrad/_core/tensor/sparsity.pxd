# A sparse tensor is a header with its full shape, over a storage of no bytes whose owner is its
# `Entries`. So every alias of it is sparse too, and the graph treats it as any other tensor.

cdef class Entries:
    cdef public object pattern, layout
    cdef public object values  # A dense tensor with no history, with a row for each place.
    cdef public object source  # A weak reference to the user's constant that they lie in, or None.


cdef bint was_used  # It spares other programs a look at their tensors.

cdef int refuse_sparse(str action) except -1
