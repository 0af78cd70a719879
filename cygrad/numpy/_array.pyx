"""The array, and how it shares memory: views follow their owner, and writes copy what is in use.

`_methods` adds what Python code can do as well.
"""

cimport cython
from cpython.object cimport PyObject, PyTypeObject

import weakref

from cygrad._backends.interface cimport BFLOAT16
from cygrad._core.dispatch.modes cimport NO_GRAD, UNRECORDED, ThreadState, thread_state
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.geometry cimport geometry_of
from cygrad._core.tensor.layout cimport duplicate, is_dense, same_strides
from cygrad._core.tensor.lifetime cimport refcount
from cygrad._core.tensor.size cimport make_tuple
from cygrad._core.tensor.tensor cimport ORDINARY, RARE, REQUIRES_GRAD, Tensor, protocol, rebind

from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import Geometry
from cygrad._core.tensor.values import expose


cdef extern from "../_core/tensor/type_slots.h":
    int set_type_attribute(object cls, object name, object value) except -1


cdef extern from *:
    """
    static void leave_sequences(PyTypeObject* type) { type->tp_as_sequence->sq_item = nullptr; }
    """
    void leave_sequences(PyTypeObject* kind)


cdef enum:
    SMALL_SHARE = 4  # A view with at most this share of its owner is cheaper to copy than that is.

cdef object clone = ops.clone


