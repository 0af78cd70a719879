"""Views: new headers over the same memory. They are the same on every device."""

from cpython.slice cimport PySlice_AdjustIndices
from libc.stdint cimport int64_t, uint64_t

import sys

from cygrad._backends.interface cimport COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, MAX_DIMS, itemsize
from cygrad._core.tensor.dtypes cimport real_code
from cygrad._core.tensor.geometry cimport window
from cygrad._core.tensor.size cimport count_elements, make_tuple, read_lengths, wrap_dim
from cygrad._core.tensor.tensor cimport Tensor, alias as alias_of, new_header, seal

from cygrad._core.registry import ops


ctypedef struct Dims:
    int count
    int64_t shape[MAX_DIMS + 1]
    int64_t strides[MAX_DIMS + 1]


cdef inline void append(Dims* dims, int64_t length, int64_t stride) noexcept:
    dims.shape[dims.count] = length
    dims.strides[dims.count] = stride
    dims.count += 1


cdef inline void read_dims(Tensor tensor, Dims* dims, int skipped) noexcept:
    cdef int i
    dims.count = 0
    for i in range(tensor.array.ndim):
        if i != skipped:
            append(dims, tensor.array.shape[i], tensor.array.strides[i])


cdef Tensor header(Tensor source, Dims* dims, int64_t shift, int dtype=-1):
    """A view that starts `shift` elements after its source."""
    cdef Tensor view = new_header(
        source.storage, source.array.data, source.array.dtype if dtype < 0 else dtype, dims.count
    )
    cdef int i
    for i in range(dims.count):
        view.array.shape[i] = dims.shape[i]
        view.array.strides[i] = dims.strides[i]
    seal(view)
    if view.array.numel:
        view.array.data += shift * itemsize(view.array.dtype)
    return view


cdef int sized_dim(Tensor tensor, object dim, str operator) except -1:
    if tensor.array.ndim == 0:
        raise IndexError(f"{operator}() cannot be applied to a 0-dim tensor.")
    return wrap_dim(dim, tensor.array.ndim)


def alias(Tensor self not None):
    return alias_of(self)


def select(Tensor self not None, dim, index):
    cdef Dims dims
    cdef int axis = sized_dim(self, dim, "select")
    cdef int64_t length = self.array.shape[axis], position
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of bounds for dimension {axis} with size {length}")
    position = index
    read_dims(self, &dims, axis)
    return header(self, &dims, (position + length * (position < 0)) * self.array.strides[axis])


cdef Py_ssize_t clipped(object bound, Py_ssize_t default) except? -1:
    if bound is None:
        return default
    try:
        return bound
    except OverflowError:
        return sys.maxsize if bound > 0 else -sys.maxsize


def slice(Tensor self not None, dim, start, end, step):
    cdef Dims dims
    cdef int axis = sized_dim(self, dim, "slice")
    cdef Py_ssize_t limit = (<size_t>-1) >> 1, stride = max(clipped(step, 1), -limit)
    if stride == 0:
        raise ValueError("slice step cannot be zero")
    cdef Py_ssize_t first = clipped(start, 0 if stride > 0 else limit)
    cdef Py_ssize_t stop = clipped(end, limit if stride > 0 else -limit)
    read_dims(self, &dims, -1)
    dims.shape[axis] = PySlice_AdjustIndices(dims.shape[axis], &first, &stop, stride)
    if dims.shape[axis] > 1:
        dims.strides[axis] *= stride
    return header(self, &dims, first * self.array.strides[axis])


def narrow(Tensor self not None, dim, start, length):
    if self.array.ndim == 0:
        raise RuntimeError("narrow() cannot be applied to a 0-dim tensor.")
    size = self.array.shape[wrap_dim(dim, self.array.ndim)]
    if not -size <= start <= size:
        raise IndexError(f"start out of range (expected to be in [{-size}, {size}], got {start})")
    if start < 0:
        start += size
    if length < 0 or start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return ops.slice(self, dim, start, start + length)


def unbind(Tensor self not None, dim):
    cdef Dims dims
    cdef int axis = sized_dim(self, dim, "unbind")
    cdef int64_t i
    cdef list parts = [None] * self.array.shape[axis]
    read_dims(self, &dims, axis)
    for i in range(self.array.shape[axis]):
        parts[i] = header(self, &dims, i * self.array.strides[axis])
    return parts


