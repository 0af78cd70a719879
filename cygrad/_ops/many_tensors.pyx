"""Work on several tensors that a GPU does in one launch, and that has no history.

Each function does nothing, and says so, where the device or the tensors call for operators.
"""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport (
    FLOAT16, FLOAT32, Array, Launch, Primitive, Word, declare, itemsize,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.bundles cimport Bundle
from cygrad._core.dispatch.launch cimport add, add_as, begin, try_launch
from cygrad._core.dispatch.modes cimport WATCHES_WRITES, thread_state
from cygrad._core.tensor.layout cimport has_repeats, may_overlap
from cygrad._core.tensor.tensor cimport REQUIRES_GRAD, Tensor, allocate

cdef Primitive* WHOLE_LENGTH = declare("whole_length", "wr:", 0)
cdef Primitive* SCALE = declare("scale_unless_one", "ur:", 0)
cdef Primitive* TRACK_MOMENTS = declare("track_moments", "uurr:ff", 0)


cdef bint is_plain(object value, Tensor model) except -1:
    """Whether it is an ordinary tensor on the model's GPU."""
    if not isinstance(value, Tensor) or (<Tensor>value).array.on_host:
        return False
    cdef Tensor tensor = <Tensor>value
    return tensor.storage.device is model.storage.device and not flags_of(tensor) & ~REQUIRES_GRAD


cdef bint is_writable(object value, Tensor model) except -1:
    if not is_plain(value, model) or thread_state().modes & WATCHES_WRITES:
        return False
    cdef Tensor tensor = <Tensor>value
    return not (
        tensor.storage.readonly or tensor.storage.inference or tensor.storage.mirrors
        or has_repeats(&tensor.array)
    )


def lengths_of(list tensors not None):
    """A vector of their Euclidean norms, in float32 for float16, or None."""
    cdef Launch work
    cdef Array place
    cdef int64_t count = len(tensors)
    if not count or not isinstance(tensors[0], Tensor) or not is_plain(tensors[0], tensors[0]):
        return None
    cdef Tensor tensor, first = tensors[0]
    cdef int dtype = FLOAT32 if first.array.dtype == FLOAT16 else first.array.dtype
    cdef Tensor lengths = allocate(first.storage.device, dtype, 1, &count)
    cdef Bundle bundle = Bundle()
    place = lengths.array
    place.ndim, place.numel = 0, 1
    for each in tensors[:count]:
        if not is_plain(each, first) or (<Tensor>each).array.dtype != first.array.dtype:
            return None
        tensor = each
        begin(&work, WHOLE_LENGTH, NULL, 0)
        add_as(&work, lengths, &place)
        add(&work, tensor)
        if not bundle.add(&work, first.storage.device):
            return None
        place.data += itemsize(dtype)
    bundle.run()
    return lengths


def scale_all(list tensors not None, Tensor factor not None):
    """Multiply each in place, and return whether it did."""
    cdef Launch work
    cdef Tensor tensor
    if not is_plain(factor, factor):
        return False
    cdef Bundle bundle = Bundle()
    for each in tensors:
        if not is_writable(each, factor) or may_overlap(&(<Tensor>each).array, &factor.array):
            return False
        begin(&work, SCALE, NULL, 0)
        add(&work, <Tensor>each)
        add(&work, factor)
        if not bundle.add(&work, factor.storage.device):
            return False
    for tensor in tensors:
        tensor.storage.version += 1
    bundle.run()
    return True


def track_moments(
    Tensor running_mean not None, Tensor running_var not None, Tensor means not None,
    Tensor variances not None, double momentum, double factor,
):
    """Move both statistics towards the average of their moments, and return whether it did."""
    cdef Launch work
    cdef Word words[2]
    if not (
        is_plain(means, means) and is_plain(variances, means) and is_writable(running_mean, means)
        and is_writable(running_var, means)
    ) or may_overlap(&running_mean.array, &running_var.array):
        return False
    words[0].real, words[1].real = momentum, factor
    begin(&work, TRACK_MOMENTS, words, 2)
    for each in (running_mean, running_var, means, variances):
        add(&work, <Tensor>each)
    if not try_launch(&work, means.storage.device):
        return False
    running_mean.storage.version += 1
    running_var.storage.version += 1
    return True
