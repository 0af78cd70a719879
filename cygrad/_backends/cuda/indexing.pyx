"""Launches the kernels that check indices, gather and scatter."""

from cygrad._backends.cuda.arguments cimport (
    INDEXED_PER_THREAD,
    THREADS,
    LocateArguments,
    MoveArguments,
    Walk,
    ceil_divide,
    ceil_log2,
    find_bounds,
)
from cygrad._backends.cuda.context cimport require_device
from cygrad._backends.cuda.pointwise cimport mover_of
from cygrad._backends.interface cimport itemsize

from cygrad._backends.cuda import sources


cdef int locate(
    Context context, const Array* offsets, const Array* index, int64_t size, int64_t stride,
    int dim, bint wrap, bint add
) except -1:
    cdef Walk walk
    cdef LocateArguments arguments
    cdef int64_t piece
    if offsets.numel == 0:
        return 0
    require_device(offsets)
    require_device(index)
    walk.start(offsets.shape, offsets.ndim)
    walk.add(offsets)
    walk.add(index)
    walk.merge()
    arguments.size = size
    arguments.stride = stride
    arguments.dim = dim
    arguments.wrap = wrap
    arguments.add = add
    arguments.fault_claim = context.fault_claim
    arguments.fault = context.mapped_fault
    cdef void* function = context.function((sources.locate,))
    for piece in range(walk.pieces()):
        walk.describe(&arguments.extent, arguments.operands, piece)
        context.spread(function, &arguments, arguments.extent.count)
    return 0


cdef int plan(Walk* walk, const Array* values, const Array* table, const Array* offsets) except -1:
    require_device(values)
    require_device(table)
    require_device(offsets)
    walk.start(values.shape, values.ndim)
    walk.add(values)
    walk.add(table)
    walk.add(offsets)
    walk.merge()
    return 0


cdef inline void* mover(Context context, str name, int dtype) except NULL:
    return context.function((sources.move, name, mover_of(dtype)))


cdef int take(
    Context context, const Array* out, const Array* table, const Array* offsets
) except -1:
    cdef Walk walk
    cdef MoveArguments arguments
    cdef int64_t piece
    if out.numel == 0:
        return 0
    plan(&walk, out, table, offsets)
    cdef void* function = mover(context, "take", out.dtype)
    for piece in range(walk.pieces()):
        walk.describe(&arguments.extent, arguments.operands, piece)
        context.spread(
            function, &arguments, ceil_divide(arguments.extent.count, INDEXED_PER_THREAD)
        )
    return 0


cdef bint targets_differ(Walk* walk) noexcept:
    """Whether there is one offset for all, under a table that moves along every dim."""
    cdef int dim
    for dim in range(walk.rank):
        if walk.strides[2][dim] != 0 or walk.strides[1][dim] == 0:
            return False
    return True


cdef int put_last(Context context, MoveArguments* arguments, const Array* whole) except -1:
    """Find the last writer of each target, then let it write."""
    cdef int64_t low, high, count = arguments.extent.count
    cdef void* claim = mover(context, "put_claim", whole.dtype)
    cdef void* write = mover(context, "put_winners", whole.dtype)
    find_bounds(whole, &low, &high)
    arguments.origin = whole.data + low
    arguments.hash_bits = ceil_log2(2 * count)
    # A slot for each element of the tensor, or a hash table's keys and slots: whichever is less.
    cdef int64_t hashed = <int64_t>1 << arguments.hash_bits
    cdef int64_t direct = (high - low) // itemsize(whole.dtype)
    cdef size_t nbytes = min(direct, 2 * hashed) * sizeof(unsigned long long)
    arguments.winners = <unsigned long long*>context.memory.allocate(nbytes)
    arguments.keys = arguments.winners + hashed if direct > 2 * hashed else NULL
    try:
        context.zero(arguments.winners, nbytes)
        context.spread(claim, arguments, count)
        return context.spread(write, arguments, count)
    finally:
        context.memory.release(<char*>arguments.winners, nbytes)


cdef int put(
    Context context, const Array* table, const Array* values, const Array* offsets,
    bint accumulate, const Array* whole
) except -1:
    cdef Walk walk
    cdef MoveArguments arguments
    cdef int64_t piece, count
    if values.numel == 0:
        return 0
    plan(&walk, values, table, offsets)
    for piece in range(walk.pieces()):
        walk.describe(&arguments.extent, arguments.operands, piece)
        arguments.winners = NULL
        count = arguments.extent.count
        if accumulate:
            context.spread(
                context.function((sources.move, "put_add", table.dtype)), &arguments, count
            )
        elif count <= THREADS:
            context.spread(mover(context, "put_few", table.dtype), &arguments, count)
        elif targets_differ(&walk):
            context.spread(mover(context, "put_winners", table.dtype), &arguments, count)
        else:
            put_last(context, &arguments, whole)
    return 0
