"""The views that integers and slices in a subscript pick.

For an ordinary tensor this gives what `select` and `slice` would, with nothing to bind or check.
"""

from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack

from cygrad._backends.interface cimport itemsize
from cygrad._core.autograd.history cimport flags_of, make_view, refresh, set_history
from cygrad._core.autograd.node cimport reserve
from cygrad._core.autograd.operator_node cimport OperatorNode, open_node, save_inputs
from cygrad._core.dispatch cimport following, watch
from cygrad._core.dispatch.modes cimport UNRECORDED, thread_state
from cygrad._core.dispatch.operator cimport Operator, choose_variant
from cygrad._core.tensor.tensor cimport ORDINARY, REQUIRES_GRAD, is_differentiable, new_header, seal

from cygrad._core.registry import ops

cdef Operator select_operator = None, slice_operator = None  # Loaded when first recorded.


cdef bint is_ordinary(Tensor tensor) noexcept:
    """Whether its views need only a base and a node, and nobody looks on as they are made."""
    return not (
        flags_of(tensor) & ~REQUIRES_GRAD or tensor.storage.inference or tensor.storage.mirrors
        or thread_state().modes & UNRECORDED or watch.on or following.reasons
    )


cdef inline Tensor sealed(Tensor view, Py_ssize_t shift):
    seal(view)
    if view.array.numel:
        view.array.data += shift * itemsize(view.array.dtype)
    return view


cdef Tensor select_header(Tensor tensor, int dim, object index):
    """None if the index is out of bounds."""
    cdef int i, overflow
    cdef long position = PyLong_AsLongAndOverflow(index, &overflow)
    if position < 0:
        position += tensor.array.shape[dim]
    if overflow or not 0 <= position < tensor.array.shape[dim]:
        return None
    cdef Tensor view = new_header(
        tensor.storage, tensor.array.data, tensor.array.dtype, tensor.array.ndim - 1
    )
    for i in range(view.array.ndim):
        view.array.shape[i] = tensor.array.shape[i + (i >= dim)]
        view.array.strides[i] = tensor.array.strides[i + (i >= dim)]
    return sealed(view, position * tensor.array.strides[dim])


cdef Tensor slice_header(
    Tensor tensor, int dim, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t step
):
    cdef int i
    cdef Tensor view = new_header(
        tensor.storage, tensor.array.data, tensor.array.dtype, tensor.array.ndim
    )
    for i in range(view.array.ndim):
        view.array.shape[i], view.array.strides[i] = tensor.array.shape[i], tensor.array.strides[i]
    view.array.shape[dim] = PySlice_AdjustIndices(tensor.array.shape[dim], &start, &stop, step)
    if view.array.shape[dim] > 1:
        view.array.strides[dim] *= step
    return sealed(view, start * tensor.array.strides[dim])


cdef inline bint join_base(Tensor view, Tensor tensor) except -1:
    """Make it a view of `tensor`, and say whether it needs a node."""
    refresh(tensor)
    make_view(view, tensor, ORDINARY)
    return flags_of(tensor) & REQUIRES_GRAD and is_differentiable(view)


cdef int record(Tensor view, Operator op, PyObject** args) except -1:
    cdef OperatorNode node = open_node(op, choose_variant(op, args), args, 0)
    reserve(node, 0, 1)
    set_history(view, node, 0)
    return save_inputs(node, args, None, 0)


cdef Tensor selected(Tensor tensor, int dim, object index):
    global select_operator
    cdef Tensor view = None
    if dim < tensor.array.ndim and is_ordinary(tensor):
        view = select_header(tensor, dim, index)
    if view is None:
        return ops.select(tensor, dim, index)
    if not join_base(view, tensor):
        return view
    if select_operator is None:
        (select_operator,) = ops.select._overloads
    cdef object axis = dim
    cdef PyObject* args[3]
    args[0], args[1], args[2] = <PyObject*>tensor, <PyObject*>axis, <PyObject*>index
    record(view, select_operator, args)
    return view


cdef Tensor sliced(Tensor tensor, int dim, object item):
    global slice_operator
    cdef Py_ssize_t start, stop, step
    PySlice_Unpack(item, &start, &stop, &step)
    if dim >= tensor.array.ndim:
        raise IndexError("slice() cannot be applied to a 0-dim tensor.")
    if step > 0:
        PySlice_AdjustIndices(tensor.array.shape[dim], &start, &stop, step)
    if not is_ordinary(tensor):
        return ops.slice(tensor, dim, start, stop, step)
    cdef Tensor view = slice_header(tensor, dim, start, stop, step)
    if not join_base(view, tensor):
        return view
    if slice_operator is None:
        (slice_operator,) = ops.slice._overloads
    cdef object axis = dim, first = start, end = stop, stride = step
    cdef PyObject* args[5]
    args[0], args[1], args[2] = <PyObject*>tensor, <PyObject*>axis, <PyObject*>first
    args[3], args[4] = <PyObject*>end, <PyObject*>stride
    record(view, slice_operator, args)
    return view


cdef inline bint is_bound(object value) noexcept:
    return value is None or type(value) is int


cdef Tensor picked_header(Tensor tensor, int dim, object item):
    cdef Py_ssize_t start, stop, step
    if dim >= tensor.array.ndim:
        return None
    if type(item) is int:
        return select_header(tensor, dim, item)
    if type(item) is not slice or not (
        is_bound((<slice>item).start) and is_bound((<slice>item).stop)
        and is_bound((<slice>item).step)
    ):
        return None
    PySlice_Unpack(item, &start, &stop, &step)
    return slice_header(tensor, dim, start, stop, step)


cdef Tensor unrecorded_view(Tensor tensor, object key):
    """`tensor[key]` with no history. None unless the key is made of plain integers and slices."""
    cdef Tensor view = tensor
    cdef int dim = 0
    if type(key) is not tuple:
        view = picked_header(tensor, 0, key)
    elif len(<tuple>key) <= tensor.array.ndim:
        for item in <tuple>key:
            if type(item) is not slice or not (
                (<slice>item).start is (<slice>item).stop is (<slice>item).step is None
            ):
                view = picked_header(view, dim, item)
                if view is None:
                    break
            dim += type(item) is slice
    if view is None or view is tensor:
        return None
    make_view(view, tensor, ORDINARY)
    return view
