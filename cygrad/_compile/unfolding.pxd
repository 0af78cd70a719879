from libcpp.vector cimport vector

from cygrad._compile.recipes cimport Recipe
from cygrad._compile.tapes cimport CallTape
from cygrad._core.autograd.node cimport Edge


# Makes the nodes of a tape's living calls.
cdef class Unfolder:
    cdef CallTape tape
    cdef list nodes  # None for those of dead calls.
    cdef vector[Edge] rows  # Borrowed from `nodes`.
    cdef const Edge* edges  # What stands for the tape's own.
    cdef list stand_ins  # For the slots, in a rehearsal. Otherwise None.
    cdef Recipe recipe
    cdef int first, first_node  # Of the call at hand.

    cdef int run(self) except -1


cdef object number_in(CallTape tape, int slot)
