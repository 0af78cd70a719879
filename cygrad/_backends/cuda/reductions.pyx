"""Launches reductions and softmax, in which a team of threads shares each group of elements."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

from cygrad._backends.cuda.arguments cimport (
    SOFTMAX_CHUNK,
    ReduceArguments,
    SoftmaxArguments,
    Team,
    Walk,
    divider,
)
from cygrad._backends.cuda.context cimport require_device
from cygrad._backends.cuda.pointwise cimport copy
from cygrad._backends.interface cimport (
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    MAX_DIMS,
    itemsize,
    lane_of,
)

from cygrad._backends.cuda import sources


cdef extern from "teams.h" namespace "cygrad::cuda" nogil:
    const int64_t BUSY_THREADS

    ctypedef struct Grid:
        Team team
        int threads
        int64_t blocks

    Grid arrange(int64_t groups, int64_t length, int64_t abreast, int share) noexcept


cdef enum:
    SHARE = 32  # Elements for each thread, where there are enough.
    MOST_SPLITS = 4096
    CANDIDATE_BYTES = 16


cdef int accumulator_of(int dtype) noexcept:
    if dtype >= COMPLEX64:
        return COMPLEX128
    return INT64 if dtype <= INT64 else FLOAT64 if dtype == FLOAT64 else FLOAT32


cdef int reduce_partials(
    Context context, void* function, ReduceArguments* arguments, int splits, int64_t width
) except -1:
    cdef Grid grid = arrange(arguments.kept.count, splits, 1, SHARE)
    arguments.team = grid.team
    arguments.kept.rank = arguments.reduced.rank = 1
    arguments.reduced.count = splits
    arguments.groups.data = arguments.partials
    arguments.groups.strides[0] = splits * width
    arguments.members.strides[0] = width
    arguments.partials = NULL
    return context.launch(function, arguments, grid.blocks, grid.threads, 1)


cdef int reduce_rearranged(
    Context context, Reduction kind, const Array* out, const Array* indices, const Array* source,
    double divisor
) except -1:
    """For more dims than a kernel takes: copy the source so that each group is one row."""
    cdef int64_t strides[MAX_DIMS]
    cdef int64_t group_step = source.numel // out.numel, member_step = 1
    cdef int dim
    for dim in reversed(range(source.ndim)):
        if out.shape[dim] == 1:
            strides[dim] = member_step
            member_step *= source.shape[dim]
        else:
            strides[dim] = group_step
            group_step *= source.shape[dim]
    cdef Array rows = source[0]
    cdef size_t nbytes = source.numel * itemsize(source.dtype)
    rows.strides = strides
    rows.contiguous = False
    rows.data = context.memory.allocate(nbytes)
    try:
        copy(context, &rows, source)
        return reduce(context, kind, out, indices, &rows, divisor)
    finally:
        context.memory.release(rows.data, nbytes)


cdef int reduce(
    Context context, Reduction kind, const Array* out, const Array* indices, const Array* source,
    double divisor
) except -1:
    cdef Walk kept, reduced
    cdef ReduceArguments arguments
    cdef int dim, lane = lane_of(out.dtype)
    cdef bint located = indices != NULL
    if out.numel == 0:
        return 0
    require_device(out)
    require_device(source)
    kept.start(out.shape, out.ndim)
    kept.add(source)
    kept.merge()
    reduced.start(source.shape, source.ndim)
    reduced.add(source)
    for dim in range(source.ndim):
        if out.shape[dim] != 1:
            reduced.sizes[source.ndim - 1 - dim] = 1
    reduced.sort()
    reduced.merge()
    if source.numel == 0:
        kept.rank = reduced.rank = 1
        kept.sizes[0], reduced.sizes[0] = out.numel, 0
    elif kept.pieces() > 1 or reduced.pieces() > 1:
        return reduce_rearranged(context, kind, out, indices, source, divisor)

    kept.describe(&arguments.kept, &arguments.groups, 0)
    reduced.describe(&arguments.reduced, &arguments.members, 0)
    cdef int64_t groups = out.numel, length = arguments.reduced.count
    cdef bint across = llabs(kept.strides[0][0]) < llabs(reduced.strides[0][0])
    cdef Grid grid = arrange(groups, length, kept.sizes[0] if across else 1, SHARE)
    arguments.team = grid.team
    arguments.partials = NULL
    arguments.out = out.data
    arguments.out_dtype = out.dtype
    arguments.indices = <int64_t*>indices.data if located else NULL
    arguments.divisor = divisor
    cdef void* function = context.function((sources.reduce, <int>kind, located, lane, source.dtype))
    cdef int64_t threads = groups * grid.team.size, share = length // grid.team.size
    if threads >= BUSY_THREADS or share <= 2 * SHARE:
        return context.launch(function, &arguments, grid.blocks, grid.threads, 1)

    # Too few groups to keep the GPU busy: several blocks share each, and a second launch ends it.
    cdef int splits = min(share // SHARE, 4 * BUSY_THREADS // threads, MOST_SPLITS)
    cdef int accumulator = accumulator_of(out.dtype)
    cdef void* ending = context.function(
        (sources.reduce, <int>kind, located, lane, None if located else accumulator)
    )
    cdef int64_t width = CANDIDATE_BYTES if located else itemsize(accumulator)
    cdef char* partials = context.memory.allocate(groups * splits * width)
    try:
        arguments.partials = partials
        context.launch(function, &arguments, grid.blocks, grid.threads, splits)
        return reduce_partials(context, ending, &arguments, splits, width)
    finally:
        context.memory.release(partials, groups * splits * width)


cdef int softmax(
    Context context, bint log, const Array* out, const Array* source, const Array* result, int dim
) except -1:
    cdef SoftmaxArguments arguments
    cdef int64_t inner = 1
    cdef int later
    if out.numel == 0:
        return 0
    require_device(out)
    require_device(source)
    if result != NULL:
        require_device(result)
    for later in range(dim + 1, out.ndim):
        inner *= out.shape[later]
    arguments.length = out.shape[dim]
    arguments.groups = out.numel // arguments.length
    cdef Grid grid = arrange(arguments.groups, arguments.length, inner, SOFTMAX_CHUNK)
    arguments.team = grid.team
    arguments.inner = divider(inner)
    arguments.out = out.data
    arguments.source = source.data
    arguments.result = result.data if result != NULL else NULL
    cdef void* function = context.function((sources.softmax, result != NULL, log, out.dtype))
    return context.launch(function, &arguments, grid.blocks, grid.threads, 1)
