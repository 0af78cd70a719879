"""Moves host memory elsewhere, together with every tensor that looks at it."""

from cpython.object cimport PyObject
from libc.string cimport memcpy

import gc

from cygrad._core.devices cimport host
from cygrad._core.lifetime cimport refcount
from cygrad._core.storage cimport Storage, borrow_storage
from cygrad._core.tensor cimport Tensor, is_tensor, rebind

from cygrad._core.conversion import from_numpy
from cygrad._core.lifetime import reveal


def memory_owner(Tensor tensor not None):
    """The array that the tensor's memory belongs to, or None."""
    return None if isinstance(tensor.storage.owner, Storage) else tensor.storage.owner


def memory_range(Tensor tensor not None):
    """The address and length of the tensor's whole storage, which its aliases share."""
    return <size_t>tensor.storage.data, tensor.storage.nbytes


cdef list with_possible_aliases(list tensors):
    for tensor in tensors:
        if (
            refcount(<PyObject*>(<Tensor?>tensor).storage) > 1
            or (<Tensor>tensor).storage.owner is not None
        ):
            # A storage does not know its tensors, so only the collector can list them.
            reveal("start", {"generation": 2})
            return tensors + [each for each in gc.get_objects() if is_tensor(<PyObject*>each)]
    return tensors


cdef Storage copy_into(Storage old, object array):
    cdef Storage target = (<Tensor>from_numpy(array)).storage
    if target.nbytes != old.nbytes or target.readonly:
        raise ValueError(f"the new memory must be {old.nbytes} writable bytes")
    if old.nbytes:
        memcpy(target.data, old.data, old.nbytes)
    return target


def relocate(list tensors not None, dict arrays not None):
    """Copy each `memory_range` into its array, and let the tensors and their aliases follow.

    The old memory lives for as long as anything else, such as a NumPy array, still uses it.
    """
    cdef Tensor tensor
    cdef Storage old, new
    cdef dict copies = {}, successors = {}
    for tensor in with_possible_aliases(tensors):
        old = tensor.storage
        if old is None or old.device is not host or (key := memory_range(tensor)) not in arrays:
            continue
        if key not in copies:
            copies[key] = copy_into(old, arrays[key])
        if old not in successors:  # Tensors that shared a version counter go on sharing one.
            data = (<Storage>copies[key]).data
            new = borrow_storage(host, data, old.nbytes, arrays[key], old.readonly)
            new.version, new.serial, new.inference = old.version, old.serial, old.inference
            successors[old] = new
        new = successors[old]
        rebind(tensor, tensor, new)
        tensor.array.data = new.data + (tensor.array.data - old.data)
