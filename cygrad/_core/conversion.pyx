"""Values in and out: Python numbers and lists, and NumPy and CuPy arrays."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t

import sys
import warnings
from collections.abc import Sequence

import numpy as np

from cygrad._backends.interface cimport (
    BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, INT64, MAX_DIMS, itemsize,
)
from cygrad._core cimport watch
from cygrad._core.devices cimport host, resolve
from cygrad._core.dtypes cimport (
    NO_DTYPE, default_code, dtype as DType, dtype_of, number_code, promote, real_code,
)
from cygrad._core.history cimport flags_of
from cygrad._core.layout cimport check_fits, converted
from cygrad._core.modes cimport UNRECORDED, thread_state
from cygrad._core.size cimport read_lengths
from cygrad._core.storage cimport borrow_storage
from cygrad._core.tangents cimport dual_levels_in
from cygrad._core.tensor cimport (
    DUAL, REQUIRES_GRAD, allocate, backend_of, is_differentiable, is_tensor, new_header,
    refuse_batch, seal,
)

from cygrad._core.bfloat import refuse_bfloat16
from cygrad._core.dtypes import from_numpy_dtype

cnp.import_array()

cdef object numpy_scalar = np.generic


cdef int dtype_code(object dtype, int default) except -1:
    if type(dtype) is DType:
        return (<DType>dtype).code
    if dtype is None:
        return default
    if dtype is float or dtype is int or dtype is bool or dtype is complex:
        return (<DType>from_numpy_dtype(np.dtype(dtype))).code
    refuse_bfloat16(dtype)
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


cdef object read_item(Tensor tensor):
    cdef int dtype = tensor.array.dtype
    refuse_batch(tensor)
    if tensor.array.numel != 1:
        raise RuntimeError(
            f"a Tensor with {tensor.array.numel} elements cannot be converted to Scalar"
        )
    if not tensor.array.on_host:
        tensor = converted(tensor, host, dtype, False)
    if dtype == FLOAT64:
        return (<double*>tensor.array.data)[0]
    if dtype == FLOAT32:
        return (<float*>tensor.array.data)[0]
    if dtype == INT64:
        return (<int64_t*>tensor.array.data)[0]
    if dtype == BOOL:
        return (<uint8_t*>tensor.array.data)[0] != 0
    if dtype == COMPLEX128:
        return complex((<double*>tensor.array.data)[0], (<double*>tensor.array.data)[1])
    return read_item(converted(tensor, host, widest(dtype), False))


cdef inline int widest(int dtype) noexcept:
    if dtype >= FLOAT16:
        return COMPLEX128 if dtype >= COMPLEX64 else FLOAT64
    return BOOL if dtype == BOOL else INT64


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
    cdef Tensor tensor = new_header(
        borrow_storage(device, data + low, high - low, array, readonly), data, dtype, ndim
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


def expose(Tensor tensor not None, writable=False):
    """The tensor's memory as an array of its device's kind, whatever its history."""
    refuse_batch(tensor)
    return backend_of(tensor).expose(
        &tensor.array, tensor.storage, writable and not tensor.storage.readonly
    )


def share(Tensor tensor not None, str method):
    if flags_of(tensor) & REQUIRES_GRAD and not thread_state().modes & UNRECORDED:
        raise RuntimeError(
            f"Can't call {method}() on Tensor that requires grad. Use "
            f"tensor.detach().{method}() instead."
        )
    if flags_of(tensor) & DUAL and dual_levels_in(tensor):
        raise RuntimeError(f"Can't call {method}() on a dual Tensor: it would drop the tangent.")
    return expose(tensor, True)


def item(Tensor self not None):
    """The one element, as a Python number."""
    _span = watch.span("item", self)
    return read_item(self)


def tolist(Tensor self not None):
    """The elements as nested lists of Python numbers."""
    _span = watch.span("tolist", self)
    return expose(
        self if self.array.on_host else converted(self, host, self.array.dtype, False)
    ).tolist()


cdef inline bint is_sequence(object value) except -1:
    return isinstance(value, (list, tuple)) or (
        isinstance(value, Sequence) and not isinstance(value, (str, bytes))
    )


cdef int flatten(object data, int depth, list shape, list values, int* dtype) except -1:
    """Collect nested numbers, the lengths that hold them, and their promoted dtype."""
    cdef int code
    if type(data) is float or type(data) is int or type(data) is bool:
        code = number_code(data)
    elif is_tensor(<PyObject*>data):
        if (<Tensor>data).array.numel != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        code, data = (<Tensor>data).array.dtype, read_item(<Tensor>data)
    elif cnp.PyArray_Check(data) or isinstance(data, numpy_scalar):
        code = (<DType>from_numpy_dtype(data.dtype)).code
        dtype[0] = code if dtype[0] == NO_DTYPE else promote(dtype[0], code)
        code = NO_DTYPE
        return flatten(data.tolist(), depth, shape, values, &code)
    elif isinstance(data, (float, int, complex)):
        code = number_code(data)
    elif is_sequence(data):
        if depth == MAX_DIMS:
            raise ValueError(f"too many dimensions '{type(data).__name__}'")
        data = tuple(data)
        if depth == len(shape) and not values:
            shape.append(len(data))
        if depth == len(shape):
            raise TypeError(f"expected a number at dim {depth}, but got a sequence")
        if shape[depth] != len(data):
            raise ValueError(
                f"expected sequence of length {shape[depth]} at dim {depth} (got {len(data)})"
            )
        for each in <tuple>data:
            flatten(each, depth + 1, shape, values, dtype)
        return 0
    elif isinstance(data, (str, bytes)):
        raise TypeError(f"invalid data type '{type(data).__name__}'")
    else:
        raise RuntimeError(f"Could not infer dtype of {type(data).__name__}")
    if depth != len(shape):
        raise TypeError(f"expected a sequence at dim {depth}, but got a number")
    dtype[0] = code if dtype[0] == NO_DTYPE else promote(dtype[0], code)
    values.append(data)
    return 0


cdef Tensor from_nested(object data, object dtype, Device device):
    cdef list shape = [], values = []
    cdef int64_t lengths[MAX_DIMS]
    cdef int found = NO_DTYPE
    cdef Py_ssize_t i
    flatten(data, 0, shape, values, &found)
    cdef int code = dtype_code(dtype, default_code() if found == NO_DTYPE else found)
    cdef Tensor wide = allocate(host, widest(code), read_lengths(shape, lengths), lengths)
    cdef char* into = wide.array.data
    if wide.array.numel != len(values):
        raise ValueError(f"the data does not have the regular shape {shape}")
    for i in range(len(values)):
        value = values[i]
        if code >= COMPLEX64:
            (<double*>into)[2 * i], (<double*>into)[2 * i + 1] = value.real, value.imag
        elif code >= FLOAT16:
            (<double*>into)[i] = value
        elif code == BOOL:
            into[i] = bool(value)
        else:
            if type(value) is int and not -(1 << 63) <= value < 1 << 63:
                raise ValueError(f"Overflow when unpacking long: {value} does not fit int64")
            check_fits(value, code)
            (<int64_t*>into)[i] = int(value)
    if wide.array.dtype == code and device is host:
        return wide
    return converted(wide, device, code, False)


cdef Tensor from_data(object data, object dtype, object device):
    """A new tensor with a copy of the values."""
    cdef Tensor source
    if is_tensor(<PyObject*>data):
        source = <Tensor>data
    elif cnp.PyArray_Check(data):
        try:
            source = over_array(data, host)
        except ValueError:
            source = over_array(np.array(data, data.dtype.newbyteorder("=")), host)
        except TypeError:
            if dtype is None or data.dtype.kind not in "uf":
                raise
            source = over_array(data.astype(dtype_of(dtype_code(dtype, 0))._numpy), host)
    elif isinstance(data, (float, int, list, tuple)) or not is_cupy_array(data):
        return from_nested(data, dtype, host if device is None else resolve(device))
    else:
        source = from_cupy(data)
    return converted(
        source, source.storage.device if device is None else resolve(device),
        dtype_code(dtype, source.array.dtype), True,
    )


cdef inline object or_default(object device):
    """The device that was named, or else a default other than the CPU, or else None."""
    if device is not None:
        return device
    cdef Device default = resolve(None)
    return None if default is host else default


def tensor(data, *, dtype=None, device=None, requires_grad=False):
    """A new leaf with a copy of `data`: a number, nested sequences, an array or a tensor."""
    _span = watch.span("tensor")
    if is_tensor(<PyObject*>data) and flags_of(<Tensor>data) & REQUIRES_GRAD:
        warnings.warn(
            "To copy construct from a tensor, use source.detach().clone(): tensor(source) drops "
            "its history."
        )
    return as_leaf(from_data(data, dtype, or_default(device)), requires_grad)


def as_tensor(data, dtype=None, device=None):
    """`data` as a tensor, which shares its memory and keeps its history where it can."""
    device = or_default(device)
    if cnp.PyArray_Check(data):
        try:
            data = over_array(data, host)
        except (TypeError, ValueError):
            return from_data(data, dtype, device)
    elif not is_tensor(<PyObject*>data):
        if not is_cupy_array(data):
            return from_data(data, dtype, device)
        data = from_cupy(data)
    return data if dtype is None and device is None else data.to(device=device, dtype=dtype)
