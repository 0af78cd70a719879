"""`conj()` as a view: a conjugated copy that is kept in step with its source, in both directions.

A mirror's memory always holds conjugated values, so no kernel needs to know of a pending sign. It
is read-only to everything but `Mirror.write`, which passes each write on to the source.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

import weakref

from cygrad._backends.interface cimport COMPLEX64
from cygrad._core.autograd.history cimport flags_of, refresh, take_history
from cygrad._core.autograd.writes cimport check_writable
from cygrad._core.dispatch.modes cimport NO_GRAD, UNRECORDED, UNTRACKED, ThreadState, thread_state
from cygrad._core.tensor.geometry cimport geometry_of, window
from cygrad._core.tensor.layout cimport has_repeats, same_strides
from cygrad._core.tensor.lifetime cimport refcount
from cygrad._core.tensor.storage cimport Storage, alias_storage
from cygrad._core.tensor.tensor cimport DUAL, REQUIRES_GRAD, TRANSFORMED, Tensor, alias

from cygrad._core.autograd.hooks import tensor_hooks_of
from cygrad._core.registry import ops

cdef enum:
    MAX_DEPTH = 64


@cython.final
@cython.binding(False)
cdef class Mirror:
    """The owner of a mirror's storage."""

    # These two have no history, which could lead back to the mirror and make a cycle.
    cdef Tensor source, values
    cdef object base, whole  # Weak references: to the base of the source, and to the mirror.
    cdef uint64_t version  # That of the source, when the two last agreed.
    cdef int depth  # How many mirrors lie behind this one.
    cdef bint recorded

    @property
    def memory(self):
        return self.values.storage

    cdef Tensor tracked_view(self, object geometry):
        """A part of the source's storage, with the history that it has now."""
        base = self.base()
        if base is None or (<Tensor>base).storage is not self.source.storage:
            base = self.source
        return ops._strided_view(base, geometry)

    def catch_up(self, Tensor tensor not None):
        """Bring in what has been written to the source, before `tensor` is read."""
        if self.source is not None:
            if self.source.storage.mirrors:
                self.source.storage.owner.catch_up(self.source)
            if self.source.storage.version != self.version:
                self.recompute(tensor.storage)
            elif self.source.storage.lent or self.source.storage.owner is not None:
                self.copy_again(tensor)
            self.release_source()
            if refcount(<PyObject*>self.source.storage) == 1 and self.source.storage.owner is None:
                self.source = None  # Nothing else can see it.
        if self.source is None and tensor.storage.owner is self:
            tensor.storage.mirrors = tensor.storage.readonly = False
            tensor.storage.owner = self.values.storage

    cdef int release_source(self) except -1:
        """Stop holding a base that nobody can write to any more."""
        whole, base = self.whole(), self.base()
        if whole is not None and base is not None and refcount(<PyObject*>base) == 2:
            tensor_hooks_of(whole).conjugate_of = None
        return 0

    cdef int copy_again(self, Tensor part) except -1:
        """The source can be written unnoticed, so its values are fetched for every read."""
        cdef ThreadState* state = thread_state()
        cdef unsigned modes = state.modes
        cdef Tensor values = self.values, source = self.source
        if modes & UNTRACKED:  # A kernel's arguments are fresh, and a formula's must not change.
            return 0
        state.modes = UNTRACKED
        try:
            if part is not None and same_strides(&source.array, &values.array) and not (
                has_repeats(&part.array) or values.batch is not None
                or part.array.dtype != values.array.dtype
            ):
                place = geometry_of(part)
                values, source = window(values.storage, place), self.part_of_source(place)
            ops.copy_(values, ops._conj(source))
        finally:
            state.modes = modes
        return 0

    cdef Tensor part_of_source(self, object place):
        offset = place.offset + geometry_of(self.source).offset
        return window(self.source.storage, place._replace(offset=offset))

    cdef int recompute(self, Storage storage) except -1:
        cdef ThreadState* state = thread_state()
        cdef unsigned modes = state.modes
        cdef Tensor fresh, tracked, whole = self.whole()
        if whole is not None and whole.storage.owner is not self:
            whole = None
        if whole is not None and whole.node is not None and not self.recorded:
            raise RuntimeError(
                "this conj() was made inside a custom Function, and its source has been modified "
                "inplace since, which would bypass the backward; return conj_physical() instead"
            )
        state.modes = 0 if self.recorded else NO_GRAD
        try:
            fresh = ops._conj(self.tracked_view(geometry_of(self.source)))
            if fresh.flags & DUAL:
                raise RuntimeError(
                    "the source of this conj() has a tangent, and has been written to since; "
                    "call conj() again, or use conj_physical() for a copy"
                )
            # The mirror itself may have been transposed in place.
            tracked = fresh if whole is None else laid_as(fresh, whole)
            state.modes = UNTRACKED
            ops.copy_(self.values, fresh)
        finally:
            state.modes = modes
        self.version = self.source.storage.version
        storage.version += 1
        if whole is not None:
            whole.storage.version += whole.storage is not storage
            if tracked.node is not None:
                take_history(whole, tracked)
        return 0

    def write(self, Tensor target not None, write, bint from_history):
        """Call `write`, which changes `target`, and make the same change to the source."""
        cdef ThreadState* state = thread_state()
        cdef unsigned modes = state.modes
        cdef Storage storage = target.storage
        cdef Tensor whole = self.whole(), source = self.tracked_view(geometry_of(self.source))
        if whole is None or whole.storage is not storage or (
            target is not whole and target.base is not whole
        ):
            whole, source = self.values, self.source
        cdef bint recorded = not modes & UNRECORDED and (
            from_history or flags_of(source) & REQUIRES_GRAD
        )
        if recorded and not self.recorded:
            raise RuntimeError(
                "A view was created in no_grad mode and is being modified inplace with grad mode "
                "enabled. Call conj() and write in the same mode."
            )
        if not source.storage.mirrors:
            check_writable(source, recorded, modes)
        if self.source.storage.lent or self.source.storage.owner is not None:
            self.copy_again(None)  # All of it is about to be written back.
        storage.mirrors = storage.readonly = False
        try:
            write()
            ops.copy_(source, ops._conj(laid_as(whole, self.values)))
            self.version = self.source.storage.version
        finally:
            storage.mirrors = storage.readonly = True
        return target


