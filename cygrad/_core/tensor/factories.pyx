"""New tensors of a given shape."""

from libc.stdint cimport int64_t

import math
import operator

import numpy as np

from cygrad._backends.interface cimport (
    BOOL, COMPLEX64, COUNT_INTEGERS, COUNT_REALS, DTYPES, FLOAT64, INT64, MAX_DIMS, Launch, Word,
    basic, itemsize,
)
from cygrad._core.dispatch cimport watch
from cygrad._core.dispatch.launch cimport add, begin, launch
from cygrad._core.tensor.conversion cimport as_leaf, copy_as_constant, dtype_code, from_data
from cygrad._core.tensor.devices cimport resolve
from cygrad._core.tensor.dtypes cimport default_code, dtype_of, number_code, promote
from cygrad._core.tensor.geometry cimport window
from cygrad._core.tensor.layout cimport allocate_like, check_fits, converted, fill
from cygrad._core.tensor.size cimport count_elements, read_lengths
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.storage cimport new_storage
from cygrad._core.tensor.tensor cimport SPARSE, allocate
from cygrad._core.transforms.levels cimport allocate_batch, levels_in, lower

from cygrad._core.registry import ops
from cygrad._core.tensor.formats import SPARSE_LAYOUTS, contiguous_format, preserve_format, strided
from cygrad._core.tensor.geometry import span
from cygrad._core.tensor.tensor import install
from cygrad._core.transforms.tangents import is_differentiated


cdef Tensor make(tuple sizes, object size, int dtype, object device):
    """A tensor of unset values. Its shape is `size`, or separate lengths, or one sequence."""
    cdef int64_t shape[MAX_DIMS]
    if (size is None) == (not sizes):
        raise TypeError("the argument 'size' must be given once, by position or by name")
    if sizes:
        size = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes
    return allocate(resolve(device), dtype, read_lengths(size, shape), shape)


cdef Tensor without_entries(shape, dtype, device, layout, requires_grad, pin_memory, model=None):
    tensor = ops._empty_sparse(shape, dtype, device, layout, model)
    return deliver(tensor, requires_grad, None, None, pin_memory)


cdef Tensor make_like(Tensor model, object dtype, object device, object form, object layout):
    if model.flags & SPARSE and layout is not strided:
        refuse_sparse("filling a tensor like another")
    place = model.storage.device if device is None else resolve(device)
    cdef int code = dtype_code(dtype, model.array.dtype)
    if model.batch is not None:
        element = allocate(place, code, model.array.ndim, model.array.shape)
        return allocate_batch(element, levels_in(model))
    if form is None or form is preserve_format:
        return allocate_like(place, code, &model.array)
    tensor = allocate(place, code, model.array.ndim, model.array.shape)
    return tensor if form is contiguous_format else ops.contiguous(tensor, memory_format=form)


cdef Tensor deliver(Tensor tensor, requires_grad, out, layout, pin_memory):
    """Finish a factory's call with the options that all of them share."""
    if layout is not None and layout is not strided:
        raise NotImplementedError(f"this factory makes only strided tensors, not {layout}")
    if pin_memory:
        tensor = tensor.pin_memory()
    if out is not None:
        tensor = (<Tensor?>out).resize_(tensor.shape).copy_(tensor)
    return as_leaf(tensor, requires_grad)


cdef object number_of(object value):
    if isinstance(value, Tensor) and is_differentiated(value):
        raise TypeError(
            "a factory reads this tensor as a number, which would drop its derivatives; detach() "
            "it, or compute with operators such as expand()"
        )
    if isinstance(value, (Tensor, np.generic)):
        value = value.item()
    number_code(value)
    return value


cdef Tensor filled(Tensor tensor, object value):
    check_fits(value, tensor.array.dtype)
    fill(tensor if tensor.batch is None else lower(tensor, levels_in(tensor)), value)
    return tensor


def empty(
    *sizes, size=None, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False, memory_format=None,
):
    """A tensor whose values are not set."""
    _span = watch.span("empty")
    tensor = make(sizes, size, dtype_code(dtype, default_code()), device)
    if memory_format is not None:
        tensor = ops.contiguous(tensor, memory_format=memory_format)
    return deliver(tensor, requires_grad, out, layout, pin_memory)


