"""Moves memory elsewhere, together with every tensor that looks at it."""

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_CheckExact

import gc
import time
import weakref

from cygrad._backends.interface cimport UINT8
from cygrad._core.autograd.history cimport refresh
from cygrad._core.autograd.tape cimport tapes
from cygrad._core.dispatch cimport deferral
from cygrad._core.dispatch.launch cimport unrepeatable
from cygrad._core.tensor.layout cimport copy_into
from cygrad._core.tensor.lifetime cimport refcount
from cygrad._core.tensor.storage cimport Storage, borrow_storage, new_storage
from cygrad._core.tensor.tensor cimport Tensor, is_tensor, new_header, seal

from cygrad._core.tensor.conversion import from_numpy
from cygrad._core.tensor.lifetime import reveal


class MemoryInUseError(RuntimeError):
    """Something other than a tensor looks at the memory, and would be left behind."""


def memory_owner(Tensor tensor not None):
    """The array that the tensor's memory belongs to, or None."""
    return None if isinstance(tensor.storage.owner, Storage) else tensor.storage.owner


def memory_range(Tensor tensor not None):
    """The address and length of the tensor's whole storage, which its aliases share."""
    return <size_t>tensor.storage.data, tensor.storage.nbytes


def refuse_writes(Tensor tensor not None):
    tensor.storage.readonly = True


cdef object lender_of(object holder):
    """The next object on the way from a storage to whatever allocated its memory."""
    if type(holder) is Storage:
        return (<Storage>holder).owner
    return holder.obj if type(holder) is memoryview else getattr(holder, "base", None)


cdef bint is_alone(Tensor tensor) except -1:
    """Whether this tensor is the only way to its memory."""
    cdef PyObject* holder = <PyObject*>tensor.storage
    while holder != <PyObject*>None:
        if refcount(holder) > 1 or PyCapsule_CheckExact(<object>holder):
            return False
        lender = lender_of(<object>holder)
        holder = <PyObject*>lender
        del lender
    return True


cdef object root_of(Tensor tensor):
    holder = tensor.storage
    while (lender := lender_of(holder)) is not None:
        holder = lender
    return id(holder)


# A storage does not know its tensors, so only the collector can list them. That is slow, and
# serves many moves: reference counts show if the list for one block has become incomplete.
cdef dict census = {}


cdef int take_census() except -1:
    reveal("start", {"generation": 2})
    census.clear()
    for each in gc.get_objects():
        if is_tensor(<PyObject*>each) and (<Tensor>each).storage is not None:
            if not is_alone(<Tensor>each):
                census.setdefault(root_of(<Tensor>each), []).append(weakref.ref(each))
    return 0


cdef list relatives_of(list tensors):
    """They, and the tensors in the census whose memory was allocated together with theirs."""
    cdef dict found = {id(each): each for each in tensors}
    for root in {root_of(<Tensor>each) for each in tensors}:
        for reference in census.get(root, ()):
            if (tensor := reference()) is not None:
                found[id(tensor)] = tensor
    return list(found.values())


cdef enum Stranger:
    NOBODY
    AT_AN_ARRAY
    AT_A_STORAGE  # It may be a tensor that is newer than the census.


cdef Stranger stranger_among(list movers, list relatives) except *:
    """Where memory that would move has a reference which no tensor accounts for."""
    cdef Tensor tensor
    cdef Stranger found = NOBODY
    cdef dict references = {}
    for tensor in relatives:
        holder = tensor.storage
        while holder is not None:
            references[id(holder)] = references.get(id(holder), 0) + 1
            holder = lender_of(holder) if references[id(holder)] == 1 else None
    for tensor in movers:
        holder = tensor.storage
        while holder is not None:
            if refcount(<PyObject*>holder) - 1 > references[id(holder)] or (
                PyCapsule_CheckExact(holder)
            ):
                if type(holder) is not Storage:
                    return AT_AN_ARRAY
                found = AT_A_STORAGE
            holder = lender_of(holder)
    return found


cdef inline object key_of(Tensor tensor):
    # Empty blocks have no address to tell them apart.
    return memory_range(tensor) if tensor.storage.nbytes else tensor.storage.serial