cdef bint add_up_to(list lengths, object total) except -1:
    for length in lengths:
        if length < 0:
            return False
        total -= length
    return total == 0


def split_with_sizes(Tensor self not None, sizes, dim):
    cdef Dims dims
    cdef int64_t start = 0
    if self.array.ndim == 0:
        raise RuntimeError("split expects at least a 1-dimensional tensor")
    cdef int axis = wrap_dim(dim, self.array.ndim)
    cdef list lengths = [size if type(size) is int else int(size) for size in sizes]
    if not add_up_to(lengths, self.array.shape[axis]):
        raise RuntimeError(
            f"split_with_sizes expects sizes that are not negative and sum exactly to "
            f"{self.array.shape[axis]} (the size at dimension {dim}), but got {lengths}"
        )
    read_dims(self, &dims, -1)
    parts = []
    for size in lengths:
        dims.shape[axis] = size
        parts.append(header(self, &dims, start * dims.strides[axis]))
        start += dims.shape[axis]
    return parts


def split(Tensor self not None, split_size, dim):
    if self.array.ndim == 0:
        raise RuntimeError("split expects at least a 1-dimensional tensor")
    length = self.array.shape[wrap_dim(dim, self.array.ndim)]
    if split_size < 0 or split_size == 0 and length:
        raise RuntimeError(f"cannot split a dimension of size {length} into parts of {split_size}")
    whole, rest = divmod(length, split_size or 1)
    return split_with_sizes(self, [split_size] * whole + [rest] * (rest > 0 or not length), dim)


