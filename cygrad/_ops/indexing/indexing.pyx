"""Reading and writing at integer positions. Each form is brought to offsets into a table."""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    BOOL, FLOAT16, FLOAT32, INDEX_FAILURE, INT32, INT64, LOCATE, MAX_DIMS, PUT, RUNTIME_FAILURE,
    TAKE, UINT8, FailureKind, Launch, Word, basic, is_narrow, itemsize,
)
from cygrad._core.dispatch.launch cimport add, begin, launch
from cygrad._core.tensor.devices cimport meta
from cygrad._core.tensor.layout cimport (
    broadcast_into, broadcasts_to, converted, copy_into, duplicate, may_overlap,
)
from cygrad._core.tensor.size cimport make_tuple, wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, allocate, has_shape, new_header, seal

from cygrad._core.registry import ops
from cygrad._core.settings import report_unordered_sum
from cygrad._ops.arrays import nonzero_columns

cdef enum:
    FEW_WRITES = 16  # Below one write for so many elements, sorting beats a copy of them all.


cdef Tensor blank_header(Tensor source, int ndim):
    return new_header(source.storage, source.array.data, source.array.dtype, ndim)


cdef inline void set_dim(Tensor tensor, int dim, int64_t length, int64_t stride) noexcept:
    tensor.array.shape[dim] = length
    tensor.array.strides[dim] = stride


cdef int locate(
    Tensor offsets, Tensor index, Tensor source, int dim, bint wrap, bint adds, FailureKind failure
) except -1:
    cdef Launch work
    cdef Word words[6]
    cdef int64_t length = source.array.shape[dim]
    if index.storage.device is not source.storage.device:
        if not index.array.on_host:
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor "
                f"({source.device})"
            )
        index = converted(index, source.storage.device, index.array.dtype, False)
    if offsets.array.numel == 0:
        return 0
    if length == 0:
        error = IndexError if failure == INDEX_FAILURE else RuntimeError
        raise error(f"index is out of bounds for dimension {dim} with size 0")
    words[0].integer, words[1].integer, words[2].integer = length, source.array.strides[dim], dim
    words[3].integer, words[4].integer, words[5].integer = wrap, adds, failure
    begin(&work, basic(LOCATE), words, 6)
    add(&work, offsets)
    add(&work, index)
    return launch(&work, source.storage.device)


def without_masks(shape, indices):
    """One integer tensor or None for each dim that the indices reach."""
    cdef list plain = []
    cdef Tensor index
    for index in indices:
        if index is None or BOOL != index.array.dtype != UINT8:
            if index is not None and index.array.dtype >= FLOAT16:
                raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
            plain.append(index)
        elif index.array.ndim == 0 or index.shape != shape[len(plain):len(plain) + index.ndim]:
            raise IndexError(
                f"The shape of the mask {list(index.shape)} at index {len(plain)} does not match "
                f"the shape of the indexed tensor {list(shape)}"
            )
        else:
            plain += nonzero_columns(index)
    if len(plain) > len(shape):
        raise IndexError(f"too many indices for tensor of dimension {len(shape)}")
    return plain


cdef Tensor merged_under(Tensor source, Tensor mask):
    """`source` with the dims that the mask covers as one, or None if they do not join."""
    cdef int dim, last = mask.array.ndim - 1
    if not (
        0 < last < source.array.ndim and mask.array.dtype == BOOL
        and has_shape(&mask.array, last + 1, source.array.shape)
    ):
        return None
    for dim in range(last):
        if source.array.strides[dim] != source.array.strides[dim + 1] * mask.array.shape[dim + 1]:
            return None
    cdef Tensor merged = blank_header(source, source.array.ndim - last)
    for dim in range(last, source.array.ndim):
        set_dim(merged, dim - last, source.array.shape[dim], source.array.strides[dim])
    merged.array.shape[0] = mask.array.numel
    seal(merged)
    return merged


