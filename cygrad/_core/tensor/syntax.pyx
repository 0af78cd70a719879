"""Python's syntax on tensors: arithmetic, subscripts, and conversion to numbers."""

from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

import operator
import warnings

import numpy as np

from cygrad._backends.interface cimport BOOL, FLOAT16, UINT8, itemsize
from cygrad._core.autograd.history cimport flags_of, make_view
from cygrad._core.dispatch cimport following, overriding, watch
from cygrad._core.dispatch.binding cimport Function, as_number, follow_or_apply
from cygrad._core.dispatch.modes cimport UNRECORDED, thread_state
from cygrad._core.tensor.conversion cimport from_data, is_array_like
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport check_fits, fill, has_repeats, same_strides
from cygrad._core.tensor.picks cimport is_ordinary, selected, sliced, unrecorded_view
from cygrad._core.tensor.tensor cimport (
    ARITHMETIC_COUNT, MATMUL, ORDINARY, REQUIRES_GRAD, Arithmetic, Tensor, allocate, has_shape,
    is_tensor, new_header, protocol, seal,
)
from cygrad._core.tensor.values cimport read_item

from cygrad._core.dispatch.modes import is_grad_enabled
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import install

# In the order of `Arithmetic`.
NAMES = ("add", "sub", "rsub", "mul", "div", "floor_divide", "remainder", "pow", "matmul")
# The methods under which `__torch_function__` is offered them, and their reflections.
METHODS = ("add", "sub", "__rsub__", "mul", "div", "__floordiv__", "remainder", "__pow__", "matmul")
REFLECTIONS = {
    "div": "__rtruediv__", "__floordiv__": "__rfloordiv__", "remainder": "__rmod__",
    "__pow__": "__rpow__", "matmul": "__rmatmul__",
}
cdef PyObject* operators[<int>ARITHMETIC_COUNT]  # Each is loaded when it is first used.
assert len(NAMES) == ARITHMETIC_COUNT
cdef Function negation = ops.neg
cdef object ndarray = np.ndarray, get_item = operator.getitem, set_item = operator.setitem


cdef int load_operator(Arithmetic kind) except -1:
    function = Function(NAMES[<int>kind], getattr(ops, NAMES[<int>kind])._overloads, False, True)
    Py_INCREF(function)
    operators[<int>kind] = <PyObject*>function
    return 0


cdef object offer_arithmetic(Arithmetic kind, object left, object right):
    cdef PyObject* args[2]
    name = METHODS[<int>kind]
    if not is_tensor(<PyObject*>left):
        name, left, right = REFLECTIONS[name], right, left
    args[0], args[1] = <PyObject*>left, <PyObject*>right
    try:
        return overriding.offer(getattr(Tensor, name), args, 2, NULL)
    except TypeError:  # The other side may still know the operator.
        return NotImplemented


cdef inline bint may_be_taken(PyObject** args, Py_ssize_t count) noexcept:
    """Of a tensor and an operand or a key. While no class overrides, only the second can."""
    if not overriding.in_use and type(<object>args[0]) is Tensor and (
        type(<object>args[1]) is Tensor or type(<object>args[1]) is float
        or type(<object>args[1]) is int
    ) and count == 2:
        return False
    return overriding.may_be_taken(args, count, NULL)


cdef object arithmetic(Arithmetic kind, object left, object right):
    cdef PyObject* args[2]
    args[0], args[1] = <PyObject*>left, <PyObject*>right
    if may_be_taken(args, 2):
        result = offer_arithmetic(kind, left, right)
        if result is not overriding.UNTAKEN:
            return result
    if kind == MATMUL and (isinstance(left, ndarray) or isinstance(right, ndarray)):
        return np.matmul(left, right)  # This comes back to cygrad, with the dtypes promoted.
    if operators[<int>kind] == NULL:
        load_operator(kind)
    return follow_or_apply(<Function>operators[<int>kind], args, 2)


cdef object negate(Tensor tensor):
    cdef PyObject* arg = <PyObject*>tensor
    if overriding.in_use and overriding.may_be_taken(&arg, 1, NULL):
        result = overriding.offer(Tensor.neg, &arg, 1, NULL)
        if result is not overriding.UNTAKEN:
            return result
    return follow_or_apply(negation, &arg, 1)


cdef bint is_nested_key(object key) except -1:
    """Whether a list of indices means a tuple, as it did in old NumPy and still does in PyTorch."""
    return len(key) < 32 and any([
        each is None or each is ... or isinstance(each, (slice, list, tuple, ndarray, Tensor))
        for each in key
    ])


