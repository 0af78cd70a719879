"""Reading tensors' values out, for Python or for another library. All of it passes `values_of`."""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t

from cygrad._backends.interface cimport (
    BFLOAT16, BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, INT64, UINT64,
)
from cygrad._core.dispatch cimport deferral, launch, watch
from cygrad._core.tensor.devices cimport host, meta
from cygrad._core.tensor.layout cimport converted
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.tensor cimport SPARSE, catch_up, refuse_batch


cdef const Array* values_of(Tensor tensor) except NULL:
    """The one accessor. What follows depends on the values, which a recorder has to know."""
    if tensor.flags & SPARSE:
        refuse_sparse("reading the elements")
    refuse_batch(tensor)
    catch_up(tensor)
    if launch.observer is not None:
        launch.observer.read(tensor)
    while deferral.is_waiting and deferral.settle(<PyObject*>tensor.storage):
        pass  # Another thread has had its turn, and may have changed the tensor.
    return &tensor.array


cdef inline Tensor on_host(Tensor tensor):
    if tensor.array.on_host:
        return tensor
    catch_up(tensor)
    return converted(tensor, host, tensor.array.dtype, False)


cdef object read_item(Tensor tensor):
    refuse_batch(tensor)
    if tensor.storage.device is meta:
        raise RuntimeError("Tensor.item() cannot be called on meta tensors, which have no data")
    tensor = on_host(tensor) if tensor.array.numel == 1 else tensor
    cdef const Array* array = values_of(tensor)
    if array.numel != 1:
        raise RuntimeError(f"a Tensor with {array.numel} elements cannot be converted to Scalar")
    if array.dtype == FLOAT64:
        return (<double*>array.data)[0]
    if array.dtype == FLOAT32:
        return (<float*>array.data)[0]
    if array.dtype == INT64:
        return (<int64_t*>array.data)[0]
    if array.dtype == UINT64:
        return (<uint64_t*>array.data)[0]
    if array.dtype == BOOL:
        return (<uint8_t*>array.data)[0] != 0
    if array.dtype == COMPLEX128:
        return complex((<double*>array.data)[0], (<double*>array.data)[1])
    return read_item(converted(tensor, host, widest(array.dtype), False))


cdef int widest(int dtype) noexcept:
    """The dtype of Python's own number of that kind."""
    if dtype >= FLOAT16:
        return COMPLEX128 if dtype >= COMPLEX64 else FLOAT64
    return dtype if dtype == BOOL or dtype == UINT64 else INT64


def expose(Tensor tensor not None, writable=False):
    """The tensor's memory as an array of its device's kind, whatever its history.

    This counts as reading it. A kernel whose results have known shapes uses `on_arrays` instead.
    Arrays lack bfloat16, so that is read as a copy in float32, and cannot be written.
    """
    if tensor.array.dtype == BFLOAT16 and not writable:
        catch_up(tensor)
        tensor = converted(tensor, tensor.storage.device, FLOAT32, True)
    cdef const Array* array = values_of(tensor)
    tensor.storage.lent |= bool(writable)
    cdef object owner = tensor.storage
    backend = tensor.storage.device._backend
    if not array.on_host and tensor.storage.device is not meta:
        owner = backend.lend(owner)
    return backend.expose(array, owner, writable and not tensor.storage.readonly)


def host_array(Tensor tensor not None):
    """The values as a NumPy array that is only to be read, whatever the device and dtype."""
    return expose(on_host(tensor))


def module_of(Tensor tensor not None):
    """NumPy or CuPy, for the arrays that `expose` gives."""
    return tensor.storage.device._backend.array_module()


def item(Tensor self not None):
    """The one element, as a Python number."""
    _span = watch.span("item", self)
    return read_item(self)


def tolist(Tensor self not None):
    """The elements as nested lists of Python numbers."""
    _span = watch.span("tolist", self)
    return host_array(self).tolist()
