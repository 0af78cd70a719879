"""The methods of `Tensor` that are not operators: conversion, layout and Python's protocols."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cygrad._core.autograd.tensor_methods import take_header
from cygrad._core.dispatch.loading import install_special_method
from cygrad._core.dispatch.modes import is_grad_enabled
from cygrad._core.registry import ops
from cygrad._core.tensor import conversion, formats, geometry, relocation
from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.devices import resolve_device
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import from_numpy_dtype, get_default_dtype
from cygrad._core.tensor.size import Size
from cygrad._core.tensor.tensor import Tensor, install
from cygrad._core.tensor.values import item, tolist
from cygrad._core.transforms.tangents import dual_levels_in

_PYTHON_TYPES = (bool, int, float, complex)
# `x.half()`, `x.cfloat()` and so on. The wider unsigned dtypes have no such method.
_CASTS = {
    dtype._word.lower().replace("complex", "c"): dtype
    for dtype in ops.dtypes.values()
    if not dtype._word.startswith("UInt")
}


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    install(function.__name__, function)
    return function


def _attribute(function: Callable[..., Any]) -> Callable[..., Any]:
    install(function.__name__, property(function))
    return function


@_method
def to(
    self: Tensor,
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """This tensor on a device, in a dtype, or like another tensor; itself if nothing changes.

    With `non_blocking`, a copy from pinned memory to a GPU does not wait. All others finish first.
    """
    if len(args) == 1 and not copy and device is dtype is memory_format is None:
        kind = type(args[0])
        if kind is DType:
            return self if args[0] is self.dtype else ops._to_copy(self, args[0])
        if (kind is Device or kind is str) and resolve_device(args[0]) is self.device:
            return self
    flags = []
    for each in args:
        if type(each) is DType or (type(each) is type and each in _PYTHON_TYPES):
            if dtype is not None:
                raise TypeError(f"to() takes one dtype, but got {dtype} and {each}")
            dtype = each
        elif isinstance(each, Tensor):
            device, dtype = each.device, each.dtype
        elif isinstance(each, bool):
            flags.append(each)
        elif each is not None:
            device = each
    if dtype is None:
        dtype = self.dtype
    elif type(dtype) is not DType:
        if not (type(dtype) is type and dtype in _PYTHON_TYPES):
            raise TypeError(f"to(): dtype must be a cygrad.dtype, not {dtype!r}")
        dtype = from_numpy_dtype(np.dtype(dtype))
    device = self.device if device is None else resolve_device(device)
    may_queue = (non_blocking or flags[:1] == [True]) and device.type == "cuda"
    if may_queue and not self._is_sparse() and self.is_pinned():
        self = ops._upload(self, device).to(dtype)
    elif copy or flags[1:] == [True] or dtype is not self.dtype or device is not self.device:
        self = ops._to_copy(self, dtype, device)
    if memory_format is None or memory_format is formats.preserve_format:
        return self
    return self.contiguous(memory_format=memory_format)


def _cast(name: str, dtype: DType) -> Callable[..., Tensor]:
    def cast(self: Tensor, memory_format: Any = None) -> Tensor:
        if memory_format is not None:
            return to(self, dtype, memory_format=memory_format)
        return self if self.dtype is dtype else ops._to_copy(self, dtype)

    cast.__name__ = cast.__qualname__ = name
    cast.__doc__ = f"This tensor as {dtype}."
    return cast


@_method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor with the dtype and device of `other`."""
    if not isinstance(other, Tensor):
        raise TypeError(f"type_as() takes a Tensor, not {type(other).__name__}")
    return self if self.dtype is other.dtype and self.device is other.device else to(self, other)


@_method
def where(self: Tensor, condition: Tensor, other: Tensor | complex) -> Tensor:
    """This tensor where the condition holds, and `other` elsewhere."""
    return ops.where(condition, self, other)


@_method
def float_power_(self: Tensor, exponent: Tensor | complex) -> Tensor:
    """`pow_`, for a tensor that is in double precision already."""
    if self.dtype.to_real() is not ops.dtypes["float64"]:
        raise RuntimeError(f"float_power_ needs double precision, but the tensor has {self.dtype}")
    return ops.pow_(self, exponent)


@_method
def cpu(self: Tensor, memory_format: Any = None) -> Tensor:
    """This tensor in the host's memory."""
    return to(self, "cpu", memory_format=memory_format)


