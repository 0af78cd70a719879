from cygrad._core.autograd.node cimport Flow, Node

cdef enum:
    STRONG_ZEROS = 128  # One more of a thread's modes.


cdef int apply_strongly(Node node, Flow* flow) except -1
