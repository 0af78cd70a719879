"""Values in and out: Python numbers and lists, and NumPy and CuPy arrays."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

import sys
import warnings
import weakref
from collections.abc import Sequence

import numpy as np

from cygrad._backends.interface cimport (
    BFLOAT16, BOOL, COMPLEX64, FLOAT16, MAX_DIMS, UINT16, UINT64, Array, itemsize,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.dispatch cimport watch
from cygrad._core.dispatch.modes cimport UNRECORDED, thread_state
from cygrad._core.tensor.devices cimport host, meta, resolve
from cygrad._core.tensor.dtypes cimport (
    NO_DTYPE, default_code, dtype as DType, dtype_of, number_code, promote, real_code,
)
from cygrad._core.tensor.layout cimport check_fits, converted, fill_from
from cygrad._core.tensor.size cimport count_elements, read_lengths
from cygrad._core.tensor.storage cimport borrow_storage
from cygrad._core.tensor.tensor cimport (
    BATCHED, DUAL, REQUIRES_GRAD, allocate, catch_up, is_differentiable, is_tensor, new_header,
    seal,
)
from cygrad._core.tensor.values cimport read_item, widest
from cygrad._core.transforms.tangents cimport dual_levels_in

from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import from_numpy_dtype
from cygrad._core.tensor.values import expose

cnp.import_array()

cdef object numpy_scalar = np.generic
cdef dict offers = {}  # The loan of each tensor that has given out its address, by its id.


cdef int dtype_code(object dtype, int default) except -1:
    if type(dtype) is DType:
        return (<DType>dtype).code
    if dtype is None:
        return default
    if dtype is float or dtype is int or dtype is bool or dtype is complex:
        return (<DType>from_numpy_dtype(np.dtype(dtype))).code
    raise TypeError(f"argument 'dtype' must be cygrad.dtype, not {dtype!r}")


cdef Tensor as_leaf(Tensor tensor, object requires_grad):
    if requires_grad is False:
        return tensor
    if requires_grad is not True:
        raise TypeError(
            f"argument 'requires_grad' must be bool, not {type(requires_grad).__name__}"
        )
    if not is_differentiable(tensor):
        raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
    tensor.flags |= REQUIRES_GRAD
    return tensor


cdef Tensor over_array(object array, Device device):
    """A tensor that shares the memory of an array of the device's own kind."""
    cdef int64_t dims[2 * MAX_DIMS]
    cdef int64_t low = 0, high = 0, reach
    cdef int i, ndim, dtype = (<DType>from_numpy_dtype(array.dtype)).code
    cdef int64_t size = itemsize(dtype)
    cdef char* data
    cdef bint readonly = False
    if device is host:
        ndim = cnp.PyArray_NDIM(<cnp.ndarray?>array)
        for i in range(ndim):
            dims[i] = cnp.PyArray_DIM(<cnp.ndarray>array, i)
            dims[MAX_DIMS + i] = cnp.PyArray_STRIDE(<cnp.ndarray>array, i)
        data = <char*>cnp.PyArray_DATA(<cnp.ndarray>array)
        readonly = not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>array)
        if cnp.PyArray_ISBYTESWAPPED(<cnp.ndarray>array):
            raise ValueError("the array's byte order is not the machine's; convert it with astype")
        if cnp.PyArray_ITEMSIZE(<cnp.ndarray>array) != size:
            raise TypeError("the array's dtype does not describe its elements")
    else:
        ndim = read_lengths(array.shape, dims)
        read_lengths(array.strides, dims + MAX_DIMS)
        data = device._backend.address(array)
    for i in range(ndim):
        if dims[i] > 1 and dims[MAX_DIMS + i] % size:
            raise ValueError("the array's strides are not multiples of its item size; copy it")
        reach = (dims[i] - 1) * dims[MAX_DIMS + i]
        low += min(reach, 0)
        high += max(reach, 0)
    high += size
    for i in range(ndim):
        if dims[i] == 0:
            low = high = 0
    if high and <size_t>data % itemsize(real_code(dtype)):
        raise ValueError("the array is not aligned for its dtype; copy it")
    owner = array if device is host else device._backend.lend(array)
    cdef Tensor tensor = new_header(
        borrow_storage(device, data + low, high - low, owner, readonly), data, dtype, ndim
    )
    for i in range(ndim):
        tensor.array.shape[i] = dims[i]
        tensor.array.strides[i] = dims[MAX_DIMS + i] // size
    seal(tensor)
    return tensor


