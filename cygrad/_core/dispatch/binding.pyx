"""Python's way into an operator: choosing an overload, and checking and converting arguments."""

cimport cython
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, PyTuple_GetSlice

import operator
from types import MethodType

import numpy as np

from cygrad._backends.interface cimport BOOL, FLOAT16
from cygrad._core.dispatch cimport overriding
from cygrad._core.dispatch.dispatch cimport call, call_in_place, call_with_out
from cygrad._core.dispatch.operator cimport (
    BOOLEAN, DEVICE, DTYPE, FLOAT, INDEX_LIST, INTEGER, INTEGER_LIST, MASK, MAX_PARAMETERS,
    NUMBER, OBJECT, OPERAND, SCALAR, STRING, TENSOR_LIST, Operator,
)
from cygrad._core.tensor.devices cimport resolve
from cygrad._core.tensor.dtypes cimport dtype as DType
from cygrad._core.tensor.tensor cimport Tensor, is_tensor

from cygrad._core.dispatch.signatures import ALIASES, describe_mismatch, make_signature
from cygrad._core.registry import operator_named, ops
from cygrad._core.tensor.conversion import tensor as tensor_from
from cygrad._core.transforms.tangents import is_differentiated

# Each may turn (name, args, keywords), which fit no overload, into (args, keywords) that do.
other_spellings = []


cdef extern from "../tensor/type_slots.h":
    void enable_vectorcall(object cls, Py_ssize_t offset, bint is_method)
    Py_ssize_t PyVectorcall_NARGS(size_t count)
    object PyVectorcall_Call(object function, tuple args, dict kwargs)
    bint PyUnicode_CHECK_INTERNED(object text)


cdef object ndarray = np.ndarray, numpy_scalar = np.generic, numpy_integer = np.integer
cdef object numpy_bool = np.bool_, numpy_single = np.float32
cdef dict aliases = ALIASES
cdef object UNFIT = object()


@cython.binding(False)
cdef class Function:
    """An operator, with all its overloads."""

    def __cinit__(self, str name, tuple overloads not None, in_place=False, is_operator=False):
        self.entry = vectorcall
        self.overloads = tuple([<Operator?>each for each in overloads])
        self.in_place = in_place
        self.is_operator = is_operator
        self.free = free_numbers(self.overloads[0]) if overloads else 0
        self.__name__ = self.__qualname__ = name
        self.__module__ = "cygrad"

    @property
    def __signature__(self):
        declarations = [each.declaration for each in self.overloads]
        return make_signature(declarations, type(self) is Method, self.in_place)

    def __call__(self, *args, **kwargs):  # Calls bypass this, but `Callable` looks for it.
        return PyVectorcall_Call(self, args, kwargs)

    def __get__(self, instance, owner):  # With this, `help` and `inspect` see a routine.
        return self

    @property
    def _overloads(self):
        return self.overloads

    def __repr__(self):
        return f"<built-in function {self.__name__}>"

    def __reduce__(self):
        if vars(ops).get(self.__name__) is self:  # `cygrad` itself lacks `linear`, for one.
            return operator_named, (self.__name__,)
        return self.__name__


@cython.final
@cython.binding(False)
cdef class Method(Function):
    """An operator as an attribute of `Tensor`."""

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self):
        return getattr, (Tensor, self.__name__)


cdef unsigned free_numbers(Operator op) noexcept:
    cdef unsigned free = 0
    cdef int i
    for i in range(op.positional_count if op.kernel is None else 0):
        free |= <unsigned>(op.types[i] in (OPERAND, NUMBER, SCALAR)) << i
    return free & ~op.specialised


cdef inline bint is_number(object value) noexcept:
    return type(value) is float or type(value) is int or isinstance(value, (float, int, complex))


cdef object as_number(object value):
    """A Python number for a Python or NumPy one, and otherwise None."""
    if is_number(value):
        return value
    if type(value) is numpy_single:  # Several times quicker than `item`.
        return float(value)
    if isinstance(value, numpy_scalar) or type(value) is ndarray and value.ndim == 0:
        value = value.item()
        return value if is_number(value) else None
    return None


cdef bint is_plain_array(object value) except -1:
    """A masked array would lose its mask, and `*` with a matrix would lose its meaning."""
    return type(value) is ndarray or isinstance(value, ndarray) and not isinstance(
        value, (np.ma.MaskedArray, np.matrix)
    )


cdef inline bint holds_integers(PyObject* items) noexcept:
    cdef Py_ssize_t i
    for i in range(PyTuple_GET_SIZE(<object>items)):
        if type(<object>PyTuple_GET_ITEM(<object>items, i)) is not int:
            return False
    return True


cdef inline bint fits(int kind, PyObject* arg) noexcept:
    """Whether an argument is right as it stands, in the commonest cases."""
    if kind <= MASK:
        return type(<object>arg) is Tensor or kind == OPERAND and (
            is_number(<object>arg)
        ) or is_tensor(arg)
    if kind == INTEGER:
        return type(<object>arg) is int
    if kind == NUMBER or kind == SCALAR:
        return is_number(<object>arg)
    if kind == BOOLEAN:
        return <object>arg is True or <object>arg is False
    if kind == INTEGER_LIST:
        return type(<object>arg) is tuple and holds_integers(arg)
    return kind == OBJECT or kind == FLOAT and type(<object>arg) is float


