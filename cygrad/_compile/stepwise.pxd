from cpython.object cimport PyObject

from cygrad._compile.structures cimport Course, Reach, Structure
from cygrad._core.autograd.engine cimport Task


# `sinks` has a node for each wanted edge. It takes over `given`: the gradient at each useful gate,
# then what each wanted edge's target has got so far. Returns those sums, then the captures.
cdef tuple run_nodes(
    Task task, Structure structure, Reach reach, Course course, list nodes, list sinks,
    PyObject** given, bint retain_graph,
)
