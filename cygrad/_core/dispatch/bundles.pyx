"""Many launches that pass the door at once, for work on more tensors than one has room for."""

cimport cython
from cpython.object cimport PyObject

from cygrad._backends.interface cimport Primitive, Routine, declare
from cygrad._core.dispatch cimport deferral, launch as door
from cygrad._core.tensor.storage cimport Storage

# Its words are the address of the launches, and their count.
cdef Primitive* TOGETHER = declare("together", ":ii", 0)


cdef const Array* kept(Bundle bundle, const Array* array) except NULL:
    bundle.geometries.resize(bundle.geometries.size() + 1)
    cdef vector[int64_t]* geometry = &bundle.geometries.back()
    geometry.assign(array.shape, array.shape + array.ndim)
    geometry.insert(geometry.end(), array.strides, array.strides + array.ndim)
    bundle.arrays.push_back(array[0])
    cdef Array* copy = &bundle.arrays.back()
    copy.shape, copy.strides = geometry.data(), geometry.data() + array.ndim
    return copy


cdef int empty(Bundle bundle) except -1:
    bundle.launches.clear()
    bundle.arrays.clear()
    bundle.geometries.clear()
    bundle.words.clear()
    while bundle.storages:
        (<Storage>bundle.storages.pop()).pins -= 1
    return 0


@cython.final
@cython.no_gc
cdef class Bundle:
    def __cinit__(self):
        self.storages = []

    def __dealloc__(self):
        empty(self)

    cdef bint add(self, const Launch* work, Device device) except -1:
        cdef Routine routine
        cdef Launch copy = work[0]
        cdef int i
        if not device._backend.find(work, &routine):
            return False
        if device is not self.device:
            self.run()
            self.device = device
        self.words.resize(self.words.size() + 1)
        self.words.back().assign(work.words, work.words + work.word_count)
        copy.words = self.words.back().data()
        for i in range(work.count):
            if work.operands[i] != NULL:
                copy.operands[i] = kept(self, work.operands[i])
            if work.storages[i] != NULL:
                self.storages.append(<object><PyObject*>work.storages[i])
                (<Storage>work.storages[i]).pins += 1
        self.launches.push_back(copy)
        return True

    cdef int run(self) except -1:
        cdef Launch work
        cdef Word words[2]
        cdef size_t i
        try:
            # What waits in a queue, and an observer, must see the operands of each.
            if self.launches.size() > 1 and self.device._backend.offers(TOGETHER):
                deferral.settle(NULL)
                if door.observer is None:
                    words[0].address, words[1].integer = self.launches.data(), self.launches.size()
                    door.begin(&work, TOGETHER, words, 2)
                    return door.launch(&work, self.device)
            for i in range(self.launches.size()):
                door.launch(&self.launches[i], self.device)
            return 0
        finally:
            empty(self)
