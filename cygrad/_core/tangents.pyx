"""Where forward mode keeps tangents, and how they follow views and writes.

A tangent is never written in place: a write gives the base a new one, from which its views derive
theirs. While the tangent of one level is computed, that level and all later ones are hidden, so
that outer transforms see the work of inner ones, and never the reverse.
"""

from cygrad._core.geometry cimport geometry_of
from cygrad._core.history cimport flags_of
from cygrad._core.levels cimport Tangents
from cygrad._core.modes cimport NO_GRAD, thread_state
from cygrad._core.tensor cimport DUAL, REQUIRES_GRAD, has_shape

from cygrad._core.geometry import span
from cygrad._core.levels import level_id
from cygrad._core.registry import ops


cdef inline Tensor holder_of(Tensor tensor):
    """The tensor itself, or its base if it is a view whose own tangents are out of date."""
    if tensor.base is None or tensor.base.storage is not tensor.storage:
        return tensor
    if tensor.tangents is None or (<Tangents>tensor.tangents).version != tensor.storage.version:
        return tensor.base
    return tensor


cdef int collect(object values, list found, unsigned hidden_from) except -1:
    cdef Tensor holder
    cdef Level level
    if isinstance(values, Tensor):
        holder = holder_of(<Tensor>values)
        if holder.tangents is None:
            return 0
        for level in (<Tangents>holder.tangents).by_level:
            if level not in found and (
                hidden_from == 0 or level.id < hidden_from or level.hidden_from == hidden_from
            ):
                found.append(level)
    elif type(values) is tuple or type(values) is list:
        for each in values:
            collect(each, found, hidden_from)
    return 0


cpdef list dual_levels_in(object values):
    """The visible levels at which any of the tensors has a tangent, from the outermost."""
    cdef list found = []
    collect(values, found, thread_state().hidden_from)
    if len(found) > 1:
        found.sort(key=level_id)
    return found


def is_differentiated(Tensor tensor not None):
    """Whether reading the tensor as a number would drop a gradient or a tangent."""
    cdef bint recorded = flags_of(tensor) & REQUIRES_GRAD and not thread_state().modes & NO_GRAD
    return recorded or bool(dual_levels_in(tensor))


def first_hidden_level():
    """The id from which levels are hidden, or 0."""
    return thread_state().hidden_from


def hide_levels_from(unsigned first):
    """Hide the level with this id and those after it, or with 0 none. Return the id before."""
    before = thread_state().hidden_from
    thread_state().hidden_from = first
    return before


cpdef Tensor tangent_of(Tensor tensor, Level level):
    cdef Tensor holder = holder_of(<Tensor?>tensor), tangent
    if holder.tangents is None:
        return None
    tangent = (<Tangents>holder.tangents).by_level.get(level)
    if tangent is None or holder is tensor:
        return tangent
    if tensor.array.dtype != holder.array.dtype and not (
        holder.is_complex() or tensor.is_complex()
    ):
        return None
    return ops._relayout(tangent, geometry_of(holder), geometry_of(tensor))


cdef Tangents own_tangents(Tensor tensor):
    if tensor.tangents is None:
        tensor.tangents = Tangents.__new__(Tangents)
        (<Tangents>tensor.tangents).version = tensor.storage.version
    tensor.flags |= DUAL
    return <Tangents>tensor.tangents


cpdef int set_tangent(Tensor tensor, Level level, Tensor tangent) except -1:
    """Give a new tensor a tangent, which is brought to its shape, dtype and device."""
    if (<Tensor?>tangent).array.dtype != (<Tensor?>tensor).array.dtype or (
        tangent.storage.device is not tensor.storage.device
    ):
        tangent = tangent if tensor.is_complex() else ops.real(tangent)
        tangent = ops._to_copy(tangent, tensor.dtype, tensor.device)
    if not has_shape(&tangent.array, tensor.array.ndim, tensor.array.shape):
        tangent = ops.expand(tangent, tensor.shape)
    (<Level?>level).hold(own_tangents(tensor), tangent)
    return 0


cdef int share_tangents(Tensor tensor, Tensor source) except -1:
    """Give a stand-in for `source`, which is not a view, the tangents that `source` has now."""
    cdef Level level
    cdef unsigned hidden_from = thread_state().hidden_from
    if holder_of(source) is source:
        if source.tangents is not None:
            tensor.tangents = source.tangents
            tensor.flags |= DUAL
        return 0
    for level in dual_levels_in(source):
        thread_state().hidden_from = level.id
        try:
            set_tangent(tensor, level, tangent_of(source, level))
        finally:
            thread_state().hidden_from = hidden_from
    return 0


cpdef int detach_tangents(Tensor target) except -1:
    """After a write: leave the old tangents to the stand-ins for the old value."""
    cdef Level level
    if (<Tensor?>target).base is not None and target.base.storage is target.storage:
        target.tangents = None
        target = target.base
    cdef Tangents old = <Tangents>target.tangents
    target.tangents = None
    if old is not None:
        for level, tangent in old.by_level.items():
            level.hold(own_tangents(target), tangent)
    return 0


cpdef int write_tangent(Tensor target, Level level, Tensor tangent) except -1:
    cdef Tensor base = (<Tensor?>target).base, whole
    if base is None or base.storage is not target.storage:
        return set_tangent(target, level, tangent)
    whole = tangent_of(base, level)
    if whole is None:
        whole = ops.zeros_like(base)
    return set_tangent(
        base, level, overwritten(whole, geometry_of(base), geometry_of(target), tangent)
    )


cdef Tensor overwritten(Tensor whole, object whole_place, object part_place, Tensor part):
    """A copy of `whole` with `part` written, where the two lie as their geometries say."""
    start, stop = span(whole_place)
    whole_place = whole_place._replace(offset=whole_place.offset - start)
    memory = ops._batched_like(whole.new_empty(()), (part,)).new_zeros(
        (stop - start) // whole.element_size()
    )
    copy = ops.copy_(ops._strided_view(memory, whole_place), whole)
    part_place = part_place._replace(offset=part_place.offset - start)
    ops.copy_(ops._strided_view(memory, part_place), part)
    return copy
