from cpython.object cimport PyObject

from cygrad._backends.interface cimport Array, Failure, Launch, Primitive, Word
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.tensor cimport Tensor


# What a recorder is told, on any thread.
cdef class Observer:
    cdef bint launched(self, const Launch* work, Device device) except -1  # True skips it.
    cdef int read(self, Tensor tensor) except -1
    cdef int unrepeatable(self, str cause) except -1


cdef Observer observer  # Or None.

cdef bint try_launch(const Launch* work, Device device) except -1
cdef int launch(const Launch* work, Device device) except -1
cdef int refuse(const Launch* work, const Failure* failure) except -1


cdef inline int unrepeatable(str cause) except -1:
    """Before an operator has an effect that is neither a launch nor a node."""
    return 0 if observer is None else observer.unrepeatable(cause)


cdef inline void begin(Launch* work, Primitive* primitive, const Word* words, int count) noexcept:
    """The caller keeps the words and the operands alive until it has launched."""
    work.primitive = primitive
    work.words = words
    work.word_count = count
    work.count = 0
    work.object = NULL


cdef inline void add_array(Launch* work, const Array* array, PyObject* storage) noexcept:
    work.operands[work.count] = array
    work.storages[work.count] = storage
    work.count += 1


cdef inline void add(Launch* work, Tensor tensor) noexcept:
    add_array(work, &tensor.array, <PyObject*>tensor.storage)


cdef inline void add_as(Launch* work, Tensor tensor, const Array* array) noexcept:
    """Another window on the tensor's memory."""
    add_array(work, array, <PyObject*>tensor.storage)


cdef inline void add_constant(Launch* work, const Array* array) noexcept:
    """Contiguous host memory that is no tensor's, or null for an absent operand."""
    add_array(work, array, NULL)
