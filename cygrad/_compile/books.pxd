from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cygrad._compile.recipes cimport Recipe
from cygrad._compile.signatures cimport Signature
from cygrad._compile.words cimport Sightings, WordTable

cdef enum:
    BRIEF_BITS = 8


# A short signature, for `brief_calls`.
ctypedef struct BriefCall:
    PyObject* callee
    uint64_t state, first, second
    PyObject* recipe  # Borrowed from `owned`.
    size_t place  # Where it is kept: here, or in the neighbour.


cdef class Book:
    cdef WordTable recipes  # By signature; borrowed from `owned`.
    cdef readonly int64_t followed, missed  # Calls of operators.
    cdef readonly int64_t followed_nodes, missed_nodes  # Of tapes, in backward passes.
    cdef readonly int64_t calls  # Of the function.
    cdef readonly dict departures  # (file, line, cause) -> how often it was noted.
    cdef readonly size_t nbytes
    cdef int64_t spent, noted
    cdef bint is_resting  # No call of an operator is looked up.
    cdef bint has_queued
    cdef int calls_left  # Of this trial, or this rest.
    cdef int64_t followed_before, missed_before  # This trial.
    cdef int usual_rows, usual_words, usual_slots  # Of the last tape.
    cdef Sightings sightings
    cdef list owned
    cdef dict structures  # By the hash of a tape.
    cdef object __weakref__
    cdef BriefCall brief_calls[1 << BRIEF_BITS]

    cdef void begin_call(self) noexcept
    cdef int add(self, Signature* signature, Recipe recipe) except -1
    cdef int charge(self, size_t nbytes) except -1
    cdef bint affords(self, int64_t price) noexcept
    cdef int depart(self, str cause) except -1
