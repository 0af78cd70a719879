"""Where forward mode keeps tangents, and how they follow views and writes.

A tangent is never written in place: a write gives the base a new one, from which its views derive
theirs. While the tangent of one level is computed, that level and all later ones are hidden, so
that outer transforms see the work of inner ones, and never the reverse.

A view from `make_dual` or `unpack_dual` shares its base's values and history, but not its tangent
at that level. It and its own views have a carrier: an alias that stands for the base at that level.
"""

from cpython.object cimport PyObject

from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch.modes cimport NO_GRAD, thread_state
from cygrad._core.tensor.geometry cimport geometry_of
from cygrad._core.tensor.layout cimport is_dense, same_strides
from cygrad._core.tensor.tensor cimport (
    DUAL, REQUIRES_GRAD, TRANSFORMED, alias, catch_up, has_shape, is_tensor,
)
from cygrad._core.transforms.levels cimport Tangents

from cygrad._core.autograd.hooks import tensor_hooks_of
from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import span
from cygrad._core.transforms.levels import level_id, tensors_in


cdef inline Tensor holder_of(Tensor tensor):
    """The tensor itself, or its base if it is a view whose own tangents are out of date."""
    if tensor.base is None or tensor.base.storage is not tensor.storage:
        return tensor
    if tensor.tangents is None or (<Tangents>tensor.tangents).version != tensor.storage.version:
        return tensor.base
    return tensor


cdef dict carriers_of(Tensor tensor):
    """By level, or None if there are none."""
    cdef Level level
    cdef Tensor carrier
    if tensor._hooks is None or tensor._hooks.carriers is None:
        return None
    return {
        level: carrier for level, carrier in tensor._hooks.carriers.items()
        if level.alive and carrier.storage is tensor.storage
    } or None


def inherit_carriers(Tensor view not None, Tensor source not None):
    if (carriers := carriers_of(source)) is not None and view.storage is source.storage:
        tensor_hooks_of(view).carriers = carriers
        view.flags |= DUAL


def separate_tangent(Tensor view not None, Level level not None, Tensor tangent):
    """Give a new view a tangent, or none, that is not its base's, whatever is written later."""
    cdef Tensor carrier = alias(view)
    if tangent is not None:
        set_tangent(view, level, tangent)
        set_tangent(carrier, level, tangent_of(view, level))
    carriers = {**(carriers_of(view) or {}), level: carrier}
    tensor_hooks_of(view).carriers = carriers
    view.flags |= DUAL


cdef inline dict held_by(Tensor holder):
    return None if holder.tangents is None else (<Tangents>holder.tangents).by_level


cdef Tensor holder_at(Tensor tensor, Level level):
    cdef dict carriers = carriers_of(tensor)
    if carriers is None or level not in carriers:
        return holder_of(tensor)
    if level in (held_by(tensor) or ()) and (
        (<Tangents>tensor.tangents).version == tensor.storage.version
    ):
        return tensor
    return carriers[level]


cdef int collect_own(Tensor tensor, list found, unsigned hidden_from) except -1:
    cdef Level level
    catch_up(tensor)
    cdef dict levels = held_by(holder_of(tensor)), carriers = carriers_of(tensor)
    if carriers is not None:
        levels = {
            level: None for level in (*(levels or ()), *carriers)
            if level in (held_by(holder_at(tensor, level)) or ())
        }
    if levels is not None:
        for level in levels:
            if level not in found and (
                hidden_from == 0 or level.id < hidden_from or level.hidden_from == hidden_from
            ):
                found.append(level)
    return 0


cdef int collect(object values, list found, unsigned hidden_from, int depth=0) except -1:
    if is_tensor(<PyObject*>values):
        collect_own(<Tensor>values, found, hidden_from)
    elif type(values) is tuple or type(values) is list:
        for each in values:
            if depth and (type(each) is tuple or type(each) is list):
                return collect(tensors_in(values), found, hidden_from)
            collect(each, found, hidden_from, depth + 1)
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
    cdef Tensor holder = holder_at(<Tensor?>tensor, level), tangent
    if holder.tangents is None:
        return None
    tangent = (<Tangents>holder.tangents).by_level.get(level)
    if tangent is None or holder is tensor:
        return tangent
    if tensor.array.dtype != holder.array.dtype and not (
        holder.is_complex() or tensor.is_complex()
    ):
        return None
    whole, part = geometry_of(holder), geometry_of(tensor)
    if holder is not tensor.base and whole == part:
        return tangent
    if lies_alike(tangent, holder) and whole.dtype is part.dtype and is_within(part, whole):
        offset = part.offset - whole.offset + geometry_of(tangent).offset
        return ops._strided_view(tangent, part._replace(offset=offset))
    return ops._relayout(tangent, whole, part)


cdef inline bint lies_alike(Tensor tangent, Tensor holder) noexcept:
    """Whether a view of the holder has its tangent at the same place in the holder's tangent."""
    return (
        not flags_of(tangent) & TRANSFORMED
        and tangent.array.dtype == holder.array.dtype
        and has_shape(&tangent.array, holder.array.ndim, holder.array.shape)
        and is_dense(&holder.array)
        and same_strides(&tangent.array, &holder.array)
    )


cdef bint is_within(object part, object whole) except -1:
    (start, stop), (first, last) = span(part), span(whole)
    return first <= start < stop <= last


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
    if source._hooks is not None:
        inherit_carriers(tensor, source)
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
    cdef dict carriers = carriers_of(target)
    if carriers is not None and level in carriers:
        base = carriers[level]
        (held_by(target) or {}).pop(level, None)
        if geometry_of(base) == geometry_of(target):
            return set_tangent(base, level, tangent)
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