@cython.freelist(64)
@cython.no_gc_clear
@cython.auto_pickle(False)
@cython.binding(False)
cdef class ndarray:
    """ndarray()\n--\n
    An array with NumPy's meaning, which records the operations applied to it.

    `cygrad.numpy.array` and its kin make one. So does `grad`, for the function that it is given.
    """

    def __init__(self, *args, **kwargs):
        raise TypeError("make an array with cygrad.numpy.array, zeros or empty")

    def __dealloc__(self):
        if self.previous != NULL:
            unlist(self)

    @property
    def shape(self):
        """The length of each axis."""
        cdef Tensor values = current(self)
        return make_tuple(values.array.shape, values.array.ndim)

    @property
    def ndim(self):
        """The number of axes."""
        return current(self).array.ndim

    @property
    def size(self):
        """The number of elements."""
        return current(self).array.numel

    @property
    def dtype(self):
        """The type of the elements, as a dtype of NumPy's."""
        return dtype_of(current(self).array.dtype)._numpy

    @property
    def base(self):
        """The array whose memory this one views, or None."""
        return self.owner

    @property
    def tensor(self):
        """A tensor with the same memory and history. Later writes to the array do not reach it."""
        owner_of(self).changes = True
        return current(self)

    @property
    def _leaf(self):
        return current(self) if self.leaf is None else self.leaf

    @property
    def _readonly(self):
        return self.readonly

    def __len__(self):
        cdef Tensor values = current(self)
        if values.array.ndim == 0:
            raise TypeError("len() of unsized object")
        return values.array.shape[0]

    def __getitem__(self, key):
        return syntax.getitem(self, key)

    def __setitem__(self, key, value):
        syntax.setitem(self, key, value)

    def __delitem__(self, key):
        raise ValueError("cannot delete array elements")

    def __richcmp__(self, other, int kind):
        return syntax.binary(<Operation>(<int>LESS + kind), self, other)

    def __neg__(self):
        return syntax.unary(NEGATIVE, self)

    def __pos__(self):
        return syntax.unary(POSITIVE, self)

    def __abs__(self):
        return syntax.unary(ABSOLUTE, self)

    def __invert__(self):
        return syntax.unary(INVERT, self)

    def __add__(self, other):
        return syntax.binary(ADD, self, other)

    def __radd__(self, other):
        return syntax.binary(ADD, other, self)

    def __iadd__(self, other):
        return syntax.in_place(ADD, self, other)

    def __sub__(self, other):
        return syntax.binary(SUBTRACT, self, other)

    def __rsub__(self, other):
        return syntax.binary(SUBTRACT, other, self)

    def __isub__(self, other):
        return syntax.in_place(SUBTRACT, self, other)

    def __mul__(self, other):
        return syntax.binary(MULTIPLY, self, other)

    def __rmul__(self, other):
        return syntax.binary(MULTIPLY, other, self)

    def __imul__(self, other):
        return syntax.in_place(MULTIPLY, self, other)

    def __truediv__(self, other):
        return syntax.binary(DIVIDE, self, other)

    def __rtruediv__(self, other):
        return syntax.binary(DIVIDE, other, self)

    def __itruediv__(self, other):
        return syntax.in_place(DIVIDE, self, other)

    def __floordiv__(self, other):
        return syntax.binary(FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return syntax.binary(FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other):
        return syntax.in_place(FLOOR_DIVIDE, self, other)

    def __mod__(self, other):
        return syntax.binary(REMAINDER, self, other)

    def __rmod__(self, other):
        return syntax.binary(REMAINDER, other, self)

    def __imod__(self, other):
        return syntax.in_place(REMAINDER, self, other)

    def __pow__(self, other):
        return syntax.binary(POWER, self, other)

    def __rpow__(self, other):
        return syntax.binary(POWER, other, self)

    def __ipow__(self, other):
        return syntax.in_place(POWER, self, other)

    def __matmul__(self, other):
        return syntax.binary(MATMUL, self, other)

    def __rmatmul__(self, other):
        return syntax.binary(MATMUL, other, self)

    def __imatmul__(self, other):
        return syntax.in_place(MATMUL, self, other)

    def __and__(self, other):
        return syntax.binary(AND, self, other)

    def __rand__(self, other):
        return syntax.binary(AND, other, self)

    def __iand__(self, other):
        return syntax.in_place(AND, self, other)

    def __or__(self, other):
        return syntax.binary(OR, self, other)

    def __ror__(self, other):
        return syntax.binary(OR, other, self)

    def __ior__(self, other):
        return syntax.in_place(OR, self, other)

    def __xor__(self, other):
        return syntax.binary(XOR, self, other)

    def __rxor__(self, other):
        return syntax.binary(XOR, other, self)

    def __ixor__(self, other):
        return syntax.in_place(XOR, self, other)

    def __lshift__(self, other):
        return syntax.binary(LEFT_SHIFT, self, other)

    def __rlshift__(self, other):
        return syntax.binary(LEFT_SHIFT, other, self)

    def __ilshift__(self, other):
        return syntax.in_place(LEFT_SHIFT, self, other)

    def __rshift__(self, other):
        return syntax.binary(RIGHT_SHIFT, self, other)

    def __rrshift__(self, other):
        return syntax.binary(RIGHT_SHIFT, other, self)

    def __irshift__(self, other):
        return syntax.in_place(RIGHT_SHIFT, self, other)


@cython.final
@cython.no_gc_clear
@cython.auto_pickle(False)
cdef class scalar(ndarray):
    """scalar()\n--\n
    An element, or a result with no axes. Like a number it is no view, and `+=` makes a new one.
    """


cdef inline ndarray owner_of(ndarray array):
    return array if array.owner is None else array.owner


cdef inline void enlist(ndarray view) noexcept:
    view.previous, view.next = <PyObject*>view.owner, view.owner.next
    if view.next != NULL:
        (<ndarray>view.next).previous = <PyObject*>view
    view.owner.next = <PyObject*>view


cdef inline void unlist(ndarray view) noexcept:
    (<ndarray>view.previous).next = view.next
    if view.next != NULL:
        (<ndarray>view.next).previous = view.previous
    view.previous = view.next = NULL


cdef int release(ndarray view) except -1:
    """Let go of the view's tensor, and remember how to make it again."""
    cdef Tensor values = view.values
    cdef Py_ssize_t offset
    if view.place is None:
        offset = values.array.data - view.owner.values.array.data
        view.place = geometry_of(values)._replace(offset=offset)
    if view.previous != NULL:
        unlist(view)
    view.values = None
    return 0


cdef inline int release_views(ndarray owner) except -1:
    while owner.next != NULL:
        release(<ndarray>owner.next)
    return 0


cdef Tensor recorded(object function, Tensor tensor, object argument):
    """An array's moves and views are none of the user's doing, so `no_grad` must not cut them."""
    cdef ThreadState* state = thread_state()
    cdef unsigned modes = state.modes
    state.modes &= ~NO_GRAD
    try:
        return <Tensor?>function(tensor, argument)
    finally:
        state.modes = modes


def cloned(Tensor tensor not None, unused):
    return clone(tensor)


def placed(Tensor whole not None, place):
    if type(place) is not Geometry:
        return protocol.getitem(whole, place)
    offset = place.offset + (whole.array.data - whole.storage.data)
    return ops._strided_view(whole, place._replace(offset=offset))


cdef Tensor current(ndarray array):
    """The tensor over the array's own memory."""
    cdef Tensor values = array.values
    if array.owner is None:
        if values is None:
            raise TypeError("make an array with cygrad.numpy.array, zeros or empty")
        return values
    if values is not None:
        if values.origin == ORDINARY and values.base_version == values.storage.version:
            return values
        release(array)
    while True:
        whole = array.owner.values
        values = recorded(placed, whole, array.place)
        if whole is array.owner.values:  # Otherwise another thread has written.
            break
    array.values = values
    if array.previous == NULL:
        enlist(array)
    return values


cdef Tensor read(ndarray array):
    """The values, for an operator that may keep them.

    If a loop saved one row and wrote the next, each step would copy all rows. So once an owner has
    had to move, its small views are read as copies.
    """
    cdef Tensor values = current(array)
    if array.owner is not None and array.owner.changes:
        if values.array.numel <= array.owner.values.array.numel // SMALL_SHARE:
            return <Tensor>clone(values)
    return values


cdef Tensor viewable(ndarray array):
    """The values, in a layout that a copy would have too, so that views of them can follow."""
    cdef Tensor values = current(array)
    if array.owner is None and not values.array.contiguous and not is_dense(&values.array):
        array.values = values = recorded(cloned, values, None)
    return values


cdef int prepare_write(ndarray array, ndarray owner) except -1:
    if array.readonly:
        raise ValueError("assignment destination is read-only")
    if owner.loans is not None:
        if any([loan() is not None for loan in owner.loans]):
            raise RuntimeError(
                "a plain array from np.asarray() still looks at this array, and would miss the "
                "write. Use cygrad.numpy.asarray() for it, or np.array() if a copy is meant."
            )
        owner.loans = None
    release_views(owner)
    return 0


cdef inline bint is_alone(ndarray owner) noexcept:
    return (
        refcount(<PyObject*>owner.values) == 1 and refcount(<PyObject*>owner.values.storage) == 1
        and owner.values.storage.owner is None and not owner.values.storage.inference
        and not owner.values.flags & RARE and owner.values.base is None
        and (owner.values.node is not None or not owner.values.flags & REQUIRES_GRAD)
        and is_dense(&owner.values.array)
    )


cdef int give_own_memory(Tensor leaf) except -1:
    """For a step of training: the leaf stays itself, and whatever shared its memory keeps that."""
    cdef Tensor copy
    if refcount(<PyObject*>leaf.storage) > 1:
        copy = duplicate(leaf)
        copy.storage.version = leaf.storage.version
        rebind(leaf, copy, copy.storage)
    return 0


cdef Tensor writable(ndarray array):
    """The tensor to write to now. Nothing else that exists sees the write, but for the views."""
    cdef ndarray owner = owner_of(array)
    current(owner)
    prepare_write(array, owner)
    if owner.values is owner.leaf and thread_state().modes & UNRECORDED:
        give_own_memory(owner.leaf)
    elif not is_alone(owner):
        owner.values = recorded(cloned, owner.values, None)
        owner.changes = True
    return current(array)


cdef int overwrite(ndarray array, Tensor result) except -1:
    """Give the array the values of a new tensor that has its shape and dtype."""
    if (
        array.owner is None and not thread_state().modes & UNRECORDED
        and result.storage.device is current(array).storage.device
        and not result.storage.mirrors and same_strides(&result.array, &array.values.array)
    ):
        prepare_write(array, array)
        array.values = result
    else:
        ops.copy_(writable(array), result)
    return 0


cdef inline Tensor own_values(Tensor values):
    if values.array.dtype == BFLOAT16:  # NumPy lacks it.
        return <Tensor>values.float()
    return <Tensor>clone(values) if values.storage.mirrors else values


cdef ndarray new_array(Tensor values):
    cdef ndarray array = ndarray.__new__(ndarray)
    array.values = own_values(values)
    return array


cdef ndarray new_result(Tensor values):
    cdef ndarray array = ndarray.__new__(ndarray) if values.array.ndim else scalar.__new__(scalar)
    array.values = own_values(values)
    return array


cdef ndarray new_element(ndarray source, Tensor values):
    """Until a write has had to move the source, an element need not be copied out of it."""
    if owner_of(source).changes:
        values = <Tensor>clone(values)
    return new_result(values)


cdef ndarray new_view(ndarray source, Tensor values, object key):
    """`values` are part of `viewable(source)`: that at `key`, unless it is None."""
    cdef ndarray view = new_array(values)
    cdef ndarray owner = owner_of(source)
    if view.values.storage is not owner.values.storage:
        return view
    view.readonly = source.readonly
    if values.array.numel and type(source) is ndarray:
        view.owner = owner
        view.place = key if source is owner else None
        enlist(view)
    return view


def values_of(ndarray array not None):
    """The tensor to compute with."""
    return read(array)


def layout_of(ndarray array not None):
    """The tensor to ask about strides and flags."""
    return current(array)


def values_to_view(ndarray array not None):
    return viewable(array)


def as_array(Tensor values not None):
    return new_array(values)


def as_result(Tensor values not None):
    """An array, or a scalar if there are no axes."""
    return new_result(values)


def as_view(ndarray source not None, Tensor values not None, bint readonly=False):
    """A view, if `values` share the memory of `values_to_view(source)`."""
    current(source)
    cdef ndarray view = new_view(source, values, None)
    view.readonly |= readonly and view.owner is not None
    return view


def over_tensor(Tensor tensor not None, bint is_own_leaf=False):
    """An array over a tensor that others hold, and may write to."""
    cdef ndarray array = new_array(tensor)
    array.changes = True
    array.leaf = tensor if is_own_leaf else None
    return array


def assign(ndarray array not None, Tensor values not None):
    """Write a tensor that nothing will write to again over the whole array."""
    cdef Tensor old = current(array)
    if old.array.dtype != values.array.dtype or old.shape != values.shape:
        raise ValueError("the new values must have the shape and dtype of the old")
    old = None
    overwrite(array, values)


def lend(ndarray array not None):
    """A read-only plain array over the same memory. Writes are refused while it lives."""
    cdef ndarray owner = owner_of(array)
    cdef Tensor values = current(array)
    plain = expose(values)
    values.storage.lent = True  # A tensor may share it, and must not be written late.
    if owner.loans is None:
        owner.loans = []
    elif not len(owner.loans) & (len(owner.loans) - 1):  # At powers of two, to stay linear.
        owner.loans = [loan for loan in owner.loans if loan() is not None]
    owner.loans.append(weakref.ref(plain))
    return plain


def install(cls, str name not None, value):
    """Add an attribute to one of the two classes, which Python otherwise holds immutable."""
    if cls is not ndarray and cls is not scalar:
        raise TypeError(f"expected ndarray or scalar, but got {cls!r}")
    set_type_attribute(cls, name, value)


# For `plain[i] = x`, NumPy would hide the error of `float(x)` behind one about sequences.
leave_sequences(<PyTypeObject*>scalar)
