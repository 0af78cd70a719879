"""Noticing when a transformed function reaches an argument other than through its alias.

While an argument is lent, its base has the flag DUAL. That costs the alias nothing, and brings each
operator that takes the base, or a view of it, to forward mode, which reports here.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cygrad._core.autograd.history cimport make_view
from cygrad._core.dispatch.modes cimport INFERENCE, NO_GRAD, thread_state
from cygrad._core.tensor.tensor cimport DUAL, IN_INFERENCE, IN_NO_GRAD, ORDINARY, Tensor, is_tensor
from cygrad._core.transforms.tangents cimport dual_levels_in

from cygrad._core.tensor.geometry import geometry_of, span

cdef dict watches = {}
lent = watches  # The watches on each base, by its id.


cdef inline Tensor base_of(Tensor tensor):
    return tensor if tensor.base is None else tensor.base


def overlap(Tensor first not None, Tensor second not None):
    """Whether the stretches of memory that the two lie in have a byte in common."""
    if first.storage is not second.storage:
        return False
    start, stop = span(geometry_of(first))
    other_start, other_stop = span(geometry_of(second))
    return max(start, other_start) < min(stop, other_stop)


@cython.final
@cython.binding(False)
cdef class Watch:
    """Watch(argument)\n--\n
    What operators do to an argument's memory through its own base, until `end` is called."""

    cdef Tensor argument, base
    cdef uint64_t version
    cdef bint set_flag
    cdef readonly bint written, read_after_write

    def __cinit__(self, Tensor argument not None):
        self.argument = argument
        self.base = base_of(argument)
        self.version = argument.storage.version
        self.set_flag = not self.base.flags & DUAL
        self.base.flags |= DUAL
        (<list>watches.setdefault(id(self.base), [])).append(self)

    def end(self):
        cdef list others = watches[id(self.base)]
        others.remove(self)
        if others:
            (<Watch>others[0]).set_flag |= self.set_flag
            return
        del watches[id(self.base)]
        if self.set_flag and self.base.tangents is None and self.base.base is None:
            self.base.flags &= ~DUAL


def note_uses(arguments, Tensor target):
    """An operator takes these arguments, and is about to write to `target`, if that is given."""
    cdef Watch watch
    cdef Tensor tensor
    for argument in arguments:
        for each in <tuple>argument if type(argument) is tuple else (argument,):
            if not is_tensor(<PyObject*>each):
                continue
            tensor = <Tensor>each
            for watch in watches.get(id(base_of(tensor)), ()):
                if tensor is not target and tensor.storage.version == watch.version:
                    continue
                if thread_state().modes & NO_GRAD and not dual_levels_in(arguments):
                    continue
                if overlap(tensor, watch.argument):
                    watch.written |= tensor is target
                    watch.read_after_write |= tensor is not target


def make_view_like(Tensor result not None, Tensor argument not None, Tensor inner not None):
    """Make a new tensor a view of `argument`, as `inner` is of that argument's alias."""
    cdef unsigned modes = thread_state().modes
    origin = inner.origin if inner.base is not None else ORDINARY
    if origin == ORDINARY and modes & (NO_GRAD | INFERENCE):
        origin = IN_INFERENCE if modes & INFERENCE else IN_NO_GRAD
    make_view(result, argument, origin)
