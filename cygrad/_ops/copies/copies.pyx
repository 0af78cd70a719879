"""Moving elements without changing them: copies, conversions and joins."""

from libc.stdint cimport int64_t


from cygrad._backends.interface cimport (
    BOOL, COMPLEX64, COPY, INT64, MAX_DIMS, MAX_OPERANDS, TRANSFER, Array, Launch, Primitive, Word,
    basic, declare, itemsize,
)
from cygrad._core.dispatch.bundles cimport Bundle
from cygrad._core.dispatch.launch cimport add, add_as, begin, launch, try_launch, unrepeatable
from cygrad._core.tensor.devices cimport device as Device
from cygrad._core.tensor.dtypes cimport dtype as DType, dtype_of, promote
from cygrad._core.tensor.layout cimport (
    allocate_like, check_fits, converted, copy_into, fill as fill_with, is_dense,
)
from cygrad._core.tensor.size cimport wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, allocate, has_shape

from cygrad._core.dispatch.host import warn
from cygrad._core.registry import ops
from cygrad._core.tensor.formats import (
    channels_last, channels_last_3d, contiguous_format, dim_order, preserve_format,
)


def clone(Tensor self not None, memory_format):
    if memory_format is None or memory_format is preserve_format or (
        memory_format is contiguous_format
    ):
        return converted(
            self, self.storage.device, self.array.dtype, memory_format is not contiguous_format
        )
    order = dim_order(memory_format, self.array.ndim)
    copy = clone(ops.permute(self, order), contiguous_format)
    return ops.permute(copy, [order.index(dim) for dim in range(len(order))])


def contiguous(Tensor self not None, memory_format):
    if memory_format is None and self.array.contiguous:
        return self
    memory_format = memory_format or contiguous_format
    if self.is_contiguous(memory_format=memory_format):
        return self
    return ops.clone(self, memory_format=memory_format)


def reshaped_copy(self, shape):
    return ops.view(ops.clone(self, memory_format=contiguous_format), shape)


cdef int warn_if_discarding(int source, int target) except -1:
    if source >= COMPLEX64 > target != BOOL:
        warn("Casting complex values to real discards the imaginary part")
    return 0


def to_copy(Tensor self not None, DType dtype, Device device):
    cdef int code = self.array.dtype if dtype is None else dtype.code
    if device is not None and device._backend is None:
        raise TypeError("expected a device that is in use")
    warn_if_discarding(self.array.dtype, code)
    return converted(self, self.storage.device if device is None else device, code, True)


def upload(Tensor self not None, Device device not None):
    """A copy on a GPU of a pinned tensor, which is only queued."""
    cdef Launch work
    if not (self.is_pinned() and device.type == "cuda" and device._backend is not None):
        raise RuntimeError("expected a pinned tensor, and a GPU that is in use")
    unrepeatable("it does not wait")
    cdef bint has_gaps = not is_dense(&self.array) or min(self.stride(), default=0) < 0
    # A graph would go on reading the packed copy, so that case is left to be refused.
    if self.array.numel == 0 or has_gaps and device._backend.is_capturing():
        return converted(self, device, self.array.dtype, True)
    if has_gaps:
        self = converted(self, self.storage.device, self.array.dtype, True).pin_memory()
    cdef Tensor out = allocate_like(device, self.array.dtype, &self.array)
    begin(&work, basic(TRANSFER), NULL, 0)
    work.object = <void*>self.storage  # The back end keeps it until the copy has ended.
    add(&work, out)
    add(&work, self)
    launch(&work, device)
    return out


def copy(Tensor self not None, Tensor src not None, non_blocking):
    warn_if_discarding(src.array.dtype, self.array.dtype)
    if non_blocking and src.array.on_host and self.is_cuda:
        unrepeatable("it may not wait")
        src = upload(src, self.storage.device) if src.is_pinned() else src
    copy_into(writable(self), src)


def fill(Tensor self not None, value):
    check_fits(value, self.array.dtype)
    fill_with(writable(self), value)


cdef inline Tensor writable(Tensor tensor):
    if tensor.storage.readonly:
        raise RuntimeError("cannot write to a tensor over read-only memory; clone() it first")
    return tensor


