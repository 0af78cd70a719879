"""The levels of nested transforms, and how a header hides a batch.

Under `vmap` a tensor's header describes one element of the batch. Its `batch` holds, for each
level, the bytes from one element to the next. Views, versions and the graph therefore work
unchanged, and only kernels see the batch: `lower` shows it to them as leading dims.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.weakref cimport PyWeakref_NewRef

from cygrad._backends.interface cimport itemsize
from cygrad._core.dispatch.modes cimport thread_state
from cygrad._core.tensor.layout cimport duplicate
from cygrad._core.tensor.tensor cimport BATCHED, allocate, is_tensor, new_header, seal

cdef unsigned last_id = 1


@cython.final
@cython.binding(False)
cdef class Level:
    """One running `vmap`, which has a size, or one running forward-mode transform."""

    def __cinit__(self, int64_t size=1, str randomness="error"):
        global last_id
        if size < 1:
            raise ValueError("a level holds at least one element")
        last_id += 1
        self.id = last_id
        self.hidden_from = thread_state().hidden_from
        self.size = size
        self.alive = True
        self.randomness = randomness

    def close(self):
        """End the level. Dropping its tangents also undoes their cycles with the graph."""
        self.alive = False
        holders, self.holders = self.holders, None
        while holders:
            if (holder := holders.pop()()) is not None:
                (<Tangents>holder).by_level.pop(self, None)

    def hold(self, Tangents holder not None, Tensor tangent not None):
        if self.holders is None:
            self.holders = set()
        self.holders.add(PyWeakref_NewRef(holder, self.holders.discard))
        holder.by_level[self] = tangent


@cython.final
cdef class Tangents:
    """One value's tangents. Aliases that are saved for backward share them."""

    def __cinit__(self):
        self.by_level = {}


def level_id(Level level not None):
    return level.id


cdef int insert_level(list found, Level level) except -1:
    """`found` is in order, and has each level once."""
    cdef Py_ssize_t place = len(found)
    while place and (<Level>found[place - 1]).id > level.id:
        place -= 1
    if place == 0 or found[place - 1] is not level:
        found.insert(place, level)
    return 0


def tensors_in(nest):
    """The tensors in tuples and lists, which may be of any depth, and shared or cyclic."""
    cdef list found = [], pending = [nest]
    cdef dict seen = {}
    while pending:
        value = pending.pop()
        if is_tensor(<PyObject*>value):
            found.append(value)
        elif (type(value) is tuple or type(value) is list) and id(value) not in seen:
            seen[id(value)] = value
            pending += value
    return found


cdef int collect(object values, list found, int depth=0) except -1:
    if is_tensor(<PyObject*>values):
        if (<Tensor>values).batch is not None:
            for pair in (<Tensor>values).batch:
                insert_level(found, <Level>(<tuple>pair)[0])
    elif type(values) is tuple or type(values) is list:
        # The flat lists that operators take need no record of what was seen.
        for each in values if depth == 0 or is_flat(values) else tensors_in(values):
            collect(each, found, depth + 1)
    return 0


cdef inline bint is_flat(object values) except -1:
    for each in values:
        if type(each) is tuple or type(each) is list:
            return False
    return True


cpdef tuple levels_in(object values):
    """The levels that batch a tensor, or any in nested tuples and lists, from the outermost."""
    cdef list found = []
    collect(values, found)
    return tuple(found)


cdef int check_bounds(Tensor tensor) except -1:
    # `as_strided` checks only the first element of a batch.
    cdef int64_t size = itemsize(tensor.array.dtype), reach
    cdef int64_t low = tensor.array.data - tensor.storage.data, high = low + size
    cdef int i
    for i in range(tensor.array.ndim):
        reach = (tensor.array.shape[i] - 1) * tensor.array.strides[i] * size
        low += min(reach, 0)
        high += max(reach, 0)
    if tensor.array.numel and (low < 0 or high > tensor.storage.nbytes):
        raise RuntimeError("vmap: a strided view reaches outside the memory of the batch")
    return 0


cpdef Tensor lower(Tensor tensor, tuple levels, bint expand=True, int ndim=0):
    """The whole batch, with a leading dim for each of `levels`, and no history.

    A level that the tensor lacks is expanded, or has length 1. Dims of length 1 are put in front of
    the tensor's own until those are `ndim`.
    """
    cdef int i, count = len(levels), matched = 0
    cdef int start = count + max(ndim - (<Tensor?>tensor).array.ndim, 0)
    cdef int64_t size = itemsize(tensor.array.dtype), stride
    cdef tuple batch = tensor.batch or ()
    cdef Tensor physical = new_header(
        tensor.storage, tensor.array.data, tensor.array.dtype, start + tensor.array.ndim
    )
    for i in range(start):
        physical.array.shape[i] = (<Level?>levels[i]).size if i < count and expand else 1
        physical.array.strides[i] = 0
        if i < count and matched < len(batch) and batch[matched][0] is levels[i]:
            stride = batch[matched][1]
            if stride % size:
                raise RuntimeError("vmap: the batch's stride must be even to view pairs as complex")
            physical.array.shape[i] = (<Level>levels[i]).size
            physical.array.strides[i] = stride // size
            matched += 1
    if matched < len(batch):
        raise RuntimeError("vmap: a tensor is batched at a level that its operator does not see")
    for i in range(tensor.array.ndim):
        physical.array.shape[start + i] = tensor.array.shape[i]
        physical.array.strides[start + i] = tensor.array.strides[i]
    seal(physical)
    check_bounds(physical)
    return physical


cpdef Tensor lift(Tensor physical, tuple levels):
    """The inverse of `lower`. A leading dim of length 1 stands for all of its level."""
    cdef int i, count = len(levels)
    cdef int64_t size = itemsize((<Tensor?>physical).array.dtype), length
    if physical.batch is not None or physical.array.ndim < count:
        raise RuntimeError("vmap: a batching rule gave a result without the batch's dims")
    cdef Tensor tensor = new_header(
        physical.storage, physical.array.data, physical.array.dtype, physical.array.ndim - count
    )
    batch = []
    for i in range(count):
        length = physical.array.shape[i]
        if length != 1 and length != (<Level?>levels[i]).size:
            raise RuntimeError("vmap: a batching rule gave a result without the batch's dims")
        batch.append((<Level?>levels[i], 0 if length == 1 else physical.array.strides[i] * size))
    for i in range(tensor.array.ndim):
        tensor.array.shape[i] = physical.array.shape[count + i]
        tensor.array.strides[i] = physical.array.strides[count + i]
    seal(tensor)
    if count:
        tensor.batch = tuple(batch)
        tensor.flags = BATCHED
    return tensor


cdef Tensor snapshot(Tensor tensor):
    """A copy of the values, batched or not."""
    if tensor.batch is None:
        return duplicate(tensor)
    levels = levels_in(tensor)
    return lift(duplicate(lower(tensor, levels)), levels)


cpdef Tensor allocate_batch(Tensor element, tuple levels):
    """Unset values in the shape and dtype of `element`, for each element of a batch."""
    cdef Tensor model = lower(element, levels)
    return lift(
        allocate(model.storage.device, model.array.dtype, model.array.ndim, model.array.shape),
        levels,
    )