cdef Tensor laid_as(Tensor tensor, Tensor model):
    place = geometry_of(model)
    return tensor if geometry_of(tensor) == place else ops._strided_view(tensor, place)


def conjugate(Tensor self not None):
    cdef unsigned modes = thread_state().modes
    cdef Mirror mirror, behind = None
    if self.array.dtype < COMPLEX64:
        return self
    if modes & UNTRACKED:
        return ops._conj(self)
    refresh(self)
    if self.storage.mirrors:
        behind = <Mirror>self.storage.owner
        if (original := original_of(self, behind)) is not None:
            return original
        if behind.depth == MAX_DEPTH:
            raise RuntimeError(f"more than {MAX_DEPTH} conj() views are nested; clone() one")
    cdef Tensor result = ops._conj(self)
    mirror = Mirror.__new__(Mirror)
    mirror.source, mirror.values = alias(self), alias(result)
    is_view = self.base is not None and self.base.storage is self.storage and not (
        self.node is None and self.flags & REQUIRES_GRAD
    )
    mirror.base, mirror.whole = weakref.ref(self.base if is_view else self), weakref.ref(result)
    # What is written to the source may bring history, which must outlive the caller's reference.
    tensor_hooks_of(result).conjugate_of = mirror.base()
    mirror.version = self.storage.version
    mirror.depth = 0 if behind is None else behind.depth + 1
    mirror.recorded = not modes & UNRECORDED and (
        not is_view or self.node is not None or not flags_of(self) & REQUIRES_GRAD
    )
    result.storage = alias_storage(result.storage)
    result.storage.owner = mirror
    result.storage.mirrors = result.storage.readonly = True
    result.storage.inference = self.storage.inference
    mirror.values.storage.inference = False
    return result


cdef Tensor original_of(Tensor view, Mirror mirror):
    """The same part of the source, if that is laid out alike. It spares a mirror of a mirror."""
    cdef Tensor source = mirror.source, whole = mirror.whole(), original
    if flags_of(view) & TRANSFORMED or not same_strides(&source.array, &mirror.values.array):
        return None
    place = geometry_of(view)
    place = place._replace(offset=place.offset + geometry_of(source).offset)
    if whole is None or view is not whole and view.base is not whole:
        return None if flags_of(view) & REQUIRES_GRAD else ops._strided_view(source, place)
    original = mirror.tracked_view(place)
    if (original.node is None) != (view.node is None) or whole.node is None and whole.flags:
        return None
    if original.node is not None:  # A gradient for the mirror itself has to pass through it.
        take_history(original, <Tensor>ops._conj(view))
    return original


def resolved(Tensor self not None):
    refresh(self)
    return ops.clone(self) if self.storage.mirrors else self
