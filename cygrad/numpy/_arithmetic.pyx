"""Operators and ufuncs. Where tensors would promote as NumPy does, the table's operator is called
at once. All else, and every error, is the work of `_ufunc_calls`.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject

import numpy as np

from cygrad._backends.interface cimport (
    BOOL, COMPLEX128, FLOAT32, FLOAT64, KIND_FLOAT, kind_of,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.binding cimport Function, follow_or_apply
from cygrad._core.tensor.conversion cimport over_array
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.layout cimport converted
from cygrad._core.tensor.tensor cimport Tensor, has_shape
from cygrad.numpy._array cimport (
    EQUAL, NOT_EQUAL, POWER, Operation, current, is_array, ndarray, new_result, overwrite, read,
    scalar, syntax,
)

from cygrad._core.registry import ops
from cygrad.numpy._constants import kept_copy
from cygrad.numpy._ufunc_calls import call_ufunc

cnp.import_array()

cdef enum:
    LARGE = 4096  # Elements, from which a plain operand is not copied anew for each use.

cdef object plain_array = np.ndarray, plain_double = np.float64


@cython.final
cdef class Rule:
    """A ufunc, and the operator that computes it for floats, or else for masks."""

    cdef object ufunc
    cdef Function function  # None if there is no quick way.
    cdef Function swapped  # Gives the same with the number second, where that is needed.
    cdef bint takes_numbers, takes_complex, of_masks
    cdef int count


cdef dict rules = {}


cdef Rule rule_for(object ufunc):
    cdef Rule rule = rules.get(ufunc)
    if rule is None:
        rule = Rule()
        rule.ufunc = ufunc
    return rule


cdef int declare(str names, bint takes_numbers=False, bint of_masks=False) except -1:
    """Each word is NumPy's name, then ours if it differs, and then the swapped operator's."""
    cdef Rule rule
    for word in names.split():
        theirs, *ours = word.split("=")
        rule = rule_for(getattr(np, theirs))
        rule.function = getattr(ops, ours[0] if ours else theirs)
        rule.swapped = getattr(ops, ours[1]) if len(ours) == 2 else None
        rule.takes_numbers, rule.of_masks, rule.count = takes_numbers, of_masks, rule.ufunc.nin
        rule.takes_complex = any([loop[0] == "D" for loop in rule.ufunc.types])
        rules[rule.ufunc] = rule
    return 0


declare(
    "add=add=add subtract=sub=rsub multiply=mul=mul divide=div power=pow floor_divide remainder "
    "less=lt=gt less_equal=le=ge greater=gt=lt greater_equal=ge=le equal=eq=eq not_equal=ne=ne",
    True,
)
declare(
    "negative=neg absolute=abs square sqrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh "
    "tanh arcsin=asin arccos=acos arctan=atan arcsinh=asinh arccosh=acosh arctanh=atanh "
    "isnan isinf isfinite floor ceil "
    "maximum minimum arctan2=atan2 hypot logaddexp matmul"
)
declare("bitwise_and bitwise_or bitwise_xor invert=bitwise_not", False, True)

# In the order of `Operation`.
OPERATORS = (
    "add subtract multiply divide floor_divide remainder power matmul bitwise_and bitwise_or "
    "bitwise_xor left_shift right_shift less less_equal equal not_equal greater greater_equal "
    "negative positive absolute invert"
)
cdef tuple operators = tuple([rule_for(getattr(np, name)) for name in OPERATORS.split()])
cdef Rule product = rules[np.matmul]


cdef inline bint is_quick(Rule rule, int dtype) noexcept:
    if rule.of_masks:
        return dtype == BOOL
    return dtype == FLOAT64 or dtype == FLOAT32 or dtype == COMPLEX128


cdef Tensor from_plain(object array, Tensor beside):
    """A constant in the dtype of `beside`, if NumPy would compute in that. Otherwise None."""
    cdef int kind = cnp.PyArray_TYPE(<cnp.ndarray>array), dtype = beside.array.dtype
    if not (beside.array.on_host and cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>array)):
        return None
    if not (
        dtype == FLOAT64 and kind in (cnp.NPY_FLOAT64, cnp.NPY_INT64, cnp.NPY_BOOL)
        or dtype == FLOAT32 and kind == cnp.NPY_FLOAT32
    ):
        return None
    cdef Tensor shared = over_array(array, host)
    if shared.array.numel >= LARGE and shared.array.dtype == dtype:
        return <Tensor>kept_copy(array) if flags_of(beside) else shared
    return converted(shared, host, dtype, True)  # The user may overwrite it before backward.


cdef object companion(Rule rule, object value, Tensor beside):
    """What to give the operator for a value that is no array of ours, or None."""
    cdef int dtype = beside.array.dtype
    if type(value) is plain_array:
        return from_plain(value, beside)
    if type(value) is plain_double and dtype != FLOAT32:
        value = float(value)
    elif not (type(value) is float or type(value) is int):
        if not (type(value) is complex and dtype == COMPLEX128):
            return None
    if rule.of_masks or rule is product:
        return None
    return value if rule.takes_numbers else beside.new_full((), value)


cdef object quickly(Rule rule, object left, object right):
    """The result, or None if `_ufunc_calls` has to decide. One of the operands is an array."""
    cdef PyObject* args[2]
    cdef Function function = rule.function
    cdef bint is_left = is_array(left)
    cdef Tensor first = read(<ndarray>(left if is_left else right)), second
    other = right if is_left else left
    if is_array(other):
        other = second = read(<ndarray>other)
        if first.array.dtype != second.array.dtype:
            if first.array.dtype == FLOAT64 and kind_of(second.array.dtype) <= KIND_FLOAT:
                other = second.double()
            elif second.array.dtype == FLOAT64 and kind_of(first.array.dtype) <= KIND_FLOAT:
                first = first.double()
            else:
                return None
    else:
        if type(other) is float and kind_of(first.array.dtype) < KIND_FLOAT:
            first = first.to(dtype_of(FLOAT64))
        if not is_quick(rule, first.array.dtype):
            return None
        other = companion(rule, other, first)
        if other is None:
            return None
        if not is_left and rule.swapped is not None and type(other) is not Tensor:
            function, is_left = rule.swapped, True
    if not is_quick(rule, first.array.dtype):
        return None
    args[0 if is_left else 1] = <PyObject*>first
    args[1 if is_left else 0] = <PyObject*>other
    return new_result(<Tensor?>follow_or_apply(function, args, 2))


cdef object try_two(Rule rule, object left, object right):
    if rule.function is None:
        return None
    try:
        return quickly(rule, left, right)
    except (RuntimeError, TypeError, OverflowError):
        return None


cdef object apply_to_one(Rule rule, ndarray array):
    cdef Tensor values = read(array)
    cdef PyObject* arg = <PyObject*>values
    if rule.function is not None and is_quick(rule, values.array.dtype) and (
        rule.takes_complex or values.array.dtype != COMPLEX128
    ):
        return new_result(<Tensor?>follow_or_apply(rule.function, &arg, 1))
    return call_ufunc(rule.ufunc, "__call__", (array,), {})


cdef object unary(Operation kind, ndarray array):
    return apply_to_one(<Rule>operators[<int>kind], array)


cdef object binary(Operation kind, object left, object right):
    cdef Rule rule = <Rule>operators[<int>kind]
    result = try_two(rule, left, right)
    if result is not None:
        return result
    if kind == POWER and type(right) is int and right == 2 and type(left) is ndarray:
        return call_ufunc(np.square, "__call__", (left,), {})  # Its dtype differs for masks.
    other = right if is_array(left) else left
    if getattr(type(other), "__array_ufunc__", True) is None or is_sparse(other):
        return NotImplemented
    if (kind == EQUAL or kind == NOT_EQUAL) and isinstance(other, (str, bytes)):
        return NotImplemented
    return call_ufunc(rule.ufunc, "__call__", (left, right), {})


cdef bint is_sparse(object value) except -1:
    """NumPy leaves an operator to one of SciPy's sparse arrays, by its priority."""
    return not hasattr(value, "__array_ufunc__") and getattr(value, "__array_priority__", 0) > 0