@_method
def cuda(
    self: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> Tensor:
    """This tensor on a GPU."""
    device = Device((self.device if self.is_cuda else "cuda") if device is None else device)
    if device.type != "cuda":
        raise RuntimeError(f"Invalid device, must be cuda device, but got {device}")
    return to(self, device=device, non_blocking=non_blocking, memory_format=memory_format)


@_method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A NumPy array over the same memory. `force` detaches and copies to the host as needed."""
    if force:
        self = self.detach().cpu()
    if not self.is_cpu:
        raise TypeError(
            f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() to copy "
            "the tensor to host memory first."
        )
    return conversion.share(self, "numpy")


@_method
def cupy(self: Tensor) -> Any:
    """A CuPy array over the same memory."""
    if not self.is_cuda:
        raise TypeError(f"can't convert a {self.device} tensor to cupy. Use Tensor.cuda() first.")
    return conversion.share(self, "cupy")


@_attribute
def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
    """Version 3 of the protocol by which CuPy, Numba and others share a GPU's memory."""
    if not self.is_cuda or self._is_sparse():
        raise AttributeError("only a dense tensor on a GPU has __cuda_array_interface__")
    if self.requires_grad or dual_levels_in(self):
        raise RuntimeError(
            "cannot share a tensor that requires grad or has a tangent; detach() it first"
        )
    is_bfloat = self.dtype is ops.dtypes["bfloat16"]
    array = conversion.share(self.view(ops.dtypes["uint16"]) if is_bfloat else self, "cupy")
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": "<V2" if is_bfloat else array.dtype.str,
        "data": (array.data.ptr if array.size else 0, conversion.offer(self)),
        "strides": None if self.is_contiguous() else array.strides,
        "stream": 1,  # The default one, which waits for cygrad's.
    }


@_attribute
def layout(self: Tensor) -> Any:
    """How the elements are stored: `strided`, or one of the sparse layouts."""
    return ops._layout_of(self) if self._is_sparse() else formats.strided


@_attribute
def is_sparse(self: Tensor) -> bool:
    """Whether the layout is `sparse_coo`."""
    return self._is_sparse() and self.layout is formats.sparse_coo


@_attribute
def is_sparse_csr(self: Tensor) -> bool:
    """Whether the layout is `sparse_csr`."""
    return self._is_sparse() and self.layout is formats.sparse_csr


@_attribute
def is_cuda(self: Tensor) -> bool:
    """Whether the tensor is on a GPU."""
    return self.device.type == "cuda"


@_attribute
def is_cpu(self: Tensor) -> bool:
    """Whether the tensor is in the host's memory."""
    return self.device.type == "cpu"


@_attribute
def is_meta(self: Tensor) -> bool:
    """Whether the tensor is on the meta device, where it has no values."""
    return self.device.type == "meta"


@_method
def get_device(self: Tensor) -> int:
    """The index of the tensor's GPU, or -1."""
    return -1 if self.device.index is None else self.device.index


@_attribute
def T(self: Tensor) -> Tensor:
    """A view with the dims in reverse order."""
    if self.ndim == 2:
        return ops.permute(self, (1, 0))
    if self.ndim > 2:
        warnings.warn("x.T reverses all dims; use x.mT for batches of matrices", stacklevel=2)
    return ops.permute(self, tuple(reversed(range(self.ndim))))


@_attribute
def mT(self: Tensor) -> Tensor:
    """A view with the last two dims swapped."""
    if self.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices.")
    return ops.transpose(self, -2, -1) if self.ndim else self


@_attribute
def mH(self: Tensor) -> Tensor:
    """The conjugate transpose of the last two dims."""
    return mT(self).conj()