def chunk(Tensor self not None, chunks, dim):
    if self.array.ndim == 0 or chunks <= 0:
        raise RuntimeError(
            f"chunk expects a tensor with a dimension, and at least one chunk, but got {chunks}"
        )
    length = self.array.shape[wrap_dim(dim, self.array.ndim)]
    if length == 0:
        if chunks > 1 << 20:
            raise RuntimeError(f"chunk makes at most {1 << 20} empty parts, not {chunks}")
        return ops.split_with_sizes(self, [0] * chunks, dim)
    return ops.split(self, -(-length // chunks), dim)


def transpose(Tensor self not None, dim0, dim1):
    cdef Dims dims
    cdef int first = wrap_dim(dim0, self.array.ndim), second = wrap_dim(dim1, self.array.ndim)
    read_dims(self, &dims, -1)
    if first != second:
        dims.shape[first], dims.shape[second] = dims.shape[second], dims.shape[first]
        dims.strides[first], dims.strides[second] = dims.strides[second], dims.strides[first]
    return header(self, &dims, 0)


def t(Tensor self not None):
    if self.array.ndim > 2:
        raise RuntimeError(
            f"t() expects a tensor with <= 2 dimensions, but self is {self.array.ndim}D"
        )
    return transpose(self, 0, -1)


def permute(Tensor self not None, tuple order not None):
    cdef Dims dims
    cdef uint64_t seen = 0
    cdef int axis
    if len(order) != self.array.ndim:
        raise RuntimeError(
            f"permute(): the tensor has {self.array.ndim} dimensions, but got {len(order)} dims"
        )
    dims.count = 0
    for dim in order:
        axis = wrap_dim(dim, self.array.ndim)
        if seen >> axis & 1:
            raise RuntimeError("permute(): duplicate dims are not allowed.")
        seen |= <uint64_t>1 << axis
        append(&dims, self.array.shape[axis], self.array.strides[axis])
    return header(self, &dims, 0)


def inverse_order(order):
    count = len(order)
    inverse = [0] * count
    for position, dim in enumerate(order):
        inverse[dim % count] = position
    return inverse


def unsqueeze(Tensor self not None, dim):
    cdef Dims dims
    cdef int i, axis = wrap_dim(dim, self.array.ndim + 1)
    dims.count = 0
    for i in range(self.array.ndim):
        if i == axis:
            append(&dims, 1, self.array.shape[i] * self.array.strides[i])
        append(&dims, self.array.shape[i], self.array.strides[i])
    if axis == self.array.ndim:
        append(&dims, 1, 1)
    return header(self, &dims, 0)


def squeeze(Tensor self not None, dim=None):
    cdef Dims dims
    cdef uint64_t chosen = 0
    cdef int i
    for each in range(self.array.ndim) if dim is None else (dim,) if type(dim) is int else dim:
        i = wrap_dim(each, self.array.ndim)
        if chosen >> i & 1:
            raise RuntimeError(f"dim {i} appears multiple times in the list of dims")
        chosen |= <uint64_t>1 << i
    dims.count = 0
    for i in range(self.array.ndim):
        if self.array.shape[i] != 1 or not chosen >> i & 1:
            append(&dims, self.array.shape[i], self.array.strides[i])
    return header(self, &dims, 0)


def expand(Tensor self not None, size):
    cdef Dims dims
    cdef int i, own
    dims.count = read_lengths(size, dims.shape)
    if dims.count < self.array.ndim:
        raise RuntimeError(
            f"expand(): the number of sizes provided ({dims.count}) must be greater or equal to "
            f"the number of dimensions in the tensor ({self.array.ndim})"
        )
    for i in range(dims.count):
        own = i - dims.count + self.array.ndim
        dims.strides[i] = 0
        if own >= 0 and (dims.shape[i] == -1 or dims.shape[i] == self.array.shape[own]):
            dims.shape[i] = self.array.shape[own]
            dims.strides[i] = self.array.strides[own]
        elif own >= 0 and self.array.shape[own] != 1:
            raise RuntimeError(
                f"The expanded size of the tensor ({dims.shape[i]}) must match the existing size "
                f"({self.array.shape[own]}) at non-singleton dimension {i}.  Target sizes: "
                f"{list(size)}.  Tensor sizes: {list(self.shape)}"
            )
    return header(self, &dims, 0)


cdef int read_new_shape(Tensor tensor, object shape, Dims* dims) except -1:
    """Read a shape for the same elements, and work out a length that is given as -1."""
    cdef int i, unknown = -1
    dims.count = read_lengths(shape, dims.shape)
    for i in range(dims.count):
        if dims.shape[i] == -1:
            if unknown >= 0:
                raise RuntimeError("only one dimension can be inferred")
            unknown = i
            dims.shape[i] = 1
    cdef int64_t known = count_elements(dims.shape, dims.count), numel = tensor.array.numel
    if unknown >= 0 and known and numel % known == 0:
        dims.shape[unknown] = numel // known
    elif unknown >= 0 and known == numel == 0:
        raise RuntimeError(
            f"cannot reshape tensor of 0 elements into shape {list(shape)} because the "
            "unspecified dimension size -1 can be any value and is ambiguous"
        )
    elif unknown >= 0 or known != numel:
        raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {numel}")
    return 0


cdef bint find_strides(Tensor tensor, Dims* dims) noexcept:
    """Give a new shape its strides, unless one of its dims would straddle a gap in memory."""
    cdef int64_t step = 1, left = tensor.array.numel if tensor.array.contiguous else 1
    cdef int i, old = -1 if tensor.array.contiguous else tensor.array.ndim - 1
    for i in reversed(range(dims.count)):
        # `left` elements, `step` apart, remain of the run of old dims that is being dealt out.
        while tensor.array.numel and left % dims.shape[i] and old >= 0:
            if tensor.array.shape[old] != 1:
                if left == 1:
                    step = tensor.array.strides[old]
                elif tensor.array.strides[old] != step * left:
                    return False
                left *= tensor.array.shape[old]
            old -= 1
        dims.strides[i] = step
        step *= dims.shape[i] or 1
        left //= dims.shape[i] or 1
    return True


def view(Tensor self not None, size):
    cdef Dims dims
    read_new_shape(self, size, &dims)
    if not find_strides(self, &dims):
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one "
            "dimension spans across two contiguous subspaces). Use .reshape(...) instead."
        )
    return header(self, &dims, 0)


def reshape(Tensor self not None, shape):
    cdef Dims dims
    if not self.array.contiguous:
        read_new_shape(self, shape, &dims)
        if not find_strides(self, &dims):
            return ops._reshaped_copy(self, shape)
    return ops.view(self, shape)


def flatten(Tensor self not None, start_dim, end_dim):
    cdef int first = wrap_dim(start_dim, self.array.ndim), last = wrap_dim(end_dim, self.array.ndim)
    if first > last:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if self.array.ndim == 0:
        return ops.view(self, 1)
    if first == last:
        return self
    shape = make_tuple(self.array.shape, self.array.ndim)
    merged = count_elements(self.array.shape + first, last - first + 1)
    return reshape(self, (*shape[:first], merged, *shape[last + 1:]))


def diagonal(Tensor self not None, offset, dim1, dim2):
    cdef Dims dims
    cdef int i, first = wrap_dim(dim1, self.array.ndim), second = wrap_dim(dim2, self.array.ndim)
    if first == second:
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(self.array.shape[first] - row, self.array.shape[second] - column), 0)
    dims.count = 0
    for i in range(self.array.ndim):
        if i != first and i != second:
            append(&dims, self.array.shape[i], self.array.strides[i])
    append(&dims, length, self.array.strides[first] + self.array.strides[second])
    shift = row * self.array.strides[first] + column * self.array.strides[second]
    return header(self, &dims, shift if length else 0)