cdef object normalized(object item):
    """An int, a slice, None, an ellipsis, a bool or a tensor."""
    cdef Tensor index
    if type(item) is int or type(item) is slice or type(item) is bool:
        return item
    if item is None or item is ...:
        return item
    if is_tensor(<PyObject*>item):
        index = <Tensor>item
    elif isinstance(item, (list, tuple, range, ndarray, np.bool_)):
        index = from_data(item, None, None)
        if index.array.numel == 0 and not isinstance(item, ndarray):
            index = index.long()
    elif hasattr(type(item), "__index__") and not getattr(item, "ndim", 0):
        return operator.index(item)
    elif is_array_like(item):
        index = from_data(item, None, None)
    else:
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are "
            f"valid indices (got {type(item).__name__})"
        )
    if index.array.dtype >= FLOAT16:
        raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    if index.array.dtype == UINT8:
        index = index.bool()
    if index.array.ndim == 0 and index.array.on_host and index.batch is None:
        return read_item(index)
    return index


cdef int dims_taken(object item) noexcept:
    if is_tensor(<PyObject*>item):
        return (<Tensor>item).array.ndim if (<Tensor>item).array.dtype == BOOL else 1
    return type(item) is int or type(item) is slice


cdef Tensor apply_key(Tensor tensor, object key, list indices):
    """Apply the parts of a key that give a view, and collect its tensors by dim in `indices`."""
    cdef int dim = 0, taken = 0, ndim = tensor.array.ndim, covered = 0
    cdef bint has_ellipsis = False
    if type(key) is int and ndim:
        return selected(tensor, 0, key)
    if type(key) is slice:
        return sliced(tensor, 0, key)
    if not (isinstance(key, tuple) or type(key) is list and is_nested_key(key)):
        key = (key,)
    items = [normalized(item) for item in key]
    for item in items:
        taken += dims_taken(item)
    if taken > ndim:
        if ndim == 0 and type(items[0]) is int:
            raise IndexError("invalid index of a 0-dim tensor. Use `tensor.item()` for its number")
        raise IndexError(f"too many indices for tensor of dimension {ndim}")
    for item in items:
        if type(item) is int:
            tensor = selected(tensor, dim, item)
        elif type(item) is slice:
            if item.start is not None or item.stop is not None or item.step is not None:
                tensor = sliced(tensor, dim, item)
            dim += 1
        elif item is None:
            tensor = ops.unsqueeze(tensor, dim)
            dim += 1
        elif item is ...:
            if has_ellipsis:
                raise IndexError("an index can only have a single ellipsis ('...')")
            has_ellipsis = True
            dim += ndim - taken
        else:
            if type(item) is bool:
                item = from_data([item], None, None)
                tensor = ops.unsqueeze(tensor, dim)
            elif (<Tensor>item).array.ndim == 0 and (<Tensor>item).array.dtype == BOOL:
                item = ops.unsqueeze(item, 0)
                tensor = ops.unsqueeze(tensor, dim)
            indices.extend([None] * (dim - covered))
            indices.append(item)
            dim += dims_taken(item)
            covered = dim
    return tensor


cdef Tensor plain_row(Tensor tensor, Py_ssize_t index):
    """`select(0, index)` of a tensor with no flags. Loops over data do little else."""
    cdef Tensor row = new_header(tensor.storage, NULL, tensor.array.dtype, tensor.array.ndim - 1)
    cdef int i
    row.array.data = tensor.array.data + index * tensor.array.strides[0] * itemsize(row.array.dtype)
    for i in range(row.array.ndim):
        row.array.shape[i] = tensor.array.shape[i + 1]
        row.array.strides[i] = tensor.array.strides[i + 1]
    seal(row)
    make_view(row, tensor, ORDINARY)
    return row


cdef object getitem(Tensor tensor, object key):
    cdef PyObject* args[2]
    cdef int overflow
    cdef long index
    args[0], args[1] = <PyObject*>tensor, <PyObject*>key
    if may_be_taken(args, 2):
        result = overriding.offer(Tensor.__getitem__, args, 2, NULL)
        if result is not overriding.UNTAKEN:
            return result
    if type(key) is int and not (
        flags_of(tensor) or tensor.storage.inference or thread_state().modes & UNRECORDED
        or watch.on
    ) and tensor.array.ndim and tensor.array.numel:
        index = PyLong_AsLongAndOverflow(key, &overflow)
        if 0 <= index < tensor.array.shape[0]:
            return plain_row(tensor, index)
    if following.reasons:
        result = following.follow(<PyObject*>get_item, args, 2, NULL, 0)
        if result is not following.UNFOLLOWED:
            return result
    if type(key) is slice:
        return sliced(tensor, 0, key)
    cdef list indices = []
    view = apply_key(tensor, key, indices)
    if indices:
        return ops.index(view, indices)
    return ops.alias(tensor) if view is tensor else view


cdef bint is_written_back(Tensor view, Tensor source) noexcept:
    """Whether this is the end of `x[key] += y`, which assigns the view just written to itself."""
    return (
        source.base is view.base and view.base is not None and view.base.node is not None
        and source.storage is view.storage is view.base.storage
        and source.array.data == view.array.data and source.array.dtype == view.array.dtype
        and has_shape(&source.array, view.array.ndim, view.array.shape)
        and same_strides(&source.array, &view.array) and not has_repeats(&view.array)
        # Its history is about to be rebuilt from the base, so the copy would change no gradient.
        and source.base_version != source.storage.version and source.node is not None
        and source.origin == view.origin == ORDINARY and source._hooks is None
        and source.flags == REQUIRES_GRAD and thread_state().modes == 0
    )


