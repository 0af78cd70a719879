from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from cygrad._compile.recipes cimport Link
from cygrad._compile.tapes cimport CallTape


ctypedef struct Owner:  # Of a slot.
    int call  # Its first row.
    int node


# The graph of nodes that all tapes with the same words stand for.
cdef class Structure:
    cdef vector[int32_t] words
    cdef vector[int] edges_at  # For each node, and one more.
    cdef vector[Link] links  # To a node, or ~ an edge of the tape, or NOWHERE.
    cdef vector[Link] rows
    cdef vector[Owner] owners
    cdef vector[unsigned long long] forms  # Of the slots' tensors.
    cdef int edge_count
    cdef dict reaches  # By the rows that have gates, and those that are captured.

    cdef size_t nbytes(self) noexcept


# What the gates of a backward call lead to.
cdef class Reach:
    cdef vector[char] nodes, edges
    cdef vector[int] gates, captures  # Rows.
    cdef int node_count
    cdef dict courses  # By the edges that are wanted.


# What of that has to run, for the wanted edges and the captured rows.
cdef class Course:
    cdef vector[char] runs, is_useful  # By node.
    cdef vector[int] edges  # The wanted ones.
    cdef vector[int] gates  # The useful ones, by their place in `Reach.gates`.
    cdef vector[int] slots  # Those of the nodes that run.
    cdef int node_count
    cdef dict recipes  # By the signature of the gradients.


cdef Structure structure_of(CallTape tape)
cdef Reach reach_of(Structure structure, const int* key, int gate_count, int capture_count)
cdef Course course_of(Structure structure, Reach reach, const char* wanted, bint everywhere)
