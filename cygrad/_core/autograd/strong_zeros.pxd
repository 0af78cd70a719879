from cygrad._core.autograd.node cimport Flow, Node

cdef int apply_strongly(Node node, Flow* flow) except -1