cdef list movers_with(list tensors, bint insists):
    """The tensors and their aliases, at a moment when no kernel is using any of them."""
    cdef Tensor tensor
    cdef int searches = 0
    deadline = time.monotonic() + 10
    unrepeatable("it moves a tensor's memory")
    if tapes.unfold_all != NULL:  # They hold memory with no tensor.
        tapes.unfold_all()
    deferral.settle(NULL)
    for each in tensors:
        refresh(<Tensor?>each)
        if (<Tensor>each).storage.mirrors:
            raise MemoryInUseError("the memory of a conj() view cannot move; resolve_conj() it")
    while True:
        relatives = relatives_of(tensors)
        keys = {key_of(tensor) for tensor in tensors}
        movers = [tensor for tensor in relatives if key_of(tensor) in keys]
        is_busy = any([tensor.pins or tensor.storage.pins for tensor in movers])
        stranger = stranger_among(movers, relatives)
        if stranger == NOBODY and not is_busy:
            return movers
        relatives = movers = None
        if is_busy:
            if time.monotonic() > deadline:
                raise RuntimeError("cannot move the memory of a tensor that an operator is using")
            time.sleep(1e-4)
            searches = 0
            continue
        if searches == 1 + insists or (
            not insists and stranger == AT_AN_ARRAY and root_of(<Tensor>tensors[0]) in census
        ):
            raise MemoryInUseError(
                "the tensor's memory has to move, but an array or another library looks at it too, "
                "and would be left behind. Delete that, or clone() the tensor first."
            )
        if searches:
            gc.collect()
        take_census()
        searches += 1


cdef Tensor bytes_of(Storage storage, Py_ssize_t count):
    cdef Tensor tensor = new_header(storage, storage.data, UINT8, 1)
    tensor.array.shape[0], tensor.array.strides[0] = count, 1
    seal(tensor)
    return tensor


cdef dict versions_of(list tensors):
    cdef Tensor tensor
    return {id(tensor.storage): tensor.storage.version for tensor in tensors}


cdef int move(list tensors, dict targets, bint insists) except -1:
    """Copy each block into the storage that `targets` has for its key, and let all follow."""
    cdef Tensor tensor
    cdef Storage old, new, target
    cdef dict successors = {}, versions = None
    while True:  # A large copy lets other threads run, and they may write.
        movers = movers_with(tensors, insists)
        copied, versions = versions, versions_of(movers)
        if copied == versions:
            break
        movers = None
        for key, tensor in {key_of(tensor): tensor for tensor in tensors}.items():
            count = tensor.storage.nbytes
            copy_into(bytes_of(<Storage>targets[key], count), bytes_of(tensor.storage, count))
    for tensor in movers:
        old = tensor.storage
        if old not in successors:  # Tensors that shared a version counter go on sharing one.
            target = <Storage>targets[key_of(tensor)]
            owner = target if target.owner is None else target.owner
            new = borrow_storage(old.device, target.data, target.nbytes, owner, old.readonly)
            new.version, new.serial, new.inference = old.version, old.serial, old.inference
            successors[old] = new
        tensor.storage = new = successors[old]
        tensor.array.data = new.data + (tensor.array.data - old.data)
    return 0


def relocate(list tensors not None, array_of, bint insists=True):
    """Move host memory into `array_of(memory_range)`, a writable array of as many bytes.

    Unless it `insists`, it spends little on showing that no array is left, and may refuse instead.
    """
    cdef Storage target
    cdef dict targets = {}
    movers_with(tensors, insists)  # A refusal is to come before the new memory is made.
    for tensor in tensors:
        if (key := key_of(<Tensor?>tensor)) not in targets:
            targets[key] = target = (<Tensor>from_numpy(array_of(memory_range(tensor)))).storage
            if target.nbytes != (<Tensor>tensor).storage.nbytes or target.readonly:
                raise ValueError("the new memory must be writable, and as long as the old")
    move(tensors, targets, insists)


def grow(Tensor tensor not None, Py_ssize_t nbytes):
    """Give the tensor's storage room for `nbytes`."""
    if nbytes <= tensor.storage.nbytes:
        return
    cdef Storage target = new_storage(tensor.storage.device, nbytes)
    move([tensor], {key_of(tensor): target}, True)
    if refcount(<PyObject*>tensor.storage) == 1:
        target.version, target.inference = tensor.storage.version, tensor.storage.inference
        tensor.storage = target