cdef tuple by_indices(Tensor source, indices, bint wrap):
    """The table and the offsets for advanced indexing, both in the shape of its result."""
    if len(indices) == 1 and indices[0] is not None:
        # The places in a flat mask are found several times faster.
        merged = merged_under(source, indices[0])
        if merged is not None:
            source, indices = merged, [ops.reshape(indices[0], -1)]
    cdef list plain = without_masks(make_tuple(source.array.shape, source.array.ndim), indices)
    cdef int64_t block[MAX_DIMS]
    cdef int i, dim, block_ndim = 0, first = -1, last = -1, used = 0, place = 0
    plain += [None] * (source.array.ndim - len(plain))
    for dim in range(len(plain)):
        if plain[dim] is not None:
            try:
                block_ndim = broadcast_into(block, block_ndim, &(<Tensor>plain[dim]).array)
            except RuntimeError:
                shapes = ", ".join([str(list(each.shape)) for each in plain if each is not None])
                raise IndexError(
                    "shape mismatch: indexing tensors could not be broadcast together with "
                    f"shapes {shapes}"
                ) from None
            first, last, used = dim if first < 0 else first, dim, used + 1
    if not used:
        raise IndexError("at least one index must be a tensor")
    cdef Tensor located = allocate(source.storage.device, INT64, block_ndim, block)
    for dim in range(first, last + 1):
        if plain[dim] is not None:
            locate(located, <Tensor>plain[dim], source, dim, wrap, dim > first, INDEX_FAILURE)
    cdef Tensor table = blank_header(source, source.array.ndim - used + block_ndim)
    cdef Tensor offsets = blank_header(located, table.array.ndim)
    # The indices' dims stand where they were given if they are adjacent, and otherwise first.
    for dim in range(source.array.ndim):
        if dim == (first if last - first + 1 == used else 0):
            for i in range(block_ndim):
                set_dim(table, place, block[i], 0)
                set_dim(offsets, place, block[i], located.array.strides[i])
                place += 1
        if plain[dim] is None:
            set_dim(table, place, source.array.shape[dim], source.array.strides[dim])
            set_dim(offsets, place, source.array.shape[dim], 0)
            place += 1
    seal(table)
    seal(offsets)
    return table, offsets


cdef Tensor with_a_dim(Tensor tensor):
    return tensor if tensor.array.ndim else ops.unsqueeze(tensor, 0)


cdef int check_index(Tensor index, str operator) except -1:
    if index.array.numel and index.array.dtype != INT64 and index.array.dtype != INT32:
        raise RuntimeError(f"{operator}(): Expected dtype int32 or int64 for index")
    return 0


cdef tuple along(Tensor source, object dim, Tensor index, str operator):
    """The table and the offsets for `gather` and `scatter`."""
    cdef int i, axis = wrap_dim(dim, source.array.ndim)
    check_index(index, operator)
    source, index = with_a_dim(source), with_a_dim(index)
    cdef Tensor table = blank_header(source, index.array.ndim)
    cdef Tensor offsets = allocate(
        source.storage.device, INT64, index.array.ndim, index.array.shape
    )
    if index.array.numel and index.array.ndim != source.array.ndim:
        raise RuntimeError(
            f"{operator}(): Index tensor must have the same number of dimensions as input tensor"
        )
    for i in range(index.array.ndim):
        set_dim(table, i, index.array.shape[i], 0)
        if i != axis and index.array.numel:
            table.array.strides[i] = source.array.strides[i]
            if index.array.shape[i] > source.array.shape[i]:
                raise RuntimeError(
                    f"{operator}(): expected index {list(index.shape)} to be no larger than self "
                    f"{list(source.shape)} apart from dimension {axis}"
                )
    seal(table)
    locate(offsets, index, source, axis, False, False, RUNTIME_FAILURE)
    return table, offsets


cdef Tensor take(tuple located):
    cdef Tensor table = <Tensor>located[0], offsets = <Tensor>located[1]
    cdef Tensor out = allocate(
        table.storage.device, table.array.dtype, table.array.ndim, table.array.shape
    )
    cdef Launch work
    begin(&work, basic(TAKE), NULL, 0)
    add(&work, out)
    add(&work, table)
    add(&work, offsets)
    launch(&work, table.storage.device)
    return out


cdef int put(Tensor target, tuple located, Tensor values, bint accumulate) except -1:
    cdef Tensor table = <Tensor>located[0], offsets = <Tensor>located[1]
    if target.storage.readonly:
        raise RuntimeError("cannot write to a tensor over read-only memory; clone() it first")
    if values.array.dtype != target.array.dtype:
        raise RuntimeError(
            f"the source and destination dtypes must match, but got {target.dtype} for the "
            f"destination and {values.dtype} for the source"
        )
    if values.storage.device is not target.storage.device:
        if values.array.numel != 1:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{target.device} and {values.device}!"
            )
        values = converted(values, target.storage.device, values.array.dtype, False)
    elif may_overlap(&values.array, &target.array):
        values = duplicate(values)
    while values.array.ndim > table.array.ndim and values.array.shape[0] == 1:
        values = ops.squeeze(values, 0)
    if not broadcasts_to(&values.array, table.array.ndim, table.array.shape):
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(values.shape)} cannot be broadcast to "
            f"indexing result of shape {list(table.shape)}"
        )
    if accumulate and target.array.dtype >= FLOAT16 and target.storage.device.type == "cuda":
        report_unordered_sum()
    if not has_shape(&values.array, table.array.ndim, table.array.shape):
        values = ops.expand(values, table.shape)
    if accumulate and is_narrow(target.array.dtype) and table.array.numel:
        return add_halves(target, table, offsets, values)
    return launch_put(table, target, values, offsets, accumulate)


cdef int launch_put(
    Tensor table, Tensor target, Tensor values, Tensor offsets, bint accumulate
) except -1:
    cdef Launch work
    cdef Word word
    word.integer = accumulate
    begin(&work, basic(PUT), &word, 1)
    add(&work, table)
    add(&work, target)
    add(&work, values)
    add(&work, offsets)
    return launch(&work, target.storage.device)


