from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t


cdef extern from "../_compile/words.h" namespace "cygrad::compile":
    uint64_t mixed(uint64_t hash, uint64_t word)

    cdef cppclass Few[T]:
        T* items
        int64_t count, capacity
        bint reserve(int64_t total)
        bint push(T item)

    cdef cppclass Held:
        bint hold(PyObject* reference)

    cdef cppclass WordTable:
        uint64_t find(const uint64_t* key, int64_t length, uint64_t hash)
        void insert(const uint64_t* key, int64_t length, uint64_t hash, uint64_t value) except +
        size_t nbytes()
        void clear() except +

    cdef cppclass Sightings:
        bint note(uint64_t hash) except +


cdef inline int allocated(bint succeeded) except -1:
    if not succeeded:
        raise MemoryError()
    return 0