cdef object as_integer(object value, bint lenient):
    if type(value) is int:
        return value
    if isinstance(value, Tensor):
        if not lenient or (<Tensor>value).array.numel != 1:
            return UNFIT
        return value.item() if BOOL < (<Tensor>value).array.dtype < FLOAT16 else UNFIT
    if type(value) is not bool and isinstance(value, (int, numpy_integer)):
        return operator.index(value)
    return UNFIT


cdef inline tuple items_of(object sequence):
    """`tuple(sequence)`, which for a `Size` would go through an iterator."""
    if isinstance(sequence, tuple):
        return PyTuple_GetSlice(sequence, 0, PyTuple_GET_SIZE(sequence))
    return tuple(sequence)


cdef object as_integers(object value, bint lenient):
    if not isinstance(value, (tuple, list)):
        value = as_integer(value, lenient)
        return UNFIT if value is UNFIT else (value,)
    cdef tuple items = items_of(value)
    if holds_integers(<PyObject*>items):
        return items
    items = tuple([as_integer(each, True) for each in items])
    return UNFIT if any([each is UNFIT for each in items]) else items


cdef object convert(int kind, object value, bint lenient):
    """The value as kernels expect it, or UNFIT. Tensors stand for numbers only if `lenient`."""
    if kind == INTEGER_LIST:
        return as_integers(value, lenient)
    if kind == INTEGER:
        return as_integer(value, lenient)
    if kind == TENSOR_LIST or kind == INDEX_LIST:
        if not isinstance(value, (tuple, list)):
            return UNFIT
        value = tuple(value)
        for each in <tuple>value:
            if not (is_tensor(<PyObject*>each) or each is None and kind == INDEX_LIST):
                return UNFIT
        return value
    if kind == OPERAND or kind == NUMBER or kind == SCALAR or kind == FLOAT:
        number = as_number(value)
        if number is None and lenient and isinstance(value, Tensor):
            if value.ndim == 0 and not is_differentiated(value):
                number = value.item()
        if kind == FLOAT:
            return float(number) if isinstance(number, (int, float)) else UNFIT
        if number is not None:
            return number
    if kind == OPERAND and is_plain_array(value):
        return tensor_from(value, device="cpu")
    if kind == BOOLEAN and isinstance(value, numpy_bool):
        return bool(value)
    if kind == STRING and isinstance(value, str) or kind == DTYPE and type(value) is DType:
        return value
    if kind == DEVICE:
        return resolve(value)
    return UNFIT


cdef inline int place_name(Operator op, object name) except -2:
    cdef int i
    for i in range(op.count):
        if PyTuple_GET_ITEM(op.names, i) == <PyObject*>name:
            return i
    # The operator's names are interned, so only a string that is not may still equal one.
    if type(name) is str and PyUnicode_CHECK_INTERNED(name) or name not in op.names:
        return -1
    return op.names.index(name)


cdef int place_keyword(Operator op, object name) except -2:
    cdef int position = place_name(op, name)
    if position < 0 and (name := aliases.get(name)) is not None:
        return place_name(op, name)
    return position


cdef object attempt(
    Function function, Operator op, PyObject** given, Py_ssize_t count, tuple keywords, bint lenient
):
    """Call one overload, or return UNFIT if the arguments are not its."""
    cdef PyObject* args[MAX_PARAMETERS]
    cdef Py_ssize_t i, placed = count
    cdef int position, last = op.positional_count - 1
    converted = None  # Keeps alive what `args` points to.
    cdef bint spread = (
        0 <= last <= 1 and op.types[last] == INTEGER_LIST and count > op.positional_count
    )
    out = None
    if spread:  # x.view(2, 3)
        converted = tuple([<object>given[i] for i in range(last, count)])
        placed = last
    elif count > op.positional_count:
        return UNFIT
    for i in range(op.count):
        args[i] = given[i] if i < placed else NULL
    if spread:
        args[last] = <PyObject*>converted
    if keywords is not None:
        for i in range(PyTuple_GET_SIZE(keywords)):
            position = place_keyword(op, keywords[i])
            if position >= 0 and args[position] == NULL:
                args[position] = given[count + i]
            elif keywords[i] == "out" and type(function) is Function and not (
                function.in_place or op.mutates or op.is_view
            ):
                out = <object>given[count + i]
            else:
                return UNFIT
    for i in range(op.count):
        if args[i] == NULL:
            args[i] = PyTuple_GET_ITEM(op.defaults, i)
            if <object>args[i] is ...:
                return UNFIT
        elif not (fits(op.types[i], args[i]) or <object>args[i] is None and op.optional >> i & 1):
            value = convert(op.types[i], <object>args[i], lenient)
            if value is UNFIT and function.is_operator and op.types[i] <= MASK:
                if is_plain_array(<object>args[i]) and (<object>args[i]).ndim:
                    value = tensor_from(<object>args[i])  # Or `x **= array` would only rebind x.
            if value is UNFIT:
                return UNFIT
            if <PyObject*>value != args[i]:
                converted = value if converted is None else (value, converted)
                args[i] = <PyObject*>value
    if function.in_place:
        return call_in_place(op, args)
    return call(op, args) if out is None else call_with_out(op, args, out)


