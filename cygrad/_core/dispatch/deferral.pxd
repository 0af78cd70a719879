from cpython.object cimport PyObject

from cygrad._backends.interface cimport Launch, Routine


# Inside `compile`, large launches wait in a queue. All that reaches memory has to tell it.
ctypedef struct Queue:
    # True if it has taken the launch. Otherwise all that the launch depends on has run.
    bint (*take)(const Launch* work, PyObject* device, const Routine* routine) except -1
    # Runs the queue if it uses the storage, or with null anyway. True if other threads have run.
    int (*settle)(PyObject* storage) except -1
    void (*forget)(PyObject* storage) noexcept  # It is dying.


cdef Queue queue
cdef bint is_waiting  # Whether the queue holds anything. It is set before any of those is needed.


cdef inline int settle(PyObject* storage) except -1:
    return queue.settle(storage) if is_waiting else 0
