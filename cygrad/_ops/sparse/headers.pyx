"""The header of a sparse tensor; `_core/tensor/sparsity.pxd` explains it."""

from libc.stdint cimport int64_t

from cygrad._backends.interface cimport MAX_DIMS
from cygrad._core.autograd.history cimport make_view, reveal, take_history
from cygrad._core.autograd.writes cimport check_inference, check_rewritable
from cygrad._core.dispatch cimport modes as switches
from cygrad._core.dispatch.launch cimport unrepeatable
from cygrad._core.dispatch.modes cimport WATCHES_WRITES, thread_state
from cygrad._core.tensor cimport sparsity
from cygrad._core.tensor.size cimport read_lengths
from cygrad._core.tensor.sparsity cimport Entries, refuse_sparse
from cygrad._core.tensor.storage cimport alias_storage, borrow_storage
from cygrad._core.tensor.tensor cimport (
    BATCHED, IN_FUNCTION, SPARSE, Tensor, alias, new_header, seal,
)


def assemble(Tensor values not None, pattern, layout):
    """A sparse tensor over the memory of `values`."""
    cdef int64_t shape[MAX_DIMS]
    cdef Entries entries = Entries.__new__(Entries)
    unrepeatable("it makes a sparse tensor")
    if values.flags & SPARSE:
        refuse_sparse("storing values")
    if values.shape[:1] != (pattern.count,) or values.device is not pattern.indices.device:
        raise RuntimeError(
            f"{pattern.count} places on {pattern.indices.device} cannot hold values of shape "
            f"{list(values.shape)} on {values.device}"
        )
    cdef int i, ndim = read_lengths((*pattern.sizes, *values.shape[1:]), shape)
    entries.pattern, entries.layout, entries.values = pattern, layout, alias(values)
    sparsity.was_used = True
    storage = borrow_storage(values.storage.device, NULL, 0, entries, True)
    cdef Tensor tensor = new_header(storage, NULL, values.array.dtype, ndim)
    for i in range(ndim):
        tensor.array.shape[i], tensor.array.strides[i] = shape[i], 0
    seal(tensor)
    tensor.batch = values.batch
    tensor.flags = SPARSE | values.flags & BATCHED
    return tensor


def is_sparse(value):
    """Whether this is a tensor of any sparse layout."""
    return isinstance(value, Tensor) and (<Tensor>value).flags & SPARSE != 0


def stored_in(Tensor tensor not None):
    if not tensor.flags & SPARSE:
        raise RuntimeError("expected a sparse tensor, but got a dense one; use to_sparse()")
    return <Entries?>tensor.storage.owner


def read_only(Tensor tensor not None):
    """The same memory, which refuses writes."""
    cdef Tensor view = alias(tensor)
    view.storage = alias_storage(tensor.storage)
    view.storage.readonly = True
    return view


def guard_values(Tensor values not None):
    """Make a new result refuse recorded writes, of which its sparse tensor would not learn."""
    make_view(values, alias(values), IN_FUNCTION)
    return values


def prepare_write(Tensor target not None, bint recorded):
    cdef unsigned modes = thread_state().modes
    if recorded:
        check_rewritable(target)
    check_inference(target, modes)
    if modes & WATCHES_WRITES:
        switches.callbacks.before_write(target)
    target.storage.version += 1


def inherit_history(Tensor target not None, Tensor result not None):
    """After a recorded write. `result` is a new tensor, which is about to be dropped."""
    if result.node is None or target.shape != result.shape or target.dtype is not result.dtype:
        raise RuntimeError("a tensor can only take the history of a result that is like it")
    reveal(target)
    take_history(target, result)
