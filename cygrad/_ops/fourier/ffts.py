"""Discrete Fourier transforms. The three kernels count their dims from the end."""

import math
from collections.abc import Sequence
from typing import Any

from cygrad._core.dispatch.host import on_arrays
from cygrad._core.registry import ops
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.copies.shapes import distinct_dims
from cygrad._ops.fourier import fft_libraries
from cygrad._ops.precision import is_half

Lengths = Sequence[int] | None
# The adjoint of a transform is the opposite transform with the scale where the first had it.
_OPPOSITE = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _launch(
    name: str, out: Tensor, tensor: Tensor, lengths: Lengths, dims: Sequence[int], norm: str
) -> Tensor:
    # CuPy's own scaling would flush denormals.
    asked = norm if not tensor.is_cuda else "forward" if name[0] == "i" else "backward"
    on_arrays(fft_libraries.transform, (out,), (tensor,), name, lengths, dims, asked)
    if asked != norm:
        points = math.prod(lengths or [tensor.shape[dim] for dim in dims])
        parts = ops.view_as_real(out) if out.is_complex() else out
        parts.div_(math.sqrt(points) if norm == "ortho" else points)
    return out


def _complex_dtype(tensor: Tensor) -> Any:
    return ops.promote_types(tensor.dtype, ops.dtypes["complex64"])


def _resized_shape(tensor: Tensor, dim: int, length: int) -> list[int]:
    shape = list(tensor.shape)
    shape[dim] = length
    return shape


def new_whole(tensor: Tensor) -> Tensor:
    return tensor.new_empty(tensor.shape, dtype=_complex_dtype(tensor))


