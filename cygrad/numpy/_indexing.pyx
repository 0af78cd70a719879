"""Subscripts. Integers and slices mean the same for a tensor; `_keys` translates the others."""

cimport cython

from cygrad._backends.interface cimport FLOAT64
from cygrad._core.tensor.tensor cimport Tensor, protocol
from cygrad.numpy._array cimport (
    current, is_array, ndarray, new_element, new_result, new_view, read, syntax, viewable, writable,
)

from cygrad.numpy._keys import assigned_values, check_assignable, gathered, plain_key, tensor_key

cdef enum Key:
    OTHER
    INTEGERS
    BASIC  # It has slices, new axes or an ellipsis too.


cdef inline bint is_bound(object value) noexcept:
    return value is None or type(value) is int


cdef inline Key kind_of_item(object item) except *:
    if type(item) is int:
        return INTEGERS
    if type(item) is slice:
        plain = is_bound(item.start) and is_bound(item.stop) and is_bound(item.step)
        return BASIC if plain else OTHER
    return BASIC if item is None or item is ... else OTHER


cdef Key kind_of_key(object key) except *:
    cdef Key kind = INTEGERS, own
    if type(key) is not tuple:
        return kind_of_item(key)
    for item in <tuple>key:
        own = kind_of_item(item)
        if own == OTHER:
            return OTHER
        if own == BASIC:
            kind = BASIC
    return kind


cdef object getitem(ndarray array, object key):
    cdef Key kind = kind_of_key(key)
    cdef Tensor found
    if kind == OTHER:
        key = plain_key(key)
        kind = kind_of_key(key)
    if kind == OTHER:
        return new_result(<Tensor?>gathered(read(array), key))
    found = <Tensor>protocol.getitem(viewable(array), key)
    if kind == INTEGERS and found.array.ndim == 0:
        return new_element(array, found)
    return new_view(array, found, key)


cdef inline bint is_written_back(ndarray array, object key, object value) noexcept:
    """Whether this is the end of `x[key] += y`, which assigns the view just written to itself."""
    return (
        is_array(value) and (<ndarray>value).owner is array and (<ndarray>value).place is key
        and key is not None
    )


cdef int setitem(ndarray array, object key, object value) except -1:
    cdef Tensor target
    cdef bint whole = False
    if is_written_back(array, key, value):
        return 0
    cdef int dtype = current(array).array.dtype
    if is_array(value) and current(<ndarray>value).array.dtype == dtype:
        value = read(<ndarray>value)
    elif not (dtype == FLOAT64 and type(value) is float):
        value = assigned_values(array, value)
    given = key
    if kind_of_key(key) == OTHER:
        given = key = plain_key(key)
        if kind_of_key(key) == OTHER:
            whole, key = tensor_key(array.shape, key)
    target = writable(array)
    try:
        protocol.setitem(target[None] if whole else target, key, value)
    except RuntimeError:
        check_assignable(array, given, value)
        raise
    return 0


@cython.final
cdef class Rows:
    """Iterates over the first axis, and sees writes that are made meanwhile."""

    cdef ndarray array
    cdef Py_ssize_t position

    def __cinit__(self, ndarray array not None):
        if current(array).array.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        self.array = array

    def __iter__(self):
        return self

    def __next__(self):
        if self.position >= len(self.array):
            raise StopIteration
        self.position += 1
        return getitem(self.array, self.position - 1)


syntax.getitem = getitem
syntax.setitem = setitem
