"""The saved-tensor hooks of a checkpoint: slots that its second run fills."""

cimport cython
from cpython.object cimport PyObject

from cygrad._core.autograd.history cimport flags_of
from cygrad._core.autograd.tuples cimport has_size
from cygrad._core.dispatch.modes cimport thread_state
from cygrad._core.tensor.dtypes cimport dtype_of
from cygrad._core.tensor.size cimport make_size
from cygrad._core.tensor.tensor cimport DUAL, REQUIRES_GRAD, Tensor, alias
from cygrad._core.transforms.levels cimport levels_in
from cygrad._core.transforms.tangents cimport share_tangents


class Enough(BaseException):
    """Ends a second run early, past any `except Exception` in the user's function."""


@cython.final
@cython.binding(False)
cdef class Slots:
    """Those of one region, in the order of saving. Only their nodes keep them alive."""

    def __len__(self):
        return self.items.size()

    def drop_read(self):
        """A retained graph releases nothing, so this bounds its memory to about one region."""
        drop_tensors(self, False)

    def drop_all(self):
        self.to_drop = None
        drop_tensors(self, True)


cdef void drop_tensors(Slots slots, bint unread_too) noexcept:
    cdef size_t i
    slots.listed = False
    for i in range(slots.items.size()):
        if slots.items[i] != NULL and (unread_too or (<Slot>slots.items[i]).was_read):
            (<Slot>slots.items[i]).tensor = None


@cython.final
@cython.freelist(1024)
@cython.no_gc_clear  # It has to take itself off the list.
@cython.binding(False)
cdef class Slot:
    """What a node holds in place of a saved tensor."""

    def __dealloc__(self):
        if self.slots is not None:
            self.slots.items[self.position] = NULL

    @property
    def description(self):
        return tuple(self.shape), dtype_of(self.dtype), self.device


cdef class OrderedPack:
    """A pack hook that tells tensors apart by their order, so that only one thread may call it."""

    def __cinit__(self, region, Slots slots not None, surroundings, *args):
        self.region, self.slots, self.surroundings = region, slots, surroundings
        self.hidden_from, self.debug = surroundings.hidden_from, region.debug

    def __call__(self, Tensor tensor not None):
        return self.pack(tensor)

    cdef object pack(self, Tensor tensor):
        raise NotImplementedError


cdef inline bint can_recompute(OrderedPack hook, Tensor tensor) except -1:
    if flags_of(tensor) & DUAL:
        return hook.surroundings.can_recompute(tensor)
    return thread_state().hidden_from == hook.hidden_from


@cython.final
cdef class FirstRun(OrderedPack):
    cdef object pack(self, Tensor tensor):
        if not can_recompute(self, tensor):
            return tensor
        cdef Slot slot = Slot.__new__(Slot)
        slot.region = self.region
        slot.shape = make_size(tensor.array.shape, tensor.array.ndim)
        slot.dtype, slot.device = tensor.array.dtype, tensor.storage.device
        slot.levels = () if tensor.batch is None else levels_in(tensor)
        slot.version, slot.serial = tensor.storage.version, tensor.storage.serial
        slot.origin = self.region.origin() if self.debug else ""
        slot.position = self.slots.items.size()
        self.slots.items.push_back(<PyObject*>slot)
        slot.slots = self.slots
        return slot


@cython.final
cdef class SecondRun(OrderedPack):
    cdef set written  # The storages that this run has written to.
    cdef size_t expected
    cdef bint early_stop, checks
    cdef readonly size_t count

    def __cinit__(self, region, slots, surroundings, set written not None, list to_drop):
        self.written, self.expected = written, self.slots.items.size()
        self.early_stop, self.checks = region.early_stop, region.check_determinism
        self.slots.to_drop = to_drop

    cdef object pack(self, Tensor tensor):
        cdef Slot slot
        if flags_of(tensor) & REQUIRES_GRAD:  # This run's graph is to be freed as it ends.
            source, tensor = tensor, alias(tensor)
            if flags_of(source) & DUAL:
                share_tangents(tensor, source)
        if not can_recompute(self, tensor):
            return tensor
        if self.count < self.expected and self.slots.items[self.count] != NULL:
            slot = <Slot>self.slots.items[self.count]
            slot.tensor, slot.was_read = tensor, False
            slot.second_origin = self.region.origin() if self.debug else ""
            # A tensor that this run did not write to must be as the first run found it.
            slot.expected = slot.version
            if not self.checks or self.written and tensor.storage.serial in self.written:
                slot.expected = tensor.storage.version
        self.count += 1
        if self.early_stop and self.count >= self.expected:
            raise Enough
        return tensor


cpdef object unpack(object packed):
    if type(packed) is not Slot:
        return packed
    cdef Slot slot = <Slot>packed
    while slot.tensor is None:  # Another thread's pass may drop it again.
        slot.region.recompute()
    cdef Tensor tensor = slot.tensor
    cdef Slots slots = slot.slots
    slot.was_read = True
    if slots.to_drop is None:
        drop_tensors(slots, True)
    elif not slots.listed:
        slots.listed = True
        slots.to_drop.append(slots)
    if (
        tensor.storage.version == slot.expected == slot.version
        and tensor.batch is None and not slot.levels
        and tensor.array.dtype == slot.dtype and tensor.storage.device is slot.device
        and has_size(tensor, slot.shape)
    ):
        return tensor
    return slot.region.fitted(tensor, slot)
