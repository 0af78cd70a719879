"""Moves memory elsewhere, together with every tensor that looks at it."""

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_CheckExact

import gc
import time

from cygrad._backends.interface cimport UINT8
from cygrad._core.autograd.history cimport refresh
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


cdef list all_tensors():
    # A storage does not know its tensors, so only the collector can list them.
    reveal("start", {"generation": 2})
    return [
        each for each in gc.get_objects()
        if is_tensor(<PyObject*>each) and (<Tensor>each).storage is not None
    ]


cdef bint is_seen_by_others(list movers, list everyone) except -1:
    """Whether memory that would move has a reference which no tensor accounts for."""
    cdef Tensor tensor
    cdef dict references = {}
    for tensor in everyone:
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
                return True
            holder = lender_of(holder)
    return False


cdef inline object key_of(Tensor tensor):
    # Empty blocks have no address to tell them apart.
    return memory_range(tensor) if tensor.storage.nbytes else tensor.storage.serial


cdef list movers_with(list tensors):
    """The tensors and their aliases, at a moment when no kernel is using any of them."""
    cdef Tensor tensor
    cdef bint collected = False
    deadline = time.monotonic() + 10
    for each in tensors:
        refresh(<Tensor?>each)
    while True:
        everyone = tensors if all([is_alone(tensor) for tensor in tensors]) else all_tensors()
        keys = {key_of(tensor) for tensor in tensors}
        movers = [tensor for tensor in everyone if key_of(tensor) in keys]
        if any([tensor.pins or tensor.storage.pins for tensor in movers]):
            if time.monotonic() > deadline:
                raise RuntimeError("cannot move the memory of a tensor that an operator is using")
            everyone = movers = None
            time.sleep(1e-4)
        elif everyone is tensors or not is_seen_by_others(movers, everyone):
            return list({id(each): each for each in tensors + movers}.values())
        elif collected:
            raise MemoryInUseError(
                "the tensor's memory has to move, but an array or another library looks at it too, "
                "and would be left behind. Delete that, or clone() the tensor first."
            )
        else:
            everyone = movers = None
            collected = True
            gc.collect()


cdef Tensor bytes_of(Storage storage, Py_ssize_t count):
    cdef Tensor tensor = new_header(storage, storage.data, UINT8, 1)
    tensor.array.shape[0], tensor.array.strides[0] = count, 1
    seal(tensor)
    return tensor


cdef dict versions_of(list tensors):
    cdef Tensor tensor
    return {id(tensor.storage): tensor.storage.version for tensor in tensors}


cdef int move(list tensors, dict targets) except -1:
    """Copy each block into the storage that `targets` has for its key, and let all follow."""
    cdef Tensor tensor
    cdef Storage old, new, target
    cdef dict successors = {}, versions = None
    while True:  # A large copy lets other threads run, and they may write.
        movers = movers_with(tensors)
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


def relocate(list tensors not None, array_of):
    """Move host memory into `array_of(memory_range)`, a writable array of as many bytes."""
    cdef Storage target
    cdef dict targets = {}
    for tensor in tensors:
        if (key := key_of(<Tensor?>tensor)) not in targets:
            targets[key] = target = (<Tensor>from_numpy(array_of(memory_range(tensor)))).storage
            if target.nbytes != (<Tensor>tensor).storage.nbytes or target.readonly:
                raise ValueError("the new memory must be writable, and as long as the old")
    move(tensors, targets)


def grow(Tensor tensor not None, Py_ssize_t nbytes):
    """Give the tensor's storage room for `nbytes`."""
    if nbytes <= tensor.storage.nbytes:
        return
    cdef Storage target = new_storage(tensor.storage.device, nbytes)
    move([tensor], {key_of(tensor): target})
    if refcount(<PyObject*>tensor.storage) == 1:
        target.version, target.inference = tensor.storage.version, tensor.storage.inference
        tensor.storage = target
