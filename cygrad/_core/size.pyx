"""Shapes and dims: the `Size` type, and checked conversion to and from C."""

from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_New, PyTuple_SET_ITEM

import math
import operator

from cygrad._backends.interface cimport MAX_DIMS

from cygrad._core import registry


cdef extern from *:
    """
    #define cygrad_mul_overflow(a, b, out) __builtin_mul_overflow(a, b, out)
    #define cygrad_alloc_tuple(type, n) (type)->tp_alloc(type, n)
    static PyObject* (*cygrad_general_subscript)(PyObject*, PyObject*);
    static PyObject* cygrad_size_subscript(PyObject* size, PyObject* key) {
        if (PyLong_CheckExact(key)) return PyTuple_Type.tp_as_mapping->mp_subscript(size, key);
        return cygrad_general_subscript(size, key);
    }
    static void cygrad_shorten_subscript(PyTypeObject* type) {
        cygrad_general_subscript = type->tp_as_mapping->mp_subscript;
        type->tp_as_mapping->mp_subscript = cygrad_size_subscript;
        type->tp_as_sequence->sq_item = PyTuple_Type.tp_as_sequence->sq_item;
    }
    """
    bint mul_overflow "cygrad_mul_overflow"(int64_t a, int64_t b, int64_t* out)
    object alloc_tuple "cygrad_alloc_tuple"(PyTypeObject* kind, Py_ssize_t count)
    void shorten_subscript "cygrad_shorten_subscript"(PyTypeObject* kind)


class Size(tuple):
    """The lengths of a tensor's dimensions."""

    __slots__ = ()

    def __new__(cls, lengths=()):
        return tuple.__new__(cls, map(operator.index, lengths))

    def numel(self):
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    def __getitem__(self, key):
        found = tuple(self)[key]
        return Size(found) if type(key) is slice else found

    def __add__(self, other):
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other):
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count):
        return Size(tuple(self) * count)

    __rmul__ = __mul__

    def __repr__(self):
        return f"{registry.printed_name}.Size({list(self)})"


Size.__module__ = "cygrad"
cdef object size_type = Size
# `x.shape[0]` is too common to pay for a method call.
shorten_subscript(<PyTypeObject*>size_type)


cdef object fill(object items, const int64_t* values, int count):
    cdef int i
    for i in range(count):
        value = <object>values[i]
        Py_INCREF(value)
        PyTuple_SET_ITEM(items, i, value)
    return items


cdef object make_size(const int64_t* lengths, int ndim):
    return fill(alloc_tuple(<PyTypeObject*>size_type, ndim), lengths, ndim)


cdef tuple make_tuple(const int64_t* values, int count):
    return <tuple>fill(PyTuple_New(count), values, count)


cdef int read_lengths(object lengths, int64_t* into) except -1:
    """Copy a sequence of at most MAX_DIMS integers, and return how many there were."""
    cdef Py_ssize_t i
    cdef PyObject* item
    if not isinstance(lengths, tuple):
        lengths = tuple(lengths)
    if PyTuple_GET_SIZE(lengths) > MAX_DIMS:
        raise RuntimeError(f"a tensor has at most {MAX_DIMS} dimensions, got {len(lengths)}")
    for i in range(PyTuple_GET_SIZE(lengths)):
        item = PyTuple_GET_ITEM(lengths, i)
        into[i] = <object>item if type(<object>item) is int else operator.index(<object>item)
    return PyTuple_GET_SIZE(lengths)


cdef int64_t count_elements(const int64_t* lengths, int ndim) except -1:
    """The product of a shape, which is refused if its strides could overflow in bytes."""
    cdef int64_t product = 1
    cdef bint empty = False
    cdef int i
    for i in range(ndim):
        if lengths[i] < 0:
            raise RuntimeError(
                f"Trying to create tensor with negative dimension {lengths[i]}: "
                f"{list(make_tuple(lengths, ndim))}"
            )
        if lengths[i] == 0:
            empty = True
        elif mul_overflow(product, lengths[i], &product) or product >> 58:
            raise RuntimeError(
                f"the size calculation overflowed for shape {list(make_tuple(lengths, ndim))}"
            )
    return 0 if empty else product


cdef int wrap_dim(object dim, int ndim) except -1:
    """A dim counted from the front. A 0-d tensor answers to dims 0 and -1."""
    cdef int count = ndim or 1
    cdef int64_t position = dim
    if not -count <= position < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], "
            f"but got {dim})"
        )
    return position + count if position < 0 else position


def normalize_dim(dim, int ndim):
    """`dim` counted from the front, or IndexError."""
    return wrap_dim(dim, ndim)