def fill_from(self, value):
    if value.ndim:
        raise RuntimeError(
            f"fill_ only supports 0-dimension value tensor but got tensor with {value.ndim} "
            "dimensions."
        )
    if BOOL < (<Tensor?>self).array.dtype < (<Tensor?>value).array.dtype <= INT64 and (
        (<Tensor>value).batch is None and not value.is_meta
    ):
        check_fits(value.item(), (<Tensor>self).array.dtype)
    ops.copy_(self, value)


cdef inline bint is_placeholder(Tensor tensor) noexcept:
    """`cat` skips a tensor of shape (0,), whatever the shape of the others."""
    return tensor.array.ndim == 1 and tensor.array.numel == 0


cdef Tensor first_of(tuple tensors, str operator):
    if not tensors:
        raise (ValueError if operator == "cat" else RuntimeError)(
            f"{operator}() expects a non-empty list of Tensors"
        )
    return <Tensor?>tensors[0]


cdef int common_dtype(tuple tensors) except -1:
    cdef Tensor tensor
    cdef int dtype = BOOL
    for each in tensors:
        tensor = <Tensor?>each
        if tensor.storage.device is not (<Tensor>tensors[0]).storage.device:
            raise RuntimeError("Expected all tensors to be on the same device")
        dtype = promote(dtype, tensor.array.dtype)
    return dtype


cdef int copy_part(
    Tensor out, char* data, int64_t* strides, bint contiguous, Tensor part
) except -1:
    cdef Array place = part.array
    cdef Launch work
    place.data = data
    place.strides = strides
    place.dtype = out.array.dtype
    place.contiguous = contiguous
    begin(&work, basic(COPY), NULL, 0)
    add_as(&work, out, &place)
    add(&work, part)
    return launch(&work, out.storage.device)


# (out, parts...; axis, start): the parts follow each other along the axis, or are stacked there.
cdef Primitive* JOIN = declare("join", "ur*:ii", 0)


cdef bint joined(Tensor out, tuple tensors, int axis) except -1:
    """Whether the device has copied all the parts at once."""
    cdef Launch work
    cdef Word words[2]
    cdef Tensor part
    cdef int64_t start = 0
    if out.array.on_host or not out.storage.device._backend.offers(JOIN):
        return False
    cdef Bundle bundle = Bundle()
    cdef list parts = [each for each in tensors if (<Tensor>each).array.numel]
    for first in range(0, len(parts), MAX_OPERANDS - 1):
        words[0].integer, words[1].integer = axis, start
        begin(&work, JOIN, words, 2)
        add(&work, out)
        for part in parts[first:first + MAX_OPERANDS - 1]:
            add(&work, part)
            start += part.array.shape[axis] if part.array.ndim == out.array.ndim else 1
        bundle.add(&work, out.storage.device)
    bundle.run()
    return True


cdef bint all_have_channels_last(tuple tensors) noexcept:
    """Whether the strides of each fall from dim 0 through the positions down to dim 1."""
    cdef const Array* array
    cdef int i
    for each in tensors:
        array = &(<Tensor>each).array
        if not 4 <= array.ndim <= 5 or not 0 < array.strides[1] < array.strides[2]:
            return False
        if array.strides[0] < array.strides[2] or array.strides[array.ndim - 1] < array.strides[1]:
            return False
        for i in range(3, array.ndim):
            if array.strides[i - 1] < array.strides[i]:
                return False
    return True


