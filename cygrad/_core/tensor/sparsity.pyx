"""What the core knows of sparse tensors. Their operators are in `_ops/sparse`."""

cimport cython


@cython.final
@cython.binding(False)
cdef class Entries:
    """The places and the values that a sparse tensor stores."""


cdef int refuse_sparse(str action) except -1:
    raise NotImplementedError(
        f"{action} needs a dense tensor, but got a sparse one. Use its values(), or to_dense()."
    )
