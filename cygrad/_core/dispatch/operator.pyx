"""One entry of the table as data, in the form that dispatch reads fastest."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from cygrad._core.dispatch.widening import Widened
from cygrad._core.registry import ops

cdef list shards = []
cdef Operator adder = None


@cython.final
cdef class Shard:
    """The kernels and node classes of one generated module."""


cdef Shard new_shard(Kernel* kernels, int kernel_count, NodeFactory* factories, int factory_count):
    cdef Shard shard = Shard.__new__(Shard)
    shard.kernels = kernels
    shard.kernel_count = kernel_count
    shard.factories = factories
    shard.factory_count = factory_count
    shards.append(shard)
    return shard


cdef Kernel* kernel_at(Shard shard, object index) except? NULL:
    if index is None:
        return NULL
    if shard is None or not 0 <= index < shard.kernel_count:
        raise ImportError("a generated module is out of date; rebuild cygrad")
    return &shard.kernels[<int>index]


@cython.final
@cython.no_gc
cdef class Operator:
    """Made by generated modules alone, from a `Declaration` that the generator has checked."""

    def __cinit__(self, Shard shard, declaration):
        cdef int i
        parameters = declaration.parameters
        if len(parameters) > MAX_PARAMETERS or len(declaration.fields) > MAX_FIELDS:
            raise ValueError(f"{declaration.name} has too many parameters or saved values")
        if declaration.widens:
            declaration = declaration._replace(kernel=Widened(declaration.kernel))
        self.declaration = declaration
        self.name = declaration.name
        self.count = len(parameters)
        self.positional_count = declaration.positional_count
        self.names = tuple([intern(parameter[0]) for parameter in parameters])
        self.defaults = tuple([parameter[3] for parameter in parameters])
        for i in range(self.count):
            self.types[i] = parameters[i][1]
            self.optional |= <unsigned>parameters[i][2] << i
            if parameters[i][3] is ...:
                self.required_count = i + 1
        self.kernel = declaration.kernel
        self.composite = declaration.composite
        self.is_view = declaration.view
        self.picks = declaration.picks
        self.mutates = declaration.mutates
        self.mixes_devices = declaration.mixes_devices
        self.kinds = declaration.kinds
        self.returns = declaration.returns
        self.result_type = declaration.result_type
        self.constant_results = declaration.constant_results
        self.integer_check = declaration.integer_check
        read_derivatives(self, shard, declaration)
        read_variants(self, shard, declaration.variants)

    def __dealloc__(self):
        PyMem_Free(self.variants)


cdef int read_derivatives(Operator op, Shard shard, declaration) except -1:
    cdef int i
    op.list_edge = -1
    op.edge_count = len(declaration.edges)
    for i in range(op.edge_count):
        op.edge_sources[i] = declaration.edges[i]
        op.differentiable |= 1 << op.edge_sources[i]
        if op.types[op.edge_sources[i]] == TENSOR_LIST:
            op.list_edge = i
    op.field_count = len(declaration.fields)
    for i in range(op.field_count):
        _, op.fields[i].keep, op.fields[i].source = declaration.fields[i]
    if declaration.node is not None:
        if shard is None or not 0 <= declaration.node < shard.factory_count:
            raise ImportError("a generated module is out of date; rebuild cygrad")
        op.make_node = shard.factories[<int>declaration.node]
    return 0


cdef int read_variants(Operator op, Shard shard, tuple variants) except -1:
    cdef Variant* variant
    cdef int i, position
    op.variants = <Variant*>PyMem_Calloc(len(variants) or 1, sizeof(Variant))
    if op.variants == NULL:
        raise MemoryError()
    op.variant_count = len(variants)
    for i in range(op.variant_count):
        variant = &op.variants[i]
        constants, forward, gradients, needed_by = variants[i]
        for position, constant in constants:
            variant.constants[position] = <PyObject*>constant
            op.specialised |= 1 << position
        variant.forward = kernel_at(shard, forward)
        for position, index in enumerate(gradients):
            variant.gradients[position] = kernel_at(shard, index)
        for position, edges in enumerate(needed_by):
            variant.needed_by[position] = edges
    return 0


cdef inline bint matches(object constant, object value) except -1:
    if constant is value:
        return True
    if type(value) is float and type(constant) is float:
        return PyFloat_AS_DOUBLE(value) == PyFloat_AS_DOUBLE(constant)
    return isinstance(value, (int, float, str)) and constant == value


cdef Variant* choose_variant(Operator op, PyObject** args) except NULL:
    """The first variant that fits; the generator lists the special ones before the general."""
    cdef Variant* variant
    cdef int i, position
    if not op.specialised:
        return op.variants
    for i in range(op.variant_count):
        variant = &op.variants[i]
        for position in range(op.count):
            if variant.constants[position] == NULL:
                if <object>args[position] is None:
                    break
            elif not matches(<object>variant.constants[position], <object>args[position]):
                break
        else:
            return variant
    given = [
        f"{op.names[i]}={<object>args[i]!r}" for i in range(op.count) if op.specialised >> i & 1
    ]
    raise RuntimeError(f"{op.name}() does not support {', '.join(given)}")


cdef Kernel* addition() except NULL:
    """The table's kernel for `a + b`, with which gradients are summed."""
    global adder
    if adder is None:
        adder = <Operator?>ops.add._overloads[0]
    return adder.variants[0].forward


def kernel_sources():
    """(name, source, input count, lanes) for every pointwise kernel that is loaded."""
    cdef Shard shard
    cdef Kernel* kernel
    cdef int i, lane
    found = []
    for shard in shards:
        for i in range(shard.kernel_count):
            kernel = &shard.kernels[i]
            lanes = tuple([lane for lane in range(4) if has_lane(kernel, lane)])
            found.append((kernel.name.decode(), kernel.source.decode(), kernel.input_count, lanes))
    return found


cdef extern from *:
    """
    #define cygrad_has_lane(kernel, lane) ((kernel)->loops[lane][0] != nullptr)
    """
    bint has_lane "cygrad_has_lane"(Kernel* kernel, int lane)


class TypeCode:
    """The members of `ParameterType` that Python code compares a declaration's with."""

    mask, integer, integer_list = MASK, INTEGER, INTEGER_LIST
