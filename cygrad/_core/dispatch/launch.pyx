"""The one door to tensors' data: every kernel gets its addresses here, and nowhere else."""

from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from cygrad._backends.interface cimport (
    BRIEF, CALLERS_FAILURE, CALLS_PYTHON, INDEX_FAILURE, MAX_DIMS, MAX_OPERANDS, MEMORY_FAILURE,
    UNIMPLEMENTED_FAILURE, VALUE_FAILURE, Backend, Routine,
)
from cygrad._core.dispatch cimport deferral, following
from cygrad._core.tensor cimport sparsity
from cygrad._core.tensor.devices cimport host, meta
from cygrad._core.tensor.storage cimport Storage

from cygrad._backends.interface import AllocationError


cdef class Observer:
    cdef bint launched(self, const Launch* work, Device device) except -1:
        raise NotImplementedError

    cdef int read(self, Tensor tensor) except -1:
        raise NotImplementedError

    cdef int unrepeatable(self, str cause) except -1:
        return 0


observer = None


cdef bint try_launch(const Launch* work, Device device) except -1:
    """Run the launch, or return False if the device has no kernel for it."""
    cdef Routine routine
    cdef Failure failure
    if sparsity.was_used:
        check_dense(work)
    if work.primitive.flags & CALLS_PYTHON:
        if device is meta:
            return True
        routine.run = NULL
    elif not device._backend.find(work, &routine):
        return False
    if (
        routine.run == NULL or routine.work > BRIEF or routine.multiplies or observer is not None
        or deferral.is_waiting
    ):
        run_pinned(work, device, &routine)
    elif not routine.run(work, &failure):
        refuse(work, &failure)
    return True


cdef inline int check_dense(const Launch* work) except -1:
    """The header of a sparse tensor has no memory behind it, whatever way it has come here."""
    cdef int i
    for i in range(work.count):
        if work.storages[i] != NULL and type((<Storage>work.storages[i]).owner) is sparsity.Entries:
            sparsity.refuse_sparse("this operation")
    return 0


cdef int launch(const Launch* work, Device device) except -1:
    if not try_launch(work, device):
        raise NotImplementedError(
            f"{work.primitive.name.decode()} is not implemented for these tensors on {device}"
        )
    return 0


ctypedef struct Header:
    Array array
    int64_t shape[MAX_DIMS]
    int64_t strides[MAX_DIMS]


cdef int run_pinned(const Launch* given, Device device, const Routine* routine) except -1:
    """Other threads may run meanwhile, so this has its own headers, and holds the memory."""
    cdef Header headers[MAX_OPERANDS]
    cdef Launch work = given[0]
    cdef int i
    for i in range(work.count):
        if work.operands[i] != NULL:
            work.operands[i] = copy_header(&headers[i], work.operands[i])
        if work.storages[i] != NULL:
            Py_XINCREF(<PyObject*>work.storages[i])
            (<Storage>work.storages[i]).pins += 1
    try:
        if (deferral.is_waiting or following.reasons) and (
            deferral.queue.take(&work, <PyObject*>device, routine)
        ):
            return 0
        if observer is not None and observer.launched(&work, device):
            return 0
        if work.primitive.flags & CALLS_PYTHON:
            if device is host:
                call_on_arrays(&work, device._backend)
            else:
                with device._backend.array_stream():
                    call_on_arrays(&work, device._backend)
        elif routine.run == NULL:
            device._backend.run(&work)
        else:
            run_native(&work, device._backend, routine)
    finally:
        for i in range(work.count):
            if work.storages[i] != NULL:
                (<Storage>work.storages[i]).pins -= 1
                Py_XDECREF(<PyObject*>work.storages[i])
    return 0


cdef inline const Array* copy_header(Header* header, const Array* array) noexcept:
    header.array = array[0]
    header.array.shape, header.array.strides = header.shape, header.strides
    if array.ndim:
        memcpy(header.shape, array.shape, array.ndim * sizeof(int64_t))
        memcpy(header.strides, array.strides, array.ndim * sizeof(int64_t))
    return &header.array


cdef int run_native(const Launch* work, Backend backend, const Routine* routine) except -1:
    cdef Failure failure
    cdef bint succeeded
    if routine.multiplies:
        backend.hold_blas()
    if routine.work > BRIEF:
        with nogil:
            succeeded = routine.run(work, &failure)
    else:
        succeeded = routine.run(work, &failure)
    if routine.multiplies:
        backend.resume_blas()
    return 0 if succeeded else refuse(work, &failure)


cdef int refuse(const Launch* work, const Failure* failure) except -1:
    name, message = work.primitive.name.decode(), failure.message.decode(errors="replace")
    if failure.kind == CALLERS_FAILURE and work.object != NULL:
        error, text = <tuple>work.object
        raise error(text, *map(int, message.split()))  # A kernel may say what it found.
    if failure.kind == MEMORY_FAILURE:
        raise AllocationError(f"Out of memory on the CPU: {name} got no room to work in")
    if failure.kind == INDEX_FAILURE:
        raise IndexError(message)
    if failure.kind == VALUE_FAILURE:
        raise ValueError(message)
    if failure.kind == UNIMPLEMENTED_FAILURE:
        raise NotImplementedError(message)
    raise RuntimeError(message or f"the arguments of {name} do not fit each other")


cdef int call_on_arrays(const Launch* work, Backend backend) except -1:
    """The launch's object is a function and its other arguments; `host.on_arrays` explains it."""
    cdef int i
    function, constants = <tuple>work.object
    arrays = [
        None if work.operands[i] == NULL else backend.expose(
            work.operands[i], None if work.storages[i] == NULL else <object>work.storages[i],
            work.primitive.writes >> i & 1,
        )
        for i in range(work.count)
    ]
    function(backend.array_module(), *arrays, *constants)
    return 0
