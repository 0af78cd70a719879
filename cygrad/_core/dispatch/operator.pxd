from cpython.object cimport PyObject
from libc.stdint cimport int8_t, uint8_t, uint16_t

from cygrad._backends.interface cimport Kernel

cdef enum:
    MAX_PARAMETERS = 12
    MAX_FIELDS = 16
    # Sources of a fused gradient kernel's inputs, beside the node's fields.
    FROM_GRAD = -1


# In the order of `codegen.model.ParameterType`.
cdef enum ParameterType:
    TENSOR
    OPERAND  # A tensor or a number.
    MASK  # A boolean tensor, which takes no part in promotion.
    TENSOR_LIST
    INDEX_LIST  # Tensors and None.
    NUMBER
    SCALAR  # A number that takes no part in promotion.
    INTEGER
    FLOAT
    BOOLEAN
    INTEGER_LIST
    STRING
    DTYPE
    DEVICE
    OBJECT


# In the order of `codegen.model.Keep`.
cdef enum Keep:
    KEEP_TENSOR
    KEEP_LIST
    KEEP_VALUE
    KEEP_SHAPE
    KEEP_SHAPES
    KEEP_DTYPE
    KEEP_DEVICE
    KEEP_GEOMETRY


cdef enum Returns:
    RETURNS_PROMOTED
    RETURNS_BOOL
    RETURNS_REAL


ctypedef struct Field:
    Keep keep
    int source  # A parameter, or -1 - n for result n.


# An operator specialised for some constant arguments.
ctypedef struct Variant:
    PyObject* constants[MAX_PARAMETERS]  # Borrowed from the declaration; null for any value.
    Kernel* forward
    Kernel* gradients[MAX_PARAMETERS]  # For each edge; null hands the gradient on as it is.
    uint16_t needed_by[MAX_FIELDS]  # For each field, the edges whose formulas read it.


# Makes an empty node of the operator's class.
ctypedef object (*NodeFactory)()


cdef class Shard:
    cdef Kernel* kernels
    cdef NodeFactory* factories
    cdef int kernel_count, factory_count


cdef class Operator:
    cdef readonly str name
    cdef readonly object declaration
    cdef tuple names, defaults
    cdef object kernel  # Takes every argument by position; None for a pointwise operator.
    cdef object result_type, integer_check
    cdef NodeFactory make_node  # Null if nothing is recorded.
    cdef Variant* variants
    cdef int count, positional_count, required_count, variant_count, field_count, edge_count
    cdef int list_edge  # The edge at which a list's edges start, or -1.
    cdef unsigned optional, specialised, differentiable  # Bit sets of parameters.
    cdef unsigned kinds  # The kinds of dtype that it computes in.
    cdef unsigned constant_results  # A bit set of those that have no gradient.
    cdef bint composite, is_view, picks, mutates, mixes_devices
    cdef Returns returns
    cdef uint8_t types[MAX_PARAMETERS]
    cdef int8_t edge_sources[MAX_PARAMETERS]
    cdef Field fields[MAX_FIELDS]


cdef Shard new_shard(Kernel* kernels, int kernel_count, NodeFactory* factories, int factory_count)
cdef Variant* choose_variant(Operator op, PyObject** args) except NULL
cdef Kernel* addition() except NULL