@_attribute
def H(self: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if self.ndim > 2:
        raise RuntimeError("tensor.H is only supported on matrices; use tensor.mH for batches.")
    return mH(self)


@_attribute
def nbytes(self: Tensor) -> int:
    """The bytes in all elements."""
    if self._is_sparse():
        raise RuntimeError("a sparse tensor has no nbytes; ask its indices and its values")
    return self.numel() * self.element_size()


@_method
def is_contiguous(self: Tensor, memory_format: Any = formats.contiguous_format) -> bool:
    """Whether the elements lie without gaps, in the order that the format names."""
    if memory_format is formats.contiguous_format or memory_format is formats.preserve_format:
        return geometry.is_row_major(self)
    ranks = {formats.channels_last: 4, formats.channels_last_3d: 5}
    if ranks.get(memory_format, self.ndim) != self.ndim:
        return False
    shape, strides, step = self.shape, self.stride(), 1
    for dim in reversed(formats.dim_order(memory_format, self.ndim)):
        if shape[dim] != 1 and strides[dim] != step:
            return 0 in shape
        step *= shape[dim]
    return True


def _refuse_tangents(tensor: Tensor, action: str) -> None:
    if dual_levels_in(tensor):
        raise RuntimeError(f"cannot {action} a tensor that has a tangent; detach() it first")


def _refuse_history(tensor: Tensor, action: str) -> None:
    if tensor.requires_grad:
        raise RuntimeError(
            f"cannot {action} variables that require grad; detach() the tensor first"
        )


@_method
def resize_(self: Tensor, *sizes: Any, memory_format: Any = None) -> Tensor:
    """Take a new contiguous shape over the same memory. If that has to grow, its views follow."""
    shape = Size(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes)
    if shape == self.shape and memory_format is None:
        return self
    _refuse_history(self, "resize")
    _refuse_tangents(self, "resize")
    if self._is_batched():
        raise RuntimeError("vmap: a batched tensor cannot be resized")
    resized = ops.empty(shape, dtype=self.dtype, device=self.device, memory_format=memory_format)
    strides, needed = resized.stride(), resized.nbytes
    del resized
    if needed and needed > geometry.all_bytes(self).numel() - geometry.geometry_of(self).offset:
        if self.is_shared():
            raise RuntimeError("memory that is shared between processes cannot grow; clone() it")
        relocation.grow(self, geometry.geometry_of(self).offset + needed)
    return take_header(self, self.detach().as_strided(shape, strides))


@_method
def resize_as_(self: Tensor, other: Tensor, *, memory_format: Any = None) -> Tensor:
    """`resize_` to the shape of `other`."""
    return resize_(self, other.shape, memory_format=memory_format)


@_method
def set_(
    self: Tensor,
    source: Tensor | None = None,
    storage_offset: int = 0,
    size: Any = None,
    stride: Any = None,
) -> Tensor:
    """Share the memory of `source`, in its shape or in the one given. With none, become empty."""
    source = self.new_empty(0) if source is None else source
    if hasattr(source, "_as"):  # A storage.
        source = source._as(self.dtype)
    if (source.dtype, source.device) != (self.dtype, self.device):
        raise RuntimeError(
            f"Could not set tensor of {source.dtype} on {source.device} to a tensor of "
            f"{self.dtype} on {self.device}"
        )
    if is_grad_enabled() or self.grad_fn is not None:
        _refuse_history(self, "set_")
    if is_grad_enabled():
        _refuse_history(source, "share the memory of")
    _refuse_tangents(self, "set_")
    _refuse_tangents(source, "share the memory of")
    source = source.detach()
    if size is not None:
        stride = ops.empty(size, dtype=bool).stride() if stride is None else stride
        source = source.as_strided(size, stride, source.storage_offset() + storage_offset)
    elif storage_offset or stride is not None:
        raise TypeError("set_() takes a storage offset or strides only together with a size")
    return take_header(self, source)


def _from_arguments(*args: Any, device: Any = None) -> Tensor:
    if len(args) == 1 and isinstance(args[0], Tensor):
        return ops.alias(args[0].to(device=device))
    if len(args) == 1 and isinstance(args[0], (float, complex, np.inexact)):
        raise TypeError("Tensor() takes lengths or a sequence; tensor() takes a single number")
    if len(args) == 1 and not isinstance(args[0], (int, np.integer, Size)):
        return conversion.tensor(args[0], dtype=get_default_dtype(), device=device)
    return ops.empty(*(args or (0,)), device=device)


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(ops.unbind(self))


@_method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0)


@_method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool(ops.eq(self, element).any())


@_method
def __repr__(self: Tensor) -> str:
    from cygrad._core.tensor.printing import format_tensor  # noqa: PLC0415

    if self._is_batched():
        return f"BatchedTensor(shape={list(self.shape)}, dtype={self.dtype})"
    return format_tensor(self)


@_method
def __format__(self: Tensor, format_spec: str) -> str:
    return (
        format(self.item(), format_spec) if self.ndim == 0 else object.__format__(self, format_spec)
    )


