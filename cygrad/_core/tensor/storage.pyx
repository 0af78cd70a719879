"""A block of memory and the version counter that all views of it share."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_XINCREF

from cygrad._core.dispatch cimport deferral, modes, watch
from cygrad._core.tensor cimport recycling
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.lifetime cimport drop
from cygrad._core.tensor.pools cimport Destructor, replace_destructor
from cygrad._core.tensor.recycling cimport storages


@cython.final
@cython.no_gc
cdef class Storage:
    def __dealloc__(self):
        cdef PyObject* owner = <PyObject*>self.owner
        if self.allocated:
            self.device._backend.release(self.data, self.nbytes)
        elif self.owner is not None:  # Each `from_numpy(x.numpy())` lengthens a chain of owners.
            Py_XINCREF(owner)
            self.owner = None
            drop(owner)


cdef void recycle(PyObject* obj) noexcept:
    if deferral.is_waiting:
        deferral.queue.forget(obj)
    if watch.on:
        watch.watcher.freed((<Storage>obj).serial)
    if (<Storage>obj).owner is not None:
        destroy(obj)
        return
    if (<Storage>obj).allocated:
        (<Storage>obj).device._backend.release((<Storage>obj).data, (<Storage>obj).nbytes)
    (<Storage>obj).data = NULL
    (<Storage>obj).version = 0
    (<Storage>obj).lent = (<Storage>obj).placed = False
    (<Storage>obj).allocated = (<Storage>obj).readonly = (<Storage>obj).inference = False
    if storages.has_room():
        storages.put(obj)
    else:
        destroy(obj)


cdef Destructor destroy = replace_destructor(<PyTypeObject*>Storage, recycle)


cdef inline Storage blank(Device device, int64_t nbytes):
    cdef Storage storage = <Storage>storages.take() if storages.count else Storage.__new__(Storage)
    recycling.last_serial += 1
    storage.serial = recycling.last_serial
    storage.device = device
    storage.nbytes = nbytes
    if modes.inference_was_used:
        storage.inference = modes.thread_state().modes & modes.INFERENCE
    return storage


cdef Storage new_storage(Device device, int64_t nbytes):
    cdef Storage storage = blank(device, nbytes)
    # Other libraries load a complex128 with instructions that need a multiple of 16.
    cdef int64_t skipped = -<size_t>storage.small & 15
    if device is host and nbytes <= <int64_t>sizeof(storage.small) - skipped:
        storage.data = <char*>storage.small + skipped
    elif nbytes:
        storage.data = device._backend.allocate(nbytes)
        storage.allocated = True
    if watch.on:
        watch.watcher.stored(storage)
    return storage


cdef inline int lend(Storage storage) except -1:
    deferral.settle(<PyObject*>storage)
    storage.lent = True
    return 0


cdef Storage borrow_storage(Device device, char* data, int64_t nbytes, object owner, bint readonly):
    if type(owner) is Storage:
        lend(<Storage>owner)
    cdef Storage storage = blank(device, nbytes)
    storage.data = data
    storage.owner = owner
    storage.readonly = readonly
    if watch.on:
        watch.watcher.stored(storage)
    return storage


cdef Storage alias_storage(Storage source):
    """The same memory under a version counter of its own."""
    lend(source)
    cdef Storage storage = borrow_storage(
        source.device,
        source.data,
        source.nbytes,
        source if source.owner is None else source.owner,
        source.readonly,
    )
    storage.inference = source.inference
    storage.mirrors = source.mirrors
    return storage