def zeros(
    *sizes, size=None, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False,
):
    """A tensor of zeros."""
    _span = watch.span("zeros")
    if layout is not None and layout in SPARSE_LAYOUTS and out is None:
        shape = size if not sizes else sizes[0] if isinstance(sizes[0], (tuple, list)) else sizes
        return without_entries(shape, dtype, device, layout, requires_grad, pin_memory)
    tensor = make(sizes, size, dtype_code(dtype, default_code()), device)
    return deliver(filled(tensor, False), requires_grad, out, layout, pin_memory)


def ones(
    *sizes, size=None, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False,
):
    """A tensor of ones."""
    _span = watch.span("ones")
    tensor = make(sizes, size, dtype_code(dtype, default_code()), device)
    return deliver(filled(tensor, True), requires_grad, out, layout, pin_memory)


def full(
    size, fill_value, *, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False,
):
    """A tensor with one value everywhere, whose type gives the default dtype."""
    _span = watch.span("full")
    value = number_of(fill_value)
    tensor = make((size,), None, dtype_code(dtype, number_code(value)), device)
    return deliver(filled(tensor, value), requires_grad, out, layout, pin_memory)


def empty_like(
    Tensor input not None, *, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False, memory_format=None,
):
    """`empty`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("empty_like", input)
    if input.flags & SPARSE if layout is None else layout in SPARSE_LAYOUTS:
        return without_entries(input.shape, dtype, device, layout, requires_grad, pin_memory, input)
    tensor = make_like(input, dtype, device, memory_format, layout)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def full_like(
    Tensor input not None, fill_value, *, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False, memory_format=None,
):
    """`full`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("full_like", input)
    tensor = filled(make_like(input, dtype, device, memory_format, layout), number_of(fill_value))
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def zeros_like(
    Tensor input not None, *, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False, memory_format=None,
):
    """`zeros`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("zeros_like", input)
    if input.flags & SPARSE if layout is None else layout in SPARSE_LAYOUTS:
        return without_entries(input.shape, dtype, device, layout, requires_grad, pin_memory, input)
    tensor = filled(make_like(input, dtype, device, memory_format, layout), False)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def ones_like(
    Tensor input not None, *, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False, memory_format=None,
):
    """`ones`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("ones_like", input)
    tensor = filled(make_like(input, dtype, device, memory_format, layout), True)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


cdef Tensor beside(Tensor model, tuple sizes, object size, object dtype, object device):
    tensor = make(
        sizes, size, dtype_code(dtype, model.array.dtype),
        model.storage.device if device is None else device,
    )
    return tensor if model.batch is None else allocate_batch(tensor, levels_in(model))