def new_half(tensor: Tensor, dims: Sequence[int]) -> Tensor:
    shape = _resized_shape(tensor, dims[-1], tensor.shape[dims[-1]] // 2 + 1)
    return tensor.new_empty(shape, dtype=_complex_dtype(tensor))


def new_signal(half: Tensor, dims: Sequence[int], length: int) -> Tensor:
    return half.new_empty(_resized_shape(half, dims[-1], length), dtype=half.dtype.to_real())


def whole(tensor: Tensor, dims: Sequence[int], inverse: bool, norm: str) -> Tensor:
    if tensor.numel() == 0 or not dims:
        return tensor.to(_complex_dtype(tensor)).clone()
    return _launch("ifftn" if inverse else "fftn", new_whole(tensor), tensor, None, dims, norm)


def to_half(tensor: Tensor, dims: Sequence[int], norm: str) -> Tensor:
    out = new_half(tensor, dims)
    return _launch("rfftn", out, tensor, None, dims, norm) if tensor.numel() else out.zero_()


def from_half(tensor: Tensor, dims: Sequence[int], length: int, norm: str) -> Tensor:
    last = dims[-1]
    out = new_signal(tensor, dims, length)
    if tensor.numel() == 0:
        return out.zero_()
    if not tensor.is_cpu:
        # The imaginary parts that a real signal cannot have must be ignored, and cuFFT may not.
        tensor, dims = whole(tensor, dims[:-1], True, norm), (last,)
        for place in (0,) if length % 2 else (0, -1):
            tensor.imag.select(last, place).zero_()
    return _launch("irfftn", out, tensor, [out.shape[dim] for dim in dims], dims, norm)


def opposite(norm: str) -> str:
    return _OPPOSITE[norm]


def _weighted(half: Tensor, dim: int, length: int, weight: float) -> Tensor:
    """Scales the frequencies that stand for their mirror images too."""
    scaled = half.clone()
    scaled.narrow(dim, 1, (length - 1) // 2).mul_(weight)
    return scaled


def to_half_backward(grad: Tensor, shape: Sequence[int], dims: Sequence[int], norm: str) -> Tensor:
    length = shape[dims[-1]]
    return ops._irfft(_weighted(grad, dims[-1], length, 0.5), dims, length, _OPPOSITE[norm])


def from_half_backward(grad: Tensor, dims: Sequence[int], length: int, norm: str) -> Tensor:
    return _weighted(ops._rfft(grad, dims, _OPPOSITE[norm]), dims[-1], length, 2)


def resized(tensor: Tensor, dim: int, length: int) -> Tensor:
    """Cut at the end of `dim`, or filled up with zeros."""
    missing = length - tensor.size(dim)
    if missing > 0:
        return ops.cat([tensor, tensor.new_zeros(_resized_shape(tensor, dim, missing))], dim)
    return tensor.narrow(dim, 0, length) if missing else tensor


def _plan(name: str, tensor: Tensor, sizes: Lengths, dims: Lengths) -> tuple[list[int], list[int]]:
    """The dims, from the end, and the signal's length in each."""
    ndim = tensor.ndim
    if dims is None:
        if sizes is not None and len(sizes) > ndim:
            raise RuntimeError(
                f"{name}: got {len(sizes)} lengths for a tensor of {ndim} dimensions"
            )
        dims = range(-(ndim if sizes is None else len(sizes)), 0)
    if dims and not ndim:
        raise IndexError(f"{name}: Dimension specified as {dims[0]} but tensor has no dimensions")
    dims = [dim - ndim for dim in distinct_dims(dims, ndim)]
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"{name}: When given, dim and shape arguments must have the same length")
    lengths = [*map(tensor.size, dims)]
    if dims and name.startswith(("irfft", "hfft")):
        lengths[-1] = 2 * (lengths[-1] - 1)
    if sizes is not None:
        lengths = [own if size == -1 else size for own, size in zip(lengths, sizes, strict=True)]
    if lengths and min(lengths) < 1:
        raise RuntimeError(f"{name}: Invalid number of data points ({min(lengths)}) specified")
    return dims, lengths


def transform(name: str, tensor: Tensor, sizes: Lengths, dims: Lengths, norm: str | None) -> Tensor:
    """`name` is that of the transform along one dim."""
    norm = "backward" if norm is None else norm
    if norm not in _OPPOSITE:
        raise RuntimeError(f"{name}: Invalid normalization mode: {norm!r}")
    if not (tensor.is_floating_point() or tensor.is_complex()):
        tensor = tensor.to(get_default_dtype())
    if is_half(tensor):
        raise RuntimeError(f"{name}: Unsupported dtype {tensor.dtype}")
    dims, lengths = _plan(name, tensor, sizes, dims)
    if not dims and name not in ("fft", "ifft"):
        raise RuntimeError(f"{name} must transform at least one axis")
    halved = name in ("irfft", "hfft")
    for dim, length in () if sizes is None else zip(dims, lengths, strict=True):
        tensor = resized(tensor, dim, length // 2 + 1 if halved and dim == dims[-1] else length)
    if halved:
        tensor = tensor.to(_complex_dtype(tensor))
        if name == "hfft":
            tensor, norm = tensor.conj(), _OPPOSITE[norm]
        return ops._irfft(tensor, dims, lengths[-1], norm)
    if name in ("fft", "ifft"):
        return ops._fft(tensor, dims, name == "ifft", norm)
    if tensor.is_complex():
        raise RuntimeError(f"{name} expects a real input tensor, but got {tensor.dtype}")
    if name == "rfft":
        return ops._rfft(tensor, dims, norm)
    return ops._rfft(tensor, dims, _OPPOSITE[norm]).conj_physical()


def along(name: str, tensor: Tensor, length: int | None, dim: int, norm: str | None) -> Tensor:
    if length is not None and length < 1:
        raise RuntimeError(f"{name}: Invalid number of data points ({length}) specified")
    return transform(name, tensor, None if length is None else (length,), (dim,), norm)


def shift(tensor: Tensor, dims: Lengths, inverse: bool) -> Tensor:
    dims = range(tensor.ndim) if dims is None else dims
    if not dims:
        return tensor.clone()
    return tensor.roll([(tensor.size(dim) + inverse) // 2 for dim in dims], list(dims))
