"""Launches pointwise kernels: a general one for small tensors, and specialised ones for large."""

from libc.stdint cimport int64_t

from cygrad._backends.cuda.arguments cimport (
    ADJACENT,
    BY_VALUE,
    MAX_RANK,
    REPEATED,
    STRIDED,
    THREADS,
    LongestMapArguments,
    Walk,
    block_size,
    ceil_divide,
    pass_by_value,
)
from cygrad._backends.cuda.context cimport require_device
from cygrad._backends.interface cimport (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT16,
    INT64,
    UINT8,
    UINT64,
    is_narrow,
    itemsize,
    lane_of,
)

from cygrad._backends.cuda import sources

cdef enum:
    FEWEST_PACKED = 1 << 16  # Below this, the launch takes longer than any kernel.
    MOST_SUMMED = 4 * THREADS
    PACK_BYTES = 16
    WIDEST_PACK = 8

cdef size_t LANE_COUNT = lane_of(COMPLEX128) + 1

formulas = [None]

cdef Kernel identity
identity.name = "copy"
identity.source = "return x0;"
identity.input_count = 1


cdef size_t number_of(Kernel* kernel) except 0:
    if kernel.device_cache == NULL:
        formula = sources.Formula(kernel.name.decode(), kernel.source.decode(), kernel.input_count)
        formulas.append(formula)
        kernel.device_cache = <void*><size_t>(len(formulas) - 1)
    return <size_t>kernel.device_cache


cdef void* general_function(Context context, Kernel* kernel, int lane) except NULL:
    cdef size_t number = number_of(kernel), slot = number * LANE_COUNT + lane
    cdef void* function
    if slot >= context.general_maps.size():
        context.general_maps.resize(2 * slot)
    if context.general_maps[slot] == NULL:
        function = context.function((sources.map_general, formulas[number], lane))
        context.general_maps[slot] = function
    return context.general_maps[slot]


cdef int plan(
    Walk* walk, const Array* extent, const Array* out, const Array** inputs, int count
) except -1:
    cdef int k
    require_device(out)
    walk.start(extent.shape, extent.ndim)
    walk.add(out)
    for k in range(count):
        if inputs[k].numel != 1:
            require_device(inputs[k])
        walk.add(inputs[k])
    walk.sort()
    walk.merge()
    return 0


cdef void describe(
    LongestMapArguments* arguments, Walk* walk, int64_t piece, const Array** inputs, int lane
) noexcept:
    cdef int k
    arguments.summed = False
    walk.describe(&arguments.extent, arguments.operands, piece)
    for k in range(1, walk.count):
        if inputs[k - 1].on_host:
            pass_by_value(&arguments.operands[k], inputs[k - 1], lane)


cdef int pack_width(Walk* walk) noexcept:
    cdef int k, width = WIDEST_PACK
    for k in range(walk.count):
        if walk.strides[k][0] != 0:
            width = min(width, PACK_BYTES // itemsize(walk.dtypes[k]))
    while width > 1 and (not walk.packs(0, width) or walk.rank > 1 and walk.sizes[0] % width):
        width //= 2
    return width


cdef int apply_packed(
    Context context, Kernel* kernel, int lane, Walk* walk, const Array** inputs
) except -1:
    """Compute all whole packs, and leave in `walk` the few elements after them."""
    cdef LongestMapArguments arguments
    cdef int k, access, width = pack_width(walk), turns = 2 if width > 1 else 4
    cdef int64_t piece, rest = walk.sizes[0] % width
    key = [
        sources.map_packed, formulas[number_of(kernel)], lane, min(walk.rank, <int>MAX_RANK),
        width, turns, walk.dtypes[0],
    ]
    for k in range(1, walk.count):
        if inputs[k - 1].on_host:
            access = BY_VALUE
        elif walk.strides[k][0] == 0:
            access = REPEATED
        else:
            access = ADJACENT if walk.packs(k, width) else STRIDED
        key.append((walk.dtypes[k], access))
    cdef void* function = context.function(tuple(key))
    if rest:  # All compiling, which may be interrupted, comes before the first write.
        general_function(context, kernel, lane)

    walk.sizes[0] //= width
    for k in range(walk.count):
        walk.strides[k][0] *= width
    for piece in range(walk.pieces()):
        describe(&arguments, walk, piece, inputs, lane)
        context.launch(
            function, &arguments, ceil_divide(arguments.extent.count, THREADS * turns), THREADS, 1
        )
    for k in range(walk.count):
        walk.data[k] += walk.sizes[0] * walk.strides[k][0]
        walk.strides[k][0] //= width
    walk.sizes[0] = rest
    return 0


cdef int apply(
    Context context, Kernel* kernel, int dtype, const Array* out, const Array** inputs
) except -1:
    cdef Walk walk
    cdef LongestMapArguments arguments
    cdef int lane = lane_of(dtype)
    cdef int64_t piece
    if out.numel == 0:
        return 0
    plan(&walk, out, out, inputs, kernel.input_count)
    if out.numel >= FEWEST_PACKED:
        apply_packed(context, kernel, lane, &walk, inputs)
        if walk.sizes[0] == 0:
            return 0
    cdef void* function = general_function(context, kernel, lane)
    for piece in range(walk.pieces()):
        describe(&arguments, &walk, piece, inputs, lane)
        context.spread(function, &arguments, arguments.extent.count)
    return 0


cdef int try_apply_and_sum(
    Context context, Kernel* kernel, int dtype, const Array* out, const Array* extent,
    const Array** inputs
) except -1:
    cdef Walk walk
    cdef LongestMapArguments arguments
    if extent.numel == 0:
        require_device(out)
        context.zero(out.data, itemsize(out.dtype))
        return 1
    if extent.numel > MOST_SUMMED:
        return 0
    plan(&walk, extent, out, inputs, kernel.input_count)
    if walk.pieces() > 1:
        return 0
    cdef void* function = general_function(context, kernel, lane_of(dtype))
    describe(&arguments, &walk, 0, inputs, lane_of(dtype))
    arguments.summed = True
    context.launch(function, &arguments, 1, block_size(extent.numel), 1)
    return 1


cdef int mover_of(int dtype) noexcept:
    """A dtype of the same width that passes through its lane bit for bit."""
    return INT16 if is_narrow(dtype) else UINT8 if dtype == BOOL else dtype


cdef int copy(Context context, const Array* out, const Array* source) except -1:
    cdef Array target = out[0], origin = source[0]
    cdef const Array* inputs = &origin
    if target.dtype == origin.dtype:
        target.dtype = origin.dtype = mover_of(origin.dtype)
    # The lane of the source holds it exactly, so a value is rounded once. None holds a uint64.
    cdef int dtype = origin.dtype
    if dtype == UINT64 and target.dtype > INT64:
        dtype = FLOAT32 if target.dtype == FLOAT32 or target.dtype == COMPLEX64 else FLOAT64
    return apply(context, &identity, dtype, &target, &inputs)