def new_empty(
    Tensor self not None, *sizes, size=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """`empty`, with this tensor's dtype and device."""
    _span = watch.span("new_empty", self)
    tensor = beside(self, sizes, size, dtype, device)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def new_zeros(
    Tensor self not None, *sizes, size=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """`zeros`, with this tensor's dtype and device."""
    _span = watch.span("new_zeros", self)
    tensor = filled(beside(self, sizes, size, dtype, device), False)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def new_ones(
    Tensor self not None, *sizes, size=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """`ones`, with this tensor's dtype and device."""
    _span = watch.span("new_ones", self)
    tensor = filled(beside(self, sizes, size, dtype, device), True)
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def new_full(
    Tensor self not None, size, fill_value, *, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """`full`, with this tensor's dtype and device."""
    _span = watch.span("new_full", self)
    tensor = filled(beside(self, (size,), None, dtype, device), number_of(fill_value))
    return deliver(tensor, requires_grad, None, layout, pin_memory)


def new_tensor(Tensor self not None, data, *, dtype=None, device=None, requires_grad=False):
    """`tensor`, with this tensor's dtype and device."""
    _span = watch.span("new_tensor", self)
    tensor = copy_as_constant(data, dtype or self.dtype, self.device if device is None else device)
    return as_leaf(tensor, requires_grad)


def empty_strided(
    size, stride, *, dtype=None, layout=None, device=None, requires_grad=False, pin_memory=False
):
    """A tensor of unset values with the given strides."""
    _span = watch.span("empty_strided")
    cdef int64_t lengths[MAX_DIMS]
    cdef int code = dtype_code(dtype, default_code())
    count_elements(lengths, read_lengths(size, lengths))
    start, stop = span((size, stride, 0, dtype_of(code)))
    lengths[0] = (stop - start) // itemsize(code)
    storage = new_storage(resolve(device), count_elements(lengths, 1) * itemsize(code))
    tensor = window(storage, (size, stride, -start, dtype_of(code)))
    return deliver(tensor, requires_grad, None, layout, pin_memory)


cdef Tensor progression(
    object device, int64_t count, object start, object step, bint integers, last=None
):
    """In int64 or float64."""
    cdef Tensor tensor = allocate(resolve(device), INT64 if integers else FLOAT64, 1, &count)
    cdef Launch work
    cdef Word words[4]
    if integers:
        words[0].integer, words[1].integer = start, step
        begin(&work, basic(COUNT_INTEGERS), words, 2)
    else:
        words[0].real, words[1].real = start, step
        words[2].integer, words[3].real = last is not None, 0 if last is None else last
        begin(&work, basic(COUNT_REALS), words, 4)
    add(&work, tensor)
    if count:
        launch(&work, tensor.storage.device)
    return tensor


cdef Tensor in_dtype(Tensor fresh, int dtype):
    if fresh.array.dtype == dtype:
        return fresh
    return converted(fresh, fresh.storage.device, dtype, False)


cdef int check_ends(object first, object last, int dtype) except -1:
    for end in (first, last):
        check_fits(end, dtype)
        if dtype != BOOL and not DTYPES[dtype].is_signed and end <= -1:
            raise RuntimeError(
                f"value {end} cannot be converted to type {DTYPES[dtype].name.decode()} without "
                "overflow"
            )
    return 0


def arange(
    start=None, end=None, step=1, *, out=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """The numbers from `start` up to but not including `end`, `step` apart."""
    _span = watch.span("arange")
    if start is None or end is None:
        start, end = 0, start if end is None else end
    start, end, step = number_of(start), number_of(end), number_of(step)
    integers = isinstance(start, int) and isinstance(end, int) and isinstance(step, int)
    if step == 0:
        raise RuntimeError("step must be nonzero")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if (end - start) * step < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    count = -((start - end) // step) if integers else math.ceil((end - start) / step)
    if count >> 56:
        raise RuntimeError(f"invalid size: arange would have {count} elements")
    values = progression(device, count, start, step, integers)
    cdef int code = dtype_code(dtype, INT64 if integers else default_code())
    if count:
        check_ends(start, start + (count - 1) * step, code)
    return deliver(in_dtype(values, code), requires_grad, out, layout, pin_memory)


def linspace(
    start, end, steps, *, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False,
):
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    _span = watch.span("linspace")
    start, end = number_of(start), number_of(end)
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")
    cdef int code = promote(number_code(start), promote(number_code(end), default_code()))
    if code >= COMPLEX64 > dtype_code(dtype, code):
        raise RuntimeError(f"linspace(): complex ends do not fit {dtype}")
    check_ends(start, end if steps > 1 else start, dtype_code(dtype, code))
    if code >= COMPLEX64 or operator.index(steps) < 2:
        tensor = from_data(np.linspace(start, end, steps), dtype or dtype_of(code), resolve(device))
    else:
        step = (float(end) - float(start)) / (steps - 1)
        tensor = progression(device, steps, start, step, False, end)
        tensor = in_dtype(tensor, dtype_code(dtype, code))
    return deliver(tensor, requires_grad, out, layout, pin_memory)


def logspace(
    start, end, steps, base=10.0, *, out=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """`base` to the powers of `linspace(start, end, steps)`."""
    _span = watch.span("logspace")
    powers = linspace(start, end, steps, device=device)
    wide = ops.dtypes["complex128" if powers.is_complex() else "float64"]
    values = ops.pow(base, linspace(start, end, steps, dtype=wide, device=powers.device))
    return deliver(values.to(dtype or powers.dtype), requires_grad, out, layout, pin_memory)


def eye(
    n, m=None, *, out=None, dtype=None, layout=None, device=None, requires_grad=False,
    pin_memory=False,
):
    """A matrix with ones on its diagonal and zeros elsewhere."""
    _span = watch.span("eye")
    tensor = zeros(n, n if m is None else m, dtype=dtype, device=device)
    fill(<Tensor>ops.diagonal(tensor), True)
    return deliver(tensor, requires_grad, out, layout, pin_memory)


for each in (new_empty, new_zeros, new_ones, new_full, new_tensor):
    install(each.__name__, each)
for each in (
    empty, zeros, ones, full, empty_like, zeros_like, ones_like, full_like, empty_strided, arange,
    linspace, eye,
):
    setattr(ops, each.__name__, each)
