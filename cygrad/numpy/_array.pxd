cimport cython
from cpython.object cimport PyObject

from cygrad._core.tensor.tensor cimport Tensor


# An array that is no view is an *owner*. It is written in place only while nothing but itself
# refers to its memory, and otherwise moves to a copy first. Its views then find their way there.
cdef class ndarray:
    cdef Tensor values  # None in a view whose owner has been written since it was last used.
    cdef ndarray owner  # None in an owner.
    cdef object place  # Of a view: its index in the owner, its `Geometry` there, or None for now.
    cdef Tensor leaf  # What `array(requires_grad=True)` made.
    cdef list loans  # Weak references to plain arrays over an owner's memory.
    # The views that have values, in a list that starts at their owner. Both are borrowed.
    cdef PyObject* previous
    cdef PyObject* next
    cdef bint readonly
    cdef bint changes  # Its memory has had to move, or a tensor may write to it.
    cdef object __weakref__


@cython.final
cdef class scalar(ndarray):
    pass


# In the order of `_arithmetic.OPERATORS`.
cdef enum Operation:
    ADD
    SUBTRACT
    MULTIPLY
    DIVIDE
    FLOOR_DIVIDE
    REMAINDER
    POWER
    MATMUL
    AND
    OR
    XOR
    LEFT_SHIFT
    RIGHT_SHIFT
    LESS  # These six are in the order of `Py_LT` and its kin.
    LESS_EQUAL
    EQUAL
    NOT_EQUAL
    GREATER
    GREATER_EQUAL
    NEGATIVE
    POSITIVE
    ABSOLUTE
    INVERT


# `_arithmetic` and `_indexing` fill this in, so that the special methods are C slots.
ctypedef struct Syntax:
    object (*unary)(Operation kind, ndarray array)
    object (*binary)(Operation kind, object left, object right)
    object (*in_place)(Operation kind, ndarray target, object other)
    object (*getitem)(ndarray array, object key)
    int (*setitem)(ndarray array, object key, object value) except -1


cdef Syntax syntax

cdef Tensor current(ndarray array)
cdef Tensor read(ndarray array)
cdef Tensor viewable(ndarray array)
cdef Tensor writable(ndarray array)
cdef int overwrite(ndarray array, Tensor result) except -1
cdef ndarray new_array(Tensor values)
cdef ndarray new_result(Tensor values)
cdef ndarray new_element(ndarray source, Tensor values)
cdef ndarray new_view(ndarray source, Tensor values, object key)


cdef inline bint is_array(object value) noexcept:
    return type(value) is ndarray or type(value) is scalar
