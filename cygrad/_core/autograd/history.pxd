from cygrad._core.autograd.node cimport Node
from cygrad._core.autograd.tape cimport is_tape
from cygrad._core.tensor.tensor cimport DUAL, REQUIRES_GRAD, VOLATILE, Tensor, ViewOrigin, catch_up


cdef int refresh_view(Tensor view) except -1
cdef int refuse_view(Tensor view, bint direct) except -1
cdef void make_view(Tensor view, Tensor source, ViewOrigin origin) noexcept
cdef Node node_of(Tensor tensor)
cdef int link(Node node, int position, Tensor tensor) except -1
cdef int attach(Tensor tensor, Node node, int nr) except -1
cdef int set_history(Tensor tensor, Node node, int nr) except -1
cdef int take_history(Tensor tensor, Tensor source) except -1
cdef int reveal(Tensor tensor) except -1
cdef int forget_history(Tensor tensor) except -1


cdef inline int refresh(Tensor tensor) except -1:
    """Bring a view's history up to date with writes to its base."""
    catch_up(tensor)
    if tensor.base is not None and tensor.base_version != tensor.storage.version:
        return refresh_view(tensor)
    return 0


cdef inline int output_of(Tensor tensor) noexcept:
    """Which output of `node_of(tensor)` it is. Ask for that first, since it can unfold a tape."""
    return 0 if is_tape(tensor.node) else tensor.node_output


cdef inline unsigned flags_of(Tensor tensor) noexcept:
    """A view also reports what its base has become since it was made."""
    if tensor.base is None:
        return tensor.flags
    return tensor.flags | tensor.base.flags & (REQUIRES_GRAD | VOLATILE | DUAL)