cdef Tensor moved(Tensor model, Tensor memory, int64_t start):
    """The layout of `model` over a vector of another dtype, from its element `start`."""
    cdef int dim
    cdef Tensor twin = new_header(
        memory.storage, memory.array.data + start * itemsize(memory.array.dtype),
        memory.array.dtype, model.array.ndim,
    )
    for dim in range(model.array.ndim):
        set_dim(twin, dim, model.array.shape[dim], model.array.strides[dim])
    seal(twin)
    return twin


cdef int add_halves(Tensor target, Tensor table, Tensor offsets, Tensor values) except -1:
    """Sums at repeated places are kept in float32, and rounded once."""
    cdef int64_t reach, start = 0, span = 1
    cdef int dim
    for dim in range(target.array.ndim):
        reach = (target.array.shape[dim] - 1) * target.array.strides[dim]
        start, span = start - min(reach, 0), span + abs(reach)
    if span // FEW_WRITES > table.array.numel:
        return add_few_halves(target, table, offsets, values)
    cdef Tensor memory = allocate(target.storage.device, FLOAT32, 1, &span)
    cdef Tensor totals = moved(target, memory, start), places = moved(table, memory, start)
    copy_into(totals, target)
    values = converted(values, target.storage.device, FLOAT32, False)
    launch_put(places, totals, values, offsets, True)
    return copy_into(target, totals)


cdef int add_few_halves(Tensor target, Tensor table, Tensor offsets, Tensor values) except -1:
    """Each place that is reached gets a total, at its first position among the sorted places."""
    cdef int dim
    places = offsets
    for dim in range(table.array.ndim):
        steps = ops.arange(table.array.shape[dim], device=target.device) * table.array.strides[dim]
        places = places + steps.view(-1, *[1] * (table.array.ndim - 1 - dim))
    places = places.reshape(-1)
    ordered, order = places.sort()
    slots = ops.searchsorted(ordered, places)
    totals = take((table, offsets)).view(-1)[order].float()
    totals.index_put_((slots,), values.reshape(-1).float(), True)
    values = totals[slots].to(target.dtype).view(table.shape)
    return launch_put(table, target, values, offsets, False)


def index(Tensor self not None, indices):
    return take(by_indices(self, indices, True))


cdef bint is_meta_mask(Tensor index) except -1:
    return index is not None and index.storage.device is meta and index.array.dtype in (BOOL, UINT8)


def index_put(Tensor self not None, indices, Tensor values not None, accumulate):
    if self.storage.device is meta and any([is_meta_mask(each) for each in indices]):
        return  # How many elements it picks is unknown, and there is nothing to write.
    put(self, by_indices(self, indices, True), values, accumulate)


def index_select(Tensor self not None, dim, Tensor index not None):
    cdef int axis = wrap_dim(dim, self.array.ndim)
    check_index(index, "index_select")
    if index.array.ndim > 1:
        raise IndexError("index_select(): Index is supposed to be a vector")
    if self.array.ndim == 0 and index.array.numel != 1:
        raise RuntimeError("index_select(): Index to scalar can have only 1 value")
    picked = take(by_indices(with_a_dim(self), [None] * axis + [with_a_dim(index).long()], False))
    return picked if self.array.ndim else ops.squeeze(picked, 0)


def refuse_outside(Tensor index not None, int64_t length, Tensor indexed not None):
    """Unlike `index_put_`, this refuses negative indices, on any device and without waiting."""
    line = ops.expand(ops.empty((), device=indexed.device), length)
    if index.batch is not None:
        ops.index_select(line, 0, index)
    else:
        offsets = allocate(indexed.storage.device, INT64, index.array.ndim, index.array.shape)
        locate(offsets, index, <Tensor>line, 0, False, False, INDEX_FAILURE)


def room_for_gather(Tensor self not None, dim, Tensor index not None):
    return allocate(self.storage.device, self.array.dtype, index.array.ndim, index.array.shape)


def gather(Tensor self not None, dim, Tensor index not None):
    picked = take(along(self, dim, index, "gather"))
    return picked if index.array.ndim else ops.squeeze(picked, 0)


def scatter(Tensor self not None, dim, Tensor index not None, Tensor src not None, accumulate):
    located = along(self, dim, index, "scatter")
    if index.array.numel:
        put(self, located, corner(with_a_dim(src), with_a_dim(index).shape), accumulate)


cdef Tensor corner(Tensor src, shape):
    if src.array.ndim != len(shape) or any([a < b for a, b in zip(src.shape, shape)]):
        raise RuntimeError(
            f"scatter(): expected index {list(shape)} to have the dimensions of src "
            f"{list(src.shape)}, and to be no larger"
        )
    return src if src.shape == shape else src[tuple([slice(length) for length in shape])]
