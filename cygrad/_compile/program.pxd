from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from cygrad._backends.interface cimport Failure, Launch


cdef extern from "../_compile/program.h" namespace "cygrad::compile":
    enum:
        HOST_ARENA
        DEVICE_ARENA
        CONSTANTS
        FIRST_GIVEN_BASE

    ctypedef int (*Door)(const Launch* work, void* device) except -1

    ctypedef struct Stop:
        const Launch* launch
        Failure failure

    ctypedef union Code:
        pass

    cdef cppclass Program:
        vector[Code] code
        vector[uint64_t] constants
        int64_t arena_bytes[2]
        bint reenters
        size_t nbytes
        bint run_briefly(char** bases, Stop* stop)
        bint run(char** bases, Door door, Stop* stop)
        bint run(char** bases, Door door, Stop* stop, void** storages)
