"""Shapes and dims: the `Size` type, and checked conversion to and from C."""

from cpython.object cimport PyObject, PyTypeObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.tuple cimport (
    PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_GetSlice, PyTuple_New, PyTuple_SET_ITEM,
)
from libc.stdint cimport uint64_t

import math
import operator

from cygrad._backends.interface cimport MAX_DIMS

from cygrad._core import registry


cdef extern from *:
    """
    #define cygrad_mul_overflow(a, b, out) __builtin_mul_overflow(a, b, out)
    static PyObject* cygrad_alloc_tuple(PyTypeObject* type, Py_ssize_t count) {
        PyObject* items = type->tp_alloc(type, count);
    #if PY_VERSION_HEX >= 0x030E0000
        // Tuples remember their hash, and zeroed memory would pass for one.
        if (items) ((PyTupleObject*)items)->ob_hash = -1;
    #endif
        return items;
    }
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
        if cls is size_type:
            return lengths if type(lengths) is size_type else size_of(tuple(lengths))
        return tuple.__new__(cls, map(operator.index, lengths))

    def numel(self):
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    def __getitem__(self, key):
        found = plain(self)[key]
        return size_of(found) if type(key) is slice else found

    def __add__(self, other):
        return size_of(plain(self) + plain(other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other):
        return size_of(plain(other) + plain(self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count):
        return Size(tuple(self) * count)

    __rmul__ = __mul__

    def __repr__(self):
        return f"{registry.printed_name}.Size({list(self)})"


Size.__module__ = "cygrad"
cdef object size_type = Size
# `x.shape[0]` is too common to pay for a method call.
shorten_subscript(<PyTypeObject*>size_type)


cdef tuple plain(object items):
    return PyTuple_GetSlice(items, 0, PY_SSIZE_T_MAX)


cdef object size_of(tuple lengths):
    cdef Py_ssize_t i
    for length in lengths:
        if type(length) is not int:
            return tuple.__new__(size_type, map(operator.index, lengths))
    size = alloc_tuple(<PyTypeObject*>size_type, len(lengths))
    for i, length in enumerate(lengths):
        Py_INCREF(length)
        PyTuple_SET_ITEM(size, i, length)
    return size


# A program has few shapes and asks for them all the time, so the latest ones are kept.
cdef enum:
    KEPT_BITS = 7
    KEPT_DIMS = 6


ctypedef struct Kept:
    PyObject* items
    int64_t values[KEPT_DIMS]


cdef Kept kept_sizes[1 << KEPT_BITS]
cdef Kept kept_tuples[1 << KEPT_BITS]


cdef object fill(bint as_size, const int64_t* values, int count):
    cdef int i
    items = alloc_tuple(<PyTypeObject*>size_type, count) if as_size else PyTuple_New(count)
    for i in range(count):
        value = <object>values[i]
        Py_INCREF(value)
        PyTuple_SET_ITEM(items, i, value)
    return items


cdef inline object recall(bint as_size, const int64_t* values, int count):
    cdef uint64_t key = count
    cdef int i
    if count > KEPT_DIMS:
        return fill(as_size, values, count)
    for i in range(count):
        key = (key + <uint64_t>values[i]) * 0x9E3779B97F4A7C15ULL
    cdef Kept* kept = &kept_sizes[0] if as_size else &kept_tuples[0]
    kept += key >> (64 - KEPT_BITS)
    if kept.items != NULL and PyTuple_GET_SIZE(<object>kept.items) == count:
        for i in range(count):
            if kept.values[i] != values[i]:
                break
        else:
            return <object>kept.items
    items = fill(as_size, values, count)
    Py_INCREF(items)
    Py_XDECREF(kept.items)
    kept.items = <PyObject*>items
    for i in range(count):
        kept.values[i] = values[i]
    return items


cdef object make_size(const int64_t* lengths, int ndim):
    return recall(True, lengths, ndim)


cdef tuple make_tuple(const int64_t* values, int count):
    return <tuple>recall(False, values, count)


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