@_method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    import copy  # noqa: PLC0415

    if not self.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) support the deepcopy "
            "protocol; detach() this one first"
        )
    _refuse_tangents(self, "deepcopy")
    if self._is_batched():
        raise RuntimeError("vmap: a batched tensor cannot be deep-copied; clone() it")
    if self._is_sparse():
        made = Tensor._make_subclass(type(self), self.detach().clone(), self.requires_grad)
    else:
        # Tensors that share memory go on sharing it.
        memory = geometry.all_bytes(self)
        address = memory._storage_id() if self.is_meta else memory.data_ptr()
        key = ("cygrad memory", self.device, address, len(memory))
        if key not in memo:
            memo[key] = memory.clone(), memory  # Holding the original keeps its address from reuse.
        made = _rebuild(type(self), memo[key][0], geometry.geometry_of(self), self.requires_grad)
    memo[id(self)] = made
    made.grad = copy.deepcopy(self.grad, memo)
    vars(made).update(copy.deepcopy(vars(self), memo))
    return made


@_method
def __copy__(self: Tensor) -> Tensor:
    made = Tensor._make_subclass(type(self), self, self.requires_grad)
    vars(made).update(vars(self))
    return made


def _rebuild(cls: type, memory: Tensor, place: Any, requires_grad: bool) -> Tensor:
    return Tensor._make_subclass(cls, ops._strided_view(memory, place), requires_grad)


def _unpickle(cls: type, array: Any, device: str, requires_grad: bool, dtype: Any = None) -> Tensor:
    # Pickles name this function, so it keeps its name and arguments.
    return Tensor._make_subclass(cls, conversion.unpacked(array, device, dtype), requires_grad)


class _OwnClass(str):
    def __reduce__(self) -> tuple[Any, ...]:
        import pkgutil  # noqa: PLC0415

        return pkgutil.resolve_name, (str(self),)


def _picklable(cls: type) -> Any:
    """Under the launcher, a class of cygrad names `torch` as its home. Its pickle must not."""
    package, dot, rest = cls.__module__.partition(".")
    return _OwnClass(f"cygrad{dot}{rest}:{cls.__name__}") if package == "torch" else cls


def _unpickle_sparse(cls: type, layout: Any, parts: Any, requires_grad: bool) -> Tensor:
    # Pickles name this function too.
    return Tensor._make_subclass(cls, ops._sparse_from_parts(layout, parts), requires_grad)


@_method
def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    if self._is_sparse():
        parts = _picklable(type(self)), self.layout, ops._sparse_parts(self), self.requires_grad
        return _unpickle_sparse, parts, self.__getstate__()
    array, device, dtype = conversion.packed(self, protocol >= 5)
    arguments = _picklable(type(self)), array, device, self.requires_grad, dtype
    return _unpickle, arguments, self.__getstate__()


def _reflected(name: str) -> Callable[[Tensor, Any], Tensor]:
    return lambda self, other: getattr(ops, name)(other, self)


def _install_operators() -> None:
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        install_special_method(f"__{name}__", name)
    for symbol in ("and", "or", "xor"):
        for form in (f"__{symbol}__", f"__r{symbol}__", f"__i{symbol}__"):
            install_special_method(form, f"bitwise_{symbol}", form.startswith("__i"))
    names = {"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"}
    for symbol in ("add", "sub", "mul", "pow", *names):
        install_special_method(f"__i{symbol}__", names.get(symbol, symbol), in_place=True)
    for symbol, name in (("lshift", "bitwise_left_shift"), ("rshift", "bitwise_right_shift")):
        install_special_method(f"__{symbol}__", name)
        install_special_method(f"__i{symbol}__", name, in_place=True)
        install(f"__r{symbol}__", _reflected(name))
    install_special_method("__abs__", "abs")
    install_special_method("__invert__", "bitwise_not")
    install("__pos__", lambda self: self)
    install("__rdiv__", Tensor.__rtruediv__)
    install("__hash__", object.__hash__)


def _part(name: str, doc: str) -> property:
    def view(self: Tensor) -> Any:
        return getattr(ops, name)(self)

    return property(view, lambda self, value: view(self).__setitem__(..., value), doc=doc)


_install_operators()
for _name, _dtype in _CASTS.items():
    install(_name, _cast(_name, _dtype))
install("real", _part("real", "A view of the real parts."))
install("imag", _part("imag", "A view of the imaginary parts of a complex tensor."))
install("item", item)
install("tolist", tolist)
install("ndimension", Tensor.dim)
install("nelement", Tensor.numel)
install("itemsize", property(Tensor.element_size))
for _name in ("quantized", "nested", "mkldnn", "mps", "xpu", "xla"):
    install(f"is_{_name}", False)
install("_from_arguments", staticmethod(_from_arguments))