cdef object choose(Function function, PyObject** args, Py_ssize_t count, tuple keywords):
    cdef Py_ssize_t i, total = PyTuple_GET_SIZE(function.overloads)
    for i in range(2 * total):
        result = attempt(
            function, <Operator>PyTuple_GET_ITEM(function.overloads, i if i < total else i - total),
            args, count, keywords, i >= total,
        )
        if result is not UNFIT:
            return result
    cdef PyObject* names = <PyObject*>NULL if keywords is None else <PyObject*>keywords
    # An object that is no tensor fits no overload, so only now need it be looked for.
    if not overriding.in_use and overriding.may_be_taken(args, count, names):
        result = offered(function, args, count, names)
        if result is not overriding.UNTAKEN:
            return result
    if function.is_operator:
        return NotImplemented
    return unmatched(
        function,
        [<object>args[i] for i in range(count)],
        {name: <object>args[count + i] for i, name in enumerate(keywords or ())},
    )


cdef object offered(Function function, PyObject** args, Py_ssize_t count, PyObject* keywords):
    if not function.is_operator:
        return overriding.offer(function, args, count, keywords)
    if type(function) is not Method:  # Arithmetic, which `syntax` has offered under its method.
        return overriding.UNTAKEN
    try:
        return overriding.offer(function, args, count, keywords)
    except TypeError:
        return NotImplemented


cdef object unmatched(Function function, list args, dict keywords):
    for translate in other_spellings:
        if translated := translate(function.__name__, args, keywords):
            return function(*translated[0], **translated[1])
    declarations = [each.declaration for each in function.overloads]
    raise TypeError(describe_mismatch(function.__name__, declarations, args, keywords))


cdef inline bint fit_as_given(Operator op, PyObject** args, Py_ssize_t count) noexcept:
    cdef int i
    if not op.required_count <= count <= op.positional_count:
        return False
    for i in range(count):
        if not fits(op.types[i], args[i]):
            return False
    return True


cdef bint fits_first(Function function, PyObject** args, Py_ssize_t count) noexcept:
    return fit_as_given(<Operator>PyTuple_GET_ITEM(function.overloads, 0), args, count)


cdef object apply(Function function, PyObject** given, Py_ssize_t count):
    """A call with no keywords, whose arguments most often fit the first overload as they are."""
    cdef PyObject* args[MAX_PARAMETERS]
    cdef PyObject* op = PyTuple_GET_ITEM(function.overloads, 0)
    cdef int i
    if not fit_as_given(<Operator>op, given, count):
        return choose(function, given, count, None)
    for i in range((<Operator>op).count):
        args[i] = given[i] if i < count else PyTuple_GET_ITEM((<Operator>op).defaults, i)
    return call_in_place(<Operator>op, args) if function.in_place else call(<Operator>op, args)


cdef object vectorcall(object function, PyObject** args, size_t count, PyObject* keywords):
    if overriding.in_use and overriding.may_be_taken(args, PyVectorcall_NARGS(count), keywords):
        result = offered(<Function>function, args, PyVectorcall_NARGS(count), keywords)
        if result is not overriding.UNTAKEN:
            return result
    if keywords == NULL and PyTuple_GET_SIZE((<Function>function).overloads):
        return follow_or_apply(<Function>function, args, PyVectorcall_NARGS(count))
    if following.reasons:
        result = following.follow(<PyObject*>function, args, PyVectorcall_NARGS(count), keywords, 0)
        if result is not following.UNFOLLOWED:
            return result
    return choose(
        <Function>function, args, PyVectorcall_NARGS(count),
        None if keywords == NULL else <tuple>keywords,
    )


def call_overload(Operator op not None, args):
    """Call one overload, with every argument by position."""
    cdef PyObject* given[MAX_PARAMETERS]
    cdef tuple values = tuple(args)
    cdef int i
    if len(values) != op.count:
        raise TypeError(f"{op.name} takes {op.count} arguments")
    for i in range(op.count):
        given[i] = <PyObject*>values[i]
    result = attempt(
        any_function, op, given, op.positional_count, op.names[op.positional_count:], True
    )
    if result is UNFIT:
        raise TypeError(describe_mismatch(op.name, [op.declaration], values, {}))
    return result


cdef Py_ssize_t entry_offset() except -1:
    return <char*>&any_function.entry - <char*><PyObject*>any_function


cdef Function any_function = Function("", ())
enable_vectorcall(Function, entry_offset(), False)
enable_vectorcall(Method, entry_offset(), True)