def unfold(Tensor self not None, dimension, int64_t size, int64_t step):
    cdef Dims dims
    cdef int axis = wrap_dim(dimension, self.array.ndim)
    cdef int64_t length = self.array.shape[axis] if self.array.ndim else 1
    if not 0 <= size <= length:
        raise RuntimeError(
            f"maximum size for tensor at dimension {axis} is {length} but size is {size}"
        )
    if step <= 0:
        raise RuntimeError(f"step is {step} but must be > 0")
    read_dims(self, &dims, -1)
    append(&dims, size, self.array.strides[axis] if self.array.ndim else 1)
    if self.array.ndim:
        dims.shape[axis] = (length - size) // step + 1
        dims.strides[axis] *= min(step, length or 1)
    return header(self, &dims, 0)


def as_strided(Tensor self not None, size, stride, storage_offset):
    offset = self.storage_offset() if storage_offset is None else storage_offset
    if offset < 0:
        raise RuntimeError(f"as_strided: invalid storage offset {offset}")
    return window(self.storage, (size, stride, offset * self.element_size(), self.dtype))


def strided_view(Tensor self not None, geometry):
    return window(self.storage, geometry)


def view_as_real(Tensor self not None):
    cdef Dims dims
    cdef int i
    if self.array.dtype < COMPLEX64:
        raise RuntimeError("view_as_real is only supported for complex tensors")
    read_dims(self, &dims, -1)
    for i in range(dims.count):
        dims.strides[i] *= 2
    append(&dims, 2, 1)
    return header(self, &dims, 0, real_code(self.array.dtype))


def view_as_complex(Tensor self not None):
    cdef Dims dims
    cdef int i, last = self.array.ndim - 1
    if self.array.dtype != FLOAT32 and self.array.dtype != FLOAT64:
        raise RuntimeError(f"view_as_complex takes float32 or float64, but got {self.dtype}")
    if last < 0 or self.array.shape[last] != 2 or self.array.strides[last] != 1:
        raise RuntimeError("Tensor must have a last dimension of size 2 and stride 1")
    read_dims(self, &dims, last)
    for i in range(dims.count):
        if dims.strides[i] % 2 and dims.shape[i] > 1:
            raise RuntimeError(
                "Tensor must have a stride divisible by 2 for all but last dimension"
            )
        dims.strides[i] //= 2
    if self.storage_offset() % 2:
        raise RuntimeError("Tensor must have a storage_offset divisible by 2")
    return header(self, &dims, 0, COMPLEX64 if self.array.dtype == FLOAT32 else COMPLEX128)


# The gradient of a view that picks elements: zeros, written through the same view.


def select_backward(grad, shape, dim, index):
    whole = grad.new_zeros(shape)
    ops.copy_(ops.select(whole, dim, index), grad)
    return whole


def slice_backward(grad, shape, dim, start, end, step):
    whole = grad.new_zeros(shape)
    ops.copy_(ops.slice(whole, dim, start, end, step), grad)
    return whole


def diagonal_backward(grad, shape, offset, dim1, dim2):
    whole = grad.new_zeros(shape)
    ops.copy_(ops.diagonal(whole, offset, dim1, dim2), grad)
    return whole
