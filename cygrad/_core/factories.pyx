"""New tensors of a given shape."""

from libc.stdint cimport int64_t

import math

import numpy as np

from cygrad._backends.interface cimport COMPLEX64, INT64, MAX_DIMS, itemsize
from cygrad._core cimport watch
from cygrad._core.conversion cimport as_leaf, dtype_code, from_data
from cygrad._core.devices cimport resolve
from cygrad._core.dtypes cimport default_code, dtype_of, number_code, promote
from cygrad._core.geometry cimport window
from cygrad._core.layout cimport allocate_like, check_fits, fill
from cygrad._core.levels cimport allocate_batch, levels_in, lower
from cygrad._core.size cimport count_elements, read_lengths
from cygrad._core.storage cimport new_storage
from cygrad._core.tensor cimport allocate

from cygrad._core.formats import contiguous_format, preserve_format, strided
from cygrad._core.geometry import span
from cygrad._core.modes import is_grad_enabled
from cygrad._core.registry import ops
from cygrad._core.tangents import dual_levels_in
from cygrad._core.tensor import install


cdef Tensor make(tuple sizes, int dtype, object device, dict options):
    """A tensor of unset values, whose shape is given as separate lengths or as one sequence."""
    cdef int64_t shape[MAX_DIMS]
    lengths = sizes
    if not sizes:
        if "size" not in options:
            raise TypeError("missing 1 required argument: 'size'")
        lengths = options.pop("size")
    elif len(sizes) == 1 and isinstance(sizes[0], (tuple, list)):
        lengths = sizes[0]
    tensor = allocate(resolve(device), dtype, read_lengths(lengths, shape), shape)
    if options and (form := options.pop("memory_format", None)) is not None:
        return ops.contiguous(tensor, memory_format=form)
    return tensor


cdef Tensor make_like(Tensor model, object dtype, object device, dict options):
    form = options.pop("memory_format", None) if options else None
    place = model.storage.device if device is None else resolve(device)
    cdef int code = dtype_code(dtype, model.array.dtype)
    if model.batch is not None:
        element = allocate(place, code, model.array.ndim, model.array.shape)
        return allocate_batch(element, levels_in(model))
    if form is None or form is preserve_format:
        return allocate_like(place, code, &model.array)
    tensor = allocate(place, code, model.array.ndim, model.array.shape)
    return tensor if form is contiguous_format else ops.contiguous(tensor, memory_format=form)


cdef Tensor deliver(Tensor tensor, object requires_grad, dict options):
    """Finish a factory's call with its rarer options: `out`, `layout` and `pin_memory`."""
    if options:
        out = options.pop("out", None)
        if options.pop("layout", None) not in (None, strided):
            raise NotImplementedError("only the strided layout is supported")
        if options.pop("pin_memory", False):
            raise NotImplementedError("pinned memory is not supported")
        if options:
            raise TypeError(f"got an unexpected keyword argument {next(iter(options))!r}")
        if out is not None:
            tensor = (<Tensor?>out).resize_(tensor.shape).copy_(tensor)
    return as_leaf(tensor, requires_grad)


cdef object number_of(object value):
    if isinstance(value, Tensor) and (
        value.requires_grad and is_grad_enabled() or dual_levels_in(value)
    ):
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


def empty(*sizes, dtype=None, device=None, requires_grad=False, **options):
    """A tensor whose values are not set."""
    _span = watch.span("empty")
    tensor = make(sizes, dtype_code(dtype, default_code()), device, options)
    return deliver(tensor, requires_grad, options)


def zeros(*sizes, dtype=None, device=None, requires_grad=False, **options):
    """A tensor of zeros."""
    _span = watch.span("zeros")
    tensor = make(sizes, dtype_code(dtype, default_code()), device, options)
    return deliver(filled(tensor, False), requires_grad, options)


def ones(*sizes, dtype=None, device=None, requires_grad=False, **options):
    """A tensor of ones."""
    _span = watch.span("ones")
    tensor = make(sizes, dtype_code(dtype, default_code()), device, options)
    return deliver(filled(tensor, True), requires_grad, options)


def full(size, fill_value, *, dtype=None, device=None, requires_grad=False, **options):
    """A tensor with one value everywhere, whose type gives the default dtype."""
    _span = watch.span("full")
    value = number_of(fill_value)
    tensor = make((size,), dtype_code(dtype, number_code(value)), device, options)
    return deliver(filled(tensor, value), requires_grad, options)


def empty_like(Tensor input not None, *, dtype=None, device=None, requires_grad=False, **options):
    """`empty`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("empty_like", input)
    return deliver(make_like(input, dtype, device, options), requires_grad, options)


def full_like(
    Tensor input not None, fill_value, *, dtype=None, device=None, requires_grad=False, **options
):
    """`full`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("full_like", input)
    tensor = filled(make_like(input, dtype, device, options), number_of(fill_value))
    return deliver(tensor, requires_grad, options)


