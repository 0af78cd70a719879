from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int64_t, uint64_t

from cygrad._backends.interface cimport FLOAT16, Array
from cygrad._core.autograd.node cimport INLINE_DIMS, Node
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.lifetime cimport Link, refcount
from cygrad._core.tensor.storage cimport Storage

cdef enum:
    REQUIRES_GRAD = 1
    VOLATILE = 2
    SUBCLASS = 4  # Results of operators take its class.
    BATCHED = 8
    DUAL = 16  # It may have tangents.
    SPARSE = 32
    TRANSFORMED = BATCHED | DUAL
    # Any of these among an operator's arguments takes the call off the fast path.
    RARE = VOLATILE | SUBCLASS | TRANSFORMED


# How a view was made, which decides whether its history may be rewritten.
cdef enum ViewOrigin:
    ORDINARY
    ONE_OF_MANY
    IN_NO_GRAD
    IN_INFERENCE
    IN_FUNCTION


cdef class Tensor:
    cdef Array array
    cdef Storage storage
    cdef unsigned flags
    cdef int pins  # Operators that have checked this header, and rely on it.
    cdef uint64_t form  # A name that `compile` has given the layout, or 0.
    cdef Node node  # For a view, current only after `history.refresh`.
    cdef int node_output
    cdef ViewOrigin origin
    cdef Tensor base
    cdef uint64_t base_version  # The version that a view's history describes.
    cdef Tensor gradient
    cdef tuple batch  # Pairs of a level and a stride in bytes, or None; see `levels`.
    cdef object tangents
    cdef PyObject* accumulator  # Borrowed; it nulls this as it dies.
    cdef PyObject* attributes  # The instance dict, made on demand.
    cdef public object _hooks
    cdef int64_t inline_dims[2 * INLINE_DIMS]
    cdef Link link
    cdef object __weakref__


cdef Tensor new_header(Storage storage, char* data, int dtype, int ndim)
cdef Tensor laid_out(Storage storage, char* data, const Array* layout, uint64_t form)
cdef int seal(Tensor tensor) except -1
cdef Tensor allocate(Device device, int dtype, int ndim, const int64_t* shape)
cdef Tensor alias(Tensor source)
cdef Tensor alias_as(object cls, Tensor source)
cdef int rebind(Tensor tensor, Tensor source, Storage storage) except -1


cdef enum Arithmetic:
    ADD
    SUB
    RSUB
    MUL
    DIV
    FLOOR_DIV
    MOD
    POW
    MATMUL
    ARITHMETIC_COUNT


# The layers above fill this in, so that the commonest special methods are C slots.
ctypedef struct Protocol:
    object (*arithmetic)(Arithmetic kind, object left, object right)
    object (*getitem)(Tensor tensor, object key)
    int (*setitem)(Tensor tensor, object key, object value) except -1
    object (*negate)(Tensor tensor)


cdef Protocol protocol


cdef extern from "Python.h":
    bint has_type "PyObject_TypeCheck"(PyObject* obj, PyTypeObject* kind)


cdef inline bint is_tensor(PyObject* value) noexcept:
    return has_type(value, <PyTypeObject*>Tensor)


cdef inline int catch_up(Tensor tensor) except -1:
    """Before reading the result of `conj()`: bring in what was written to its source."""
    if tensor.storage.mirrors:
        tensor.storage.owner.catch_up(tensor)
    return 0


cdef inline int refuse_batch(Tensor tensor) except -1:
    """For code that reads memory itself, and would see only the first element of a batch."""
    if tensor.batch is not None:
        raise RuntimeError(
            "vmap: the values of a batched tensor cannot be read out, as .item(), .numpy() and "
            "data-dependent control flow would need: they differ between elements of the batch. "
            "Use operators such as where() instead."
        )
    return 0


cdef inline bint is_differentiable(Tensor tensor) noexcept:
    return tensor.array.dtype >= FLOAT16


cdef inline bint has_shape(const Array* array, int ndim, const int64_t* shape) noexcept:
    cdef int i
    if array.ndim != ndim:
        return False
    for i in range(ndim):
        if array.shape[i] != shape[i]:
            return False
    return True


cdef inline bint is_exclusive(PyObject* tensor) noexcept:
    """Whether the caller's one reference is the only way to reach this tensor's memory."""
    return (
        refcount(tensor) == 1
        and refcount(<PyObject*>(<Tensor>tensor).storage) == 1
        and (<Tensor>tensor).storage.owner is None
        and (<Tensor>tensor).flags == 0
    )