cdef object in_place(Operation kind, ndarray target, object other):
    cdef Rule rule = <Rule>operators[<int>kind]
    if type(target) is scalar:
        return binary(kind, target, other)
    result = try_two(rule, target, other)
    if result is not None and fits(current(target), (<ndarray>result).values):
        overwrite(target, (<ndarray>result).values)
        return target
    result = None
    return call_ufunc(rule.ufunc, "__call__", (target, other), {"out": (target,)})


cdef inline bint fits(Tensor old, Tensor new) noexcept:
    return (
        old.array.dtype == new.array.dtype
        and has_shape(&new.array, old.array.ndim, old.array.shape)
    )


cdef object apply(object ufunc, object method, tuple inputs, dict kwargs):
    cdef Rule rule = rules.get(ufunc)
    if rule is not None and not kwargs and len(inputs) == rule.count and method == "__call__":
        if rule.count == 1:
            if is_array(inputs[0]):
                return apply_to_one(rule, <ndarray>inputs[0])
        elif is_array(inputs[0]) or is_array(inputs[1]):
            result = try_two(rule, inputs[0], inputs[1])
            if result is not None:
                return result
    return call_ufunc(ufunc, method, inputs, kwargs)


def array_ufunc(self, ufunc, method, /, *inputs, **kwargs):
    """Run a ufunc of NumPy or SciPy on arrays."""
    return apply(ufunc, method, inputs, kwargs)


def apply_ufunc(ufunc, str method not None, tuple inputs not None, dict kwargs not None):
    return apply(ufunc, method, inputs, kwargs)


syntax.unary = unary
syntax.binary = binary
syntax.in_place = in_place
