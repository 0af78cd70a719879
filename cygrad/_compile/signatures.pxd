from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.interface cimport Array
from cygrad._compile.words cimport Few, Held, allocated, mixed
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor


cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step


# The low bits of a word say what it stands for. An address has none.
cdef enum:
    TENSOR_WORD = 1
    INTEGER_WORD = 2
    FLOAT_WORD = 3
    SEQUENCE_WORD = 4
    FREE_WORD = 5


# A number that is bound afresh in each call.
ctypedef struct Number:
    double value
    bint is_integer


# All that decides what a call does, and the things that it does it to.
cdef cppclass Signature:
    Few[uint64_t] words
    Few[PyObject*] tensors  # Borrowed.
    Few[Number] numbers
    Held held  # Those of the tensors that another thread could take from a list or a view.
    uint64_t hash
    PyObject* cause  # Why the call has no signature; borrowed.


cdef uint64_t name_form(const Array* array, object device) except 0
cdef uint64_t describe_view(Tensor view) noexcept
cdef bint add_value(Signature* signature, PyObject* value, int depth) except -1
cdef bint refuse_tensor(Signature* signature, Tensor tensor) noexcept
cdef bint add_places(Signature* signature) except -1
cdef bint is_constant(object value) except -1


cdef inline int add_word(Signature* signature, uint64_t word) except -1:
    signature.hash = mixed(signature.hash, word)
    return allocated(signature.words.push(word))


cdef inline uint64_t form_of(Tensor tensor) except 0:
    if not tensor.form:
        tensor.form = name_form(&tensor.array, tensor.storage.device)
    return tensor.form


cdef inline bint add_tensor(Signature* signature, PyObject* tensor) except -1:
    """False if calls on it are not followed."""
    cdef uint64_t word = (
        form_of(<Tensor>tensor) | TENSOR_WORD | (<Tensor>tensor).flags << 3
        | <unsigned>((<Tensor>tensor).node is None) << 4
        | <unsigned>(<Tensor>tensor).storage.readonly << 5
        | <unsigned>(<Tensor>tensor).storage.inference << 6
    )
    cdef uint64_t view = 0 if (<Tensor>tensor).base is None else describe_view(<Tensor>tensor)
    if (
        (<Tensor>tensor).flags & ~REQUIRES_GRAD or view & 1 or (<Tensor>tensor).storage.mirrors
        or (<Tensor>tensor).storage.nbytes >> 31
    ):
        return refuse_tensor(signature, <Tensor>tensor)
    add_word(signature, word | view)
    allocated(signature.tensors.push(tensor))
    return True