def from_numpy(ndarray):
    """A tensor that shares the memory of a NumPy array."""
    if not cnp.PyArray_Check(ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    return over_array(ndarray, host)


cdef bint is_cupy_array(object value) except -1:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def from_cupy(array):
    """A tensor that shares the memory of a CuPy array."""
    if not is_cupy_array(array):
        raise TypeError(f"expected cupy.ndarray (got {type(array).__name__})")
    return over_array(array, resolve(array.device.id))


def over_gpu_memory(data):
    """A tensor that shares the memory of any library's array on a GPU."""
    if is_cupy_array(data):
        return from_cupy(data)
    address, readonly = data.__cuda_array_interface__["data"]
    cupy = resolve("cuda")._backend.array_module()
    if address:  # CuPy would copy the memory of any GPU but the current one.
        index = cupy.cuda.runtime.pointerGetAttributes(address).device
        cupy = resolve(index)._backend.array_module()
    cdef Tensor tensor = from_cupy(cupy.asarray(data))
    tensor.storage.readonly = bool(readonly)
    return tensor


def offer(Tensor tensor not None):
    """Count a GPU's memory as shared while the tensor lives, and say whether it is read-only.

    Whoever takes its address keeps the tensor, and never says when it has finished.
    """
    if id(tensor) not in offers:
        weakref.finalize(tensor, offers.pop, id(tensor), None).atexit = False
        offers[id(tensor)] = tensor.storage.device._backend.lend(None)
    return tensor.storage.readonly


def share(Tensor tensor not None, str method):
    if flags_of(tensor) & REQUIRES_GRAD and not thread_state().modes & UNRECORDED:
        raise RuntimeError(
            f"Can't call {method}() on Tensor that requires grad. Use "
            f"tensor.detach().{method}() instead."
        )
    if flags_of(tensor) & DUAL and dual_levels_in(tensor):
        raise RuntimeError(f"Can't call {method}() on a dual Tensor: it would drop the tangent.")
    return expose(tensor, True)


def stored_array(Tensor tensor not None, writable=False):
    """A NumPy array with the same bytes in each element, whatever the dtype, device and history."""
    tensor = tensor.detach().cpu()
    if tensor.array.dtype == BFLOAT16:
        tensor = tensor.view(dtype_of(UINT16))
    return expose(tensor, writable)


def packed(Tensor tensor not None, bint may_be_kept=False):
    """The arguments of `unpacked`. A pickle may keep their buffer, and read it later."""
    if may_be_kept and tensor.array.on_host:
        tensor.storage.lent = True
    if tensor.storage.device is meta:
        return (tuple(tensor.shape), tensor.stride()), "meta", tensor.dtype
    array = stored_array(tensor)
    return array, str(tensor.device), tensor.dtype if tensor.array.dtype == BFLOAT16 else None


def unpacked(array, device, dtype):
    if device == "meta":
        return ops.empty_strided(*array, dtype=dtype, device=device)
    made = from_data(array, None, device)
    return made if dtype is None else made.view(dtype).detach()


cdef inline bint is_sequence(object value) except -1:
    return isinstance(value, (list, tuple)) or (
        isinstance(value, Sequence) and not isinstance(value, (str, bytes))
    )


cdef bint is_array_like(object value) except -1:
    """Whether NumPy can convert it, as it can a pandas Series. Tensors and arrays do not count."""
    return hasattr(type(value), "__array__") and not (
        is_tensor(<PyObject*>value) or cnp.PyArray_Check(value)
        or isinstance(value, numpy_scalar) or is_cupy_array(value)
    )


cdef inline bint is_tracked(Tensor tensor) except -1:
    """Whether reading it as a number would lose something."""
    catch_up(tensor)
    return (
        flags_of(tensor) & REQUIRES_GRAD and not thread_state().modes & UNRECORDED
        or flags_of(tensor) & DUAL and dual_levels_in(tensor) or tensor.flags & BATCHED
    )


@cython.final
cdef class Nest:
    """The numbers in nested sequences, the lengths that hold them, and their promoted dtype."""

    cdef list shape, values
    cdef int dtype
    cdef bint has_tracked  # Tracked and meta tensors stay among the values as they are.


cdef int flatten(object data, int depth, Nest nest, bint promotes) except -1:
    cdef int64_t lengths[MAX_DIMS]
    cdef list shape = nest.shape
    cdef int code
    if type(data) is float or type(data) is int or type(data) is bool:
        code = number_code(data)
    elif is_tensor(<PyObject*>data):
        if (<Tensor>data).array.numel != 1:
            raise ValueError(
                "only one element tensors can be converted to Python scalars; stack() joins tensors"
            )
        code = (<Tensor>data).array.dtype
        if is_tracked(<Tensor>data) or (<Tensor>data).storage.device is meta:
            nest.has_tracked = True
        else:
            data = read_item(<Tensor>data)
    elif cnp.PyArray_Check(data) or isinstance(data, numpy_scalar):
        code = (<DType>from_numpy_dtype(data.dtype)).code
        nest.dtype = code if nest.dtype == NO_DTYPE else promote(nest.dtype, code)
        return flatten(data.tolist(), depth, nest, False)
    elif isinstance(data, (float, int, complex)):
        code = number_code(data)
    elif is_sequence(data):
        if depth == MAX_DIMS:
            raise ValueError(f"too many dimensions '{type(data).__name__}'")
        data = tuple(data)
        if depth == len(shape) and not nest.values:
            shape.append(len(data))
            # Lists that hold one list many times can stand for more than any memory holds.
            if count_elements(lengths, read_lengths(shape, lengths)) >> 36:
                raise MemoryError(f"nested sequences of shape {shape} have too many elements")
        if depth == len(shape):
            raise TypeError(f"expected a number at dim {depth}, but got a sequence")
        if shape[depth] != len(data):
            raise ValueError(
                f"expected sequence of length {shape[depth]} at dim {depth} (got {len(data)})"
            )
        for each in <tuple>data:
            flatten(each, depth + 1, nest, promotes)
        return 0
    elif isinstance(data, (str, bytes)):
        raise TypeError(f"invalid data type '{type(data).__name__}'")
    elif is_array_like(data):
        data = np.asarray(data)
        return flatten(data.tolist() if data.dtype.kind == "O" else data, depth, nest, promotes)
    else:
        raise RuntimeError(f"Could not infer dtype of {type(data).__name__}")
    if depth != len(shape):
        raise TypeError(f"expected a sequence at dim {depth}, but got a number")
    if promotes:
        nest.dtype = code if nest.dtype == NO_DTYPE else promote(nest.dtype, code)
    nest.values.append(data)
    return 0


cdef Tensor stacked(Nest nest, int code, object device):
    """The nest as a tensor that keeps the history of those in it."""
    tracked = [each for each in nest.values if isinstance(each, Tensor)]
    options = {"dtype": dtype_of(code), "device": tracked[0].device if device is None else device}
    parts = [
        each.reshape(()).to(**options) if isinstance(each, Tensor) else tensor(each, **options)
        for each in nest.values
    ]
    return ops.stack(parts).view(nest.shape)


cdef Tensor from_nested(object data, object dtype, object place):
    cdef Nest nest = Nest.__new__(Nest)
    cdef int64_t lengths[MAX_DIMS]
    cdef Py_ssize_t i
    cdef list shape = [], values = []
    nest.shape, nest.values, nest.dtype = shape, values, NO_DTYPE
    flatten(data, 0, nest, True)
    cdef int code = dtype_code(dtype, default_code() if nest.dtype == NO_DTYPE else nest.dtype)
    if nest.has_tracked:
        return stacked(nest, code, place)
    cdef Device device = host if place is None else resolve(place)
    cdef Tensor made = allocate(host, code, read_lengths(shape, lengths), lengths)
    if made.array.numel != len(values):
        raise ValueError(f"the data does not have the regular shape {shape}")
    cdef Array wide = made.array
    wide.dtype = widest(code)
    cdef bytearray room = bytearray(wide.numel * itemsize(wide.dtype))
    cdef char* into = room
    wide.data = into
    for i in range(len(values)):
        value = values[i]
        if code >= COMPLEX64:
            (<double*>into)[2 * i], (<double*>into)[2 * i + 1] = value.real, value.imag
        elif code >= FLOAT16:
            (<double*>into)[i] = value
        elif code == BOOL:
            into[i] = bool(value)
        elif code == UINT64:
            check_fits(value, code)
            (<uint64_t*>into)[i] = int(value) % (<object>1 << 64)
        else:
            if type(value) is int and not -(1 << 63) <= value < 1 << 63:
                raise ValueError(f"Overflow when unpacking long: {value} does not fit int64")
            check_fits(value, code)
            (<int64_t*>into)[i] = int(value)
    fill_from(made, &wide)
    return made if device is host else converted(made, device, code, False)


cdef Tensor over_any_array(object array, object dtype):
    """A tensor over a NumPy array, or over a copy if its layout or dtype has no counterpart."""
    try:
        return over_array(array, host)
    except ValueError:
        return over_array(np.array(array, array.dtype.newbyteorder("=")), host)
    except TypeError:
        if dtype is None or array.dtype.kind != "f" or dtype_code(dtype, 0) < FLOAT16:
            raise
        return over_array(array.astype(dtype_of(dtype_code(dtype, 0))._numpy), host)


cdef Tensor from_data(object data, object dtype, object device):
    """A new tensor with a copy of the values. Those in a list keep their history."""
    cdef Tensor source
    if is_tensor(<PyObject*>data):
        source = <Tensor>data
        catch_up(source)
    elif cnp.PyArray_Check(data):
        source = over_any_array(data, dtype)
    elif isinstance(data, (float, int, list, tuple)):
        return from_nested(data, dtype, device)
    elif hasattr(data, "__cuda_array_interface__"):
        source = over_gpu_memory(data)
    elif is_array_like(data):
        data = np.asarray(data)
        if data.dtype.kind == "O":  # Such as a column of lists.
            return from_nested(data.tolist(), dtype, device)
        source = over_any_array(data, dtype)
    else:
        return from_nested(data, dtype, device)
    return converted(
        source, source.storage.device if device is None else resolve(device),
        dtype_code(dtype, source.array.dtype), True,
    )


cdef Tensor copy_as_constant(object data, object dtype, object device):
    """`from_data` with no history, and a warning if there was one to drop."""
    cdef Tensor made = from_data(data, dtype, device)
    if is_tensor(<PyObject*>data):
        warnings.warn(
            "To copy construct from a tensor, use source.detach().clone(): tensor(source) drops "
            "its history."
        )
    elif made.flags & (REQUIRES_GRAD | DUAL):
        warnings.warn(
            "Converting a tensor with requires_grad=True to a scalar drops its gradient, and so "
            "does tensor([...]). Use as_tensor([...]) or stack([...]) to keep it."
        )
        return made.detach()
    return made


cdef inline object or_default(object device):
    """The device that was named, or else a default other than the CPU, or else None."""
    if device is not None:
        return device
    cdef Device default = resolve(None)
    return None if default is host else default


def tensor(data, *, dtype=None, device=None, requires_grad=False):
    """A new leaf with a copy of `data`: a number, nested sequences, an array or a tensor."""
    _span = watch.span("tensor")
    return as_leaf(copy_as_constant(data, dtype, or_default(device)), requires_grad)


def as_tensor(data, dtype=None, device=None):
    """`data` as a tensor, which shares its memory and keeps its history where it can."""
    device = or_default(device)
    if cnp.PyArray_Check(data):
        try:
            data = over_array(data, host)
        except (TypeError, ValueError):
            return from_data(data, dtype, device)
    elif not is_tensor(<PyObject*>data):
        if type(data) in (list, float, int) or not hasattr(data, "__cuda_array_interface__"):
            return from_data(data, dtype, device)
        data = over_gpu_memory(data)
    return data if dtype is None and device is None else data.to(device=device, dtype=dtype)