def zeros_like(input, **options):
    """`zeros`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("zeros_like", input)
    return full_like(input, False, **options)


def ones_like(input, **options):
    """`ones`, with the shape, dtype, device and layout of `input`."""
    _span = watch.span("ones_like", input)
    return full_like(input, True, **options)


cdef Tensor beside(Tensor model, tuple sizes, object value, dict options):
    dtype, device = options.pop("dtype", None), options.pop("device", None)
    requires_grad = options.pop("requires_grad", False)
    tensor = make(
        sizes, dtype_code(dtype, model.array.dtype),
        model.storage.device if device is None else device, options,
    )
    if model.batch is not None:
        tensor = allocate_batch(tensor, levels_in(model))
    return deliver(tensor if value is None else filled(tensor, value), requires_grad, options)


def new_empty(Tensor self not None, *sizes, **options):
    """`empty`, with this tensor's dtype and device."""
    _span = watch.span("new_empty", self)
    return beside(self, sizes, None, options)


def new_zeros(Tensor self not None, *sizes, **options):
    """`zeros`, with this tensor's dtype and device."""
    _span = watch.span("new_zeros", self)
    return beside(self, sizes, False, options)


def new_ones(Tensor self not None, *sizes, **options):
    """`ones`, with this tensor's dtype and device."""
    _span = watch.span("new_ones", self)
    return beside(self, sizes, True, options)


def new_full(Tensor self not None, size, fill_value, **options):
    """`full`, with this tensor's dtype and device."""
    _span = watch.span("new_full", self)
    return beside(self, (size,), number_of(fill_value), options)


def new_tensor(Tensor self not None, data, *, dtype=None, device=None, requires_grad=False):
    """`tensor`, with this tensor's dtype and device."""
    _span = watch.span("new_tensor", self)
    tensor = from_data(data, dtype or self.dtype, self.device if device is None else device)
    return as_leaf(tensor, requires_grad)


def empty_strided(size, stride, *, dtype=None, device=None, requires_grad=False, **options):
    """A tensor of unset values with the given strides."""
    _span = watch.span("empty_strided")
    cdef int64_t lengths[MAX_DIMS]
    cdef int code = dtype_code(dtype, default_code())
    count_elements(lengths, read_lengths(size, lengths))
    start, stop = span((size, stride, 0, dtype_of(code)))
    lengths[0] = (stop - start) // itemsize(code)
    storage = new_storage(resolve(device), count_elements(lengths, 1) * itemsize(code))
    return deliver(window(storage, (size, stride, -start, dtype_of(code))), requires_grad, options)


def arange(
    start=None, end=None, step=1, *, dtype=None, device=None, requires_grad=False, **options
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
    values = np.arange(count, dtype=np.int64 if integers else np.float64)
    if start != 0 or step != 1:
        values *= step
        values += start
    cdef int code = dtype_code(dtype, INT64 if integers else default_code())
    return deliver(from_data(values, dtype_of(code), device), requires_grad, options)


def linspace(start, end, steps, *, dtype=None, device=None, requires_grad=False, **options):
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    _span = watch.span("linspace")
    start, end = number_of(start), number_of(end)
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")
    cdef int code = promote(number_code(start), promote(number_code(end), default_code()))
    if code >= COMPLEX64 > dtype_code(dtype, code):
        raise RuntimeError(f"linspace(): complex ends do not fit {dtype}")
    values = np.linspace(start, end, steps)
    return deliver(from_data(values, dtype or dtype_of(code), device), requires_grad, options)


def logspace(start, end, steps, base=10.0, *, dtype=None, requires_grad=False, **options):
    """`base` to the powers of `linspace(start, end, steps)`."""
    _span = watch.span("logspace")
    powers = linspace(start, end, steps, device=options.pop("device", None))
    wide = ops.dtypes["complex128" if powers.is_complex() else "float64"]
    values = ops.pow(base, linspace(start, end, steps, dtype=wide, device=powers.device))
    return deliver(values.to(dtype or powers.dtype), requires_grad, options)


def eye(n, m=None, *, dtype=None, device=None, requires_grad=False, **options):
    """A matrix with ones on its diagonal and zeros elsewhere."""
    _span = watch.span("eye")
    tensor = zeros(n, n if m is None else m, dtype=dtype, device=device)
    fill(<Tensor>ops.diagonal(tensor), True)
    return deliver(tensor, requires_grad, options)


for each in (new_empty, new_zeros, new_ones, new_full, new_tensor):
    install(each.__name__, each)
for each in (
    empty, zeros, ones, full, empty_like, zeros_like, ones_like, full_like, empty_strided, arange,
    linspace, eye,
):
    setattr(ops, each.__name__, each)
