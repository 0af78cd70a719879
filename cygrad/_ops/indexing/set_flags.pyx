"""The indices of the elements that are not zero."""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport BOOL, INT64, MAY_RAISE, Launch, Primitive, declare
from cygrad._core.dispatch.launch cimport add, begin, launch
from cygrad._core.tensor.devices cimport host
from cygrad._core.tensor.tensor cimport Tensor, allocate, catch_up, refuse_batch
from cygrad._core.tensor.values cimport read_item

from cygrad._core.registry import ops
from cygrad._ops import arrays

cdef Primitive* COUNT = declare("count_flags", "wr:", 0)
cdef Primitive* LOCATE = declare("locate_flags", "wr:", MAY_RAISE)


cdef Tensor filled(Primitive* primitive, Tensor out, Tensor flags):
    cdef Launch work
    begin(&work, primitive, NULL, 0)
    add(&work, out)
    add(&work, flags)
    if out.array.numel:
        launch(&work, host)
    return out


def places(Tensor tensor not None):
    cdef int64_t shape[2]
    refuse_batch(tensor)
    catch_up(tensor)
    if tensor.storage.device is not host or tensor.array.ndim == 0 or tensor.array.numel == 0:
        return arrays.nonzero(tensor)
    cdef Tensor flags = tensor if tensor.array.dtype == BOOL else ops.ne(tensor, 0)
    shape[0] = read_item(filled(COUNT, allocate(host, INT64, 0, shape), flags))
    shape[1] = flags.array.ndim
    return filled(LOCATE, allocate(host, INT64, 2, shape), flags)