def cat(tuple tensors not None, dim):
    cdef Tensor model = first_of(tensors, "cat"), tensor, out
    cdef int64_t shape[MAX_DIMS]
    cdef int i, axis, dtype = common_dtype(tensors)
    for position, tensor in enumerate(tensors):
        if tensor.array.ndim == 0:
            raise RuntimeError(
                f"zero-dimensional tensor (at position {position}) cannot be concatenated"
            )
        if is_placeholder(model):
            model = tensor
    axis = 0 if is_placeholder(model) else wrap_dim(dim, model.array.ndim)
    for i in range(model.array.ndim):
        shape[i] = 0 if i == axis else model.array.shape[i]
    for position, tensor in enumerate(tensors):
        if is_placeholder(tensor):
            continue
        if tensor.array.ndim != model.array.ndim:
            raise RuntimeError(
                "Tensors must have same number of dimensions: got "
                f"{model.array.ndim} and {tensor.array.ndim}"
            )
        for i in range(model.array.ndim):
            if i != axis and tensor.array.shape[i] != shape[i]:
                raise RuntimeError(
                    f"Sizes of tensors must match except in dimension {axis}. Expected size "
                    f"{shape[i]} but got size {tensor.array.shape[i]} for tensor number "
                    f"{position} in the list."
                )
        shape[axis] = min(shape[axis] + tensor.array.shape[axis], <int64_t>1 << 60)
    if all_have_channels_last(tensors):
        out = ops.empty(
            [shape[i] for i in range(model.array.ndim)], dtype=dtype_of(dtype), device=model.device,
            memory_format=channels_last if model.array.ndim == 4 else channels_last_3d,
        )
    else:
        out = allocate(model.storage.device, dtype, model.array.ndim, shape)
    if joined(out, tensors, axis):
        return out
    cdef char* data = out.array.data
    for tensor in tensors:
        if tensor.array.numel:
            copy_part(out, data, out.array.strides, axis == 0 and out.array.contiguous, tensor)
            data += tensor.array.shape[axis] * out.array.strides[axis] * itemsize(dtype)
    return out


def cat_backward(grad, shapes, dim):
    if grad.ndim == 1 and grad.shape[0] == 0:
        return [grad] * len(shapes)
    if (0,) not in shapes:
        return ops.split_with_sizes(grad, [shape[dim] for shape in shapes], dim)
    lengths = [0 if shape == (0,) else shape[dim] for shape in shapes]
    parts = ops.split_with_sizes(grad, lengths, dim)
    return [ops.view(part, 0) if shape == (0,) else part for part, shape in zip(parts, shapes)]


cdef Primitive* INTERLEAVE = declare("interleave", "wr*:", 0)


cdef bint interleaved(Tensor out, tuple tensors) except -1:
    """Whether the device has stacked a few large tensors along the last dim in one pass."""
    cdef Launch work
    if len(tensors) > 4 or out.array.numel < 4096:
        return False
    begin(&work, INTERLEAVE, NULL, 0)
    add(&work, out)
    for tensor in tensors:
        add(&work, <Tensor>tensor)
    return try_launch(&work, out.storage.device)


def stack(tuple tensors not None, dim):
    cdef Tensor model = first_of(tensors, "stack"), tensor, out
    cdef int64_t shape[MAX_DIMS + 1]
    cdef int64_t strides[MAX_DIMS]
    cdef int i, ndim = model.array.ndim, axis = wrap_dim(dim, ndim + 1)
    cdef int dtype = common_dtype(tensors)
    for position, tensor in enumerate(tensors):
        if not has_shape(&tensor.array, ndim, model.array.shape):
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(model.shape)} at "
                f"entry 0 and {list(tensor.shape)} at entry {position}"
            )
    shape[axis] = len(tensors)
    for i in range(ndim):
        shape[i + (i >= axis)] = model.array.shape[i]
    out = allocate(model.storage.device, dtype, ndim + 1, shape)
    if joined(out, tensors, axis) or axis == ndim and interleaved(out, tensors):
        return out
    for i in range(ndim):
        strides[i] = out.array.strides[i + (i >= axis)]
    cdef char* data = out.array.data
    for tensor in tensors if out.array.numel else ():
        copy_part(out, data, strides, axis == 0, tensor)
        data += out.array.strides[axis] * itemsize(dtype)
    return out


def unsqueezed(tensors, dim):
    return [ops.unsqueeze(each, dim) for each in tensors]


def moved_back(Tensor grad not None, device):
    return grad if grad.storage.device is device else ops._to_copy(grad, None, device)


def packed_pairs(pairs):
    """A fresh copy, because `view_as_complex` needs even strides and an even offset."""
    return ops.clone(pairs, memory_format=contiguous_format)
