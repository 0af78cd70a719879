"""Describing a call as a run of words, such that equal words mean equal launches and nodes."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from libc.string cimport memcpy

import numpy as np

from cygrad._compile.words cimport WordTable
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.dtypes cimport dtype as DType
from cygrad._core.tensor.tensor cimport SPARSE, TRANSFORMED, is_tensor

from cygrad._core.tensor.formats import memory_format
from cygrad._core.tensor.geometry import Geometry
from cygrad._core.tensor.size import Size

cdef enum:
    FORM_BYTES = 1 << 21
    MAX_NESTING = 4
    MAX_WORDS = 1 << 16
    MAX_PLACED = 32

# A name is never used again, so forgetting them all is safe.
cdef WordTable forms
cdef uint64_t last_form = 0
cdef tuple NUMPY_NUMBERS = (np.int64, np.int32, np.float64, np.float32)
cdef tuple SEQUENCES = (tuple, list, Size, Geometry)


cdef uint64_t name_form(const Array* array, object device) except 0:
    """A name for the dtype, device, shape and strides. Its low 16 bits are free."""
    global last_form
    cdef Signature key
    cdef uint64_t form
    cdef int i
    key.hash = 0
    add_word(&key, <size_t><PyObject*>device << 8 | array.dtype << 1 | (array.contiguous != 0))
    for i in range(array.ndim):
        add_word(&key, array.shape[i])
        add_word(&key, array.strides[i])
    form = forms.find(key.words.items, key.words.count, key.hash)
    if not form:
        if forms.nbytes() > FORM_BYTES:
            forms.clear()
        form = last_form = last_form + (1 << 16)
        forms.insert(key.words.items, key.words.count, key.hash, form)
    return form


cdef uint64_t describe_view(Tensor view) noexcept:
    """Bits 7 to 14 of its word, and the lowest if it is not to be followed."""
    return (
        (view.base.flags & ~REQUIRES_GRAD != 0) | 1 << 7 | <unsigned>view.origin << 8
        | <unsigned>(view.base_version != view.storage.version) << 11
        | (view.base.flags & REQUIRES_GRAD) << 12 | <unsigned>(view.base.node is None) << 13
        | <unsigned>(view.base.storage is view.storage) << 14
    )


cdef inline bint refuse(Signature* signature, str cause) noexcept:
    signature.cause = <PyObject*>cause
    return False


cdef bint refuse_tensor(Signature* signature, Tensor tensor) noexcept:
    if flags_of(tensor) & TRANSFORMED:
        return refuse(signature, "a tensor is batched by vmap, or has a tangent")
    if tensor.flags & SPARSE:
        return refuse(signature, "a tensor is sparse")
    if tensor.storage.mirrors:
        return refuse(signature, "a tensor is a conj() view")
    if tensor.storage.nbytes >> 31:
        return refuse(signature, "a tensor is large")
    return refuse(signature, "a tensor is volatile, or of a subclass")


cdef bint is_constant(object value) except -1:
    """Whether it is immutable, and holds no tensor."""
    if isinstance(value, tuple):
        return all([is_constant(each) for each in value])
    return value is None or value is ... or isinstance(
        value, (int, float, complex, str, slice, DType, Device, memory_format, np.generic)
    )


cdef inline int add_float(Signature* signature, double value) except -1:
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(bits))
    add_word(signature, FLOAT_WORD)
    return add_word(signature, bits)


cdef bint add_value(Signature* signature, PyObject* reference, int depth) except -1:
    """An argument by its value. What is named by its address, the record must keep alive."""
    cdef Py_ssize_t i
    cdef int64_t whole
    cdef int overflow
    if is_tensor(reference):
        if depth:
            allocated(signature.held.hold(reference))
        return add_tensor(signature, reference)
    value = <object>reference
    if type(value) is int:
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if overflow:
            return refuse(signature, "an integer is beyond int64")
        if whole >> 59 != whole >> 63:
            add_word(signature, INTEGER_WORD | 8)
            add_word(signature, whole)
        else:
            add_word(signature, INTEGER_WORD | <uint64_t>whole << 4)
    elif type(value) is float:
        add_float(signature, PyFloat_AS_DOUBLE(value))
    elif value is None or value is ... or type(value) is bool or type(value) is DType:
        add_word(signature, <size_t>reference)
    elif type(value) is slice:
        add_word(signature, <size_t><PyObject*>slice)
        return depth < MAX_NESTING and (
            add_value(signature, (<PySliceObject*>reference).start, depth + 1)
            and add_value(signature, (<PySliceObject*>reference).stop, depth + 1)
            and add_value(signature, (<PySliceObject*>reference).step, depth + 1)
        ) or refuse(signature, "a bound of a slice cannot be compared")
    elif type(value) is tuple or type(value) is list or type(value) in SEQUENCES:
        if depth == MAX_NESTING or signature.words.count + len(value) > MAX_WORDS:
            return refuse(signature, "a list is too long, or nested too deeply")
        add_word(signature, <size_t>Py_TYPE(value) | SEQUENCE_WORD)
        add_word(signature, PySequence_Fast_GET_SIZE(value))
        for i in range(PySequence_Fast_GET_SIZE(value)):
            if not add_value(signature, PySequence_Fast_GET_ITEM(value, i), depth + 1):
                return False
    elif type(value) is str or type(value) is memory_format or (
        type(value) is Device and (<Device>value)._backend is not None
    ):
        if type(value) is str and value == "cuda":
            return refuse(signature, "a GPU is named without its index")
        add_word(signature, <size_t>reference)
    elif type(value) is complex:
        add_word(signature, <size_t><PyObject*>complex)
        add_float(signature, value.real)
        add_float(signature, value.imag)
    elif type(value) in NUMPY_NUMBERS:
        add_word(signature, <size_t>Py_TYPE(value))
        value = value.item()
        return add_value(signature, <PyObject*>value, depth)
    else:
        return refuse(signature, "an argument is not a tensor, a number or a list of them")
    return True


cdef bint add_places(Signature* signature) except -1:
    """For a call that writes, or asks where tensors lie: add the bases, and all sharing."""
    cdef Py_ssize_t i, j, same, sharing, given = signature.tensors.count
    cdef Tensor tensor, other
    if given > MAX_PLACED:
        return refuse(signature, "too many tensors may overlap")
    i = 0
    while i < signature.tensors.count:
        tensor = <Tensor>signature.tensors.items[i]
        if tensor.base is not None and (i >= given or tensor.base.storage is not tensor.storage):
            return refuse(signature, "a view's base is a view too, or has other memory")
        if tensor.base is not None and not add_value(signature, <PyObject*>tensor.base, 1):
            return False
        if tensor._hooks is not None and tensor._hooks.retains_grad:
            return refuse(signature, "a tensor retains its gradient")
        same = sharing = i
        for j in reversed(range(i)):
            other = <Tensor>signature.tensors.items[j]
            same = j if other is tensor else same
            if other.storage is tensor.storage:
                sharing = j
            elif (
                other.storage.data < tensor.storage.data + tensor.storage.nbytes
                and tensor.storage.data < other.storage.data + other.storage.nbytes
            ):
                return refuse(signature, "two tensors share memory through `.data` or NumPy")
        add_word(signature, tensor.storage.nbytes << 16 | same << 8 | sharing)
        add_word(signature, tensor.array.data - tensor.storage.data)
        i += 1
    return True