cdef bint is_plainly_written_back(Tensor tensor, object key, Tensor source) except -1:
    """`is_written_back`, where that can be told without recording the view a second time."""
    if not (
        source.storage is tensor.storage and source.base_version != source.storage.version
        and tensor.flags == REQUIRES_GRAD and is_ordinary(tensor)
        # A view's hooks would move to its new history as it is subscripted.
        and (tensor.base is None or tensor._hooks is None)
    ):
        return False
    cdef Tensor view = unrecorded_view(tensor, key)
    return view is not None and is_written_back(view, source)


cdef bint fills_by_mask(Tensor target, Tensor mask, bint with_number) noexcept:
    """A fill needs no list of places, which is slow to make and cannot be batched."""
    return mask.array.dtype == BOOL and (
        mask.batch is not None
        or with_number and mask.storage.device is target.storage.device
        and mask.array.ndim <= target.array.ndim
        and has_shape(&mask.array, mask.array.ndim, target.array.shape)
    )


cdef int setitem(Tensor tensor, object key, object value) except -1:
    cdef PyObject* args[3]
    args[0], args[1], args[2] = <PyObject*>tensor, <PyObject*>key, <PyObject*>value
    if may_be_taken(args, 3):
        if overriding.offer(Tensor.__setitem__, args, 3, NULL) is not overriding.UNTAKEN:
            return 0
    if following.reasons:
        if following.follow(<PyObject*>set_item, args, 3, NULL, 0) is not following.UNFOLLOWED:
            return 0
    if is_tensor(<PyObject*>value) and is_plainly_written_back(tensor, key, <Tensor>value):
        tensor.storage.version += 1
        return 0
    cdef list indices = []
    cdef Tensor source, view = apply_key(tensor, key, indices)
    number = None if is_tensor(<PyObject*>value) else as_number(value)
    if number is not None:
        if not indices:
            ops.fill_(view, number)
            return 0
        check_fits(number, view.array.dtype)
        source = allocate(view.storage.device, view.array.dtype, 0, NULL)
        fill(source, number)
    elif is_tensor(<PyObject*>value):
        source = <Tensor>value
    elif isinstance(value, ndarray) or is_array_like(value):
        source = from_data(value, dtype_of(view.array.dtype), view.storage.device)
    else:
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor")
    if len(indices) == 1 and source.array.ndim == 0:
        mask = indices[0]
        if fills_by_mask(view, <Tensor>mask, number is not None):
            ops.masked_fill_(view, mask.view(mask.shape + (1,) * (view.ndim - mask.ndim)), source)
            return 0
    if indices:
        if source.array.dtype != view.array.dtype and source.array.numel == 1:
            given = [each for each in indices if each is not None]
            if len(given) == 1 and (<Tensor>given[0]).array.dtype == BOOL:
                source = source.to(view.dtype)  # One value under one mask is a fill.
        ops.index_put_(view, indices, source)
        return 0
    while source.array.ndim > view.array.ndim and source.array.shape[0] == 1:
        source = ops.squeeze(source, 0)
    if view.flags == REQUIRES_GRAD and is_written_back(view, source):
        view.storage.version += 1
    else:
        ops.copy_(view, source)
    return 0


cdef object scalar_of(Tensor tensor):
    _span = watch.span("item", tensor)
    if tensor.array.numel != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return read_item(tensor)


def to_bool(Tensor self not None):
    _span = watch.span("is_nonzero", self)
    if self.array.numel != 1:
        amount = "more than one value" if self.array.numel else "no values"
        raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
    return bool(read_item(self))


cdef object inexact_scalar_of(Tensor tensor):
    """NumPy calls this unseen, for `array[i] = tensor`."""
    value = scalar_of(tensor)
    if tensor._is_differentiated() and is_grad_enabled():
        warnings.warn(
            "Converting a tensor with requires_grad=True to a scalar drops its gradient, and so "
            "does storing it in a NumPy array. Use .item() or .detach() where that is meant."
        )
    return value


def to_float(Tensor self not None):
    return float(inexact_scalar_of(self))


def to_int(Tensor self not None):
    return int(scalar_of(self))


def to_complex(Tensor self not None):
    return complex(inexact_scalar_of(self))


def to_index(Tensor self not None):
    if self.array.numel != 1 or self.array.dtype >= FLOAT16:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(read_item(self))


protocol.arithmetic = arithmetic
protocol.negate = negate
protocol.getitem = getitem
protocol.setitem = setitem
install("__bool__", to_bool)
install("__float__", to_float)
install("__int__", to_int)
install("__complex__", to_complex)
install("__index__", to_index)
