"""NumPy's arguments as tensors, tensors as NumPy's arguments, and writing to `out`."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cygrad._core.dispatch.modes import is_grad_enabled
from cygrad._core.registry import ops
from cygrad._core.tensor import conversion
from cygrad._core.tensor.dtypes import dtype as DType
from cygrad._core.tensor.dtypes import from_numpy_dtype, promote_types
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.tangents import dual_levels_in

NUMBERS = (bool, int, float, complex, np.bool_, np.number)
_CONTAINERS = (list, tuple, deque)
# The tensors and arrays of the running call, from which constants take device and precision.
_company: ContextVar[Sequence[Any]] = ContextVar("company")


class Unsupported(TypeError):
    """These arguments have no counterpart, although others of the same function do."""


class Exactly(list[Any]):
    """The company in a call on `cygrad.numpy`'s arrays, whose dtypes are NumPy's in every case."""


def is_exact() -> bool:
    return type(_company.get(None)) is Exactly


def is_pandas(value: Any) -> bool:
    return hasattr(type(value), "__pandas_priority__")


def leaves(value: Any) -> Iterator[Any]:
    """The tensors and arrays in nested sequences."""
    if isinstance(value, _CONTAINERS):
        for each in value:
            if not isinstance(each, NUMBERS):
                yield from leaves(each)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from leaves(value.tolist())
    elif isinstance(value, (Tensor, np.ndarray)):
        yield value
    elif is_pandas(value):
        yield from leaves(np.asarray(value))


def has_derivative(tensor: Tensor) -> bool:
    return (tensor.requires_grad and is_grad_enabled()) or bool(dual_levels_in(tensor))


def is_tracked(value: Any) -> bool:
    """Whether this is a tensor that an array cannot stand for."""
    return isinstance(value, Tensor) and (
        has_derivative(value) or value._is_batched() or value.is_cuda
    )


def among(company: Sequence[Any], function: Callable[..., Any], *args: Any) -> Any:
    """Call a function, whose constants are to suit the given tensors and arrays."""
    token = _company.set(company)
    try:
        return function(*args)
    finally:
        _company.reset(token)


def _tensors() -> Iterator[Tensor]:
    return (each for each in _company.get() if isinstance(each, Tensor))


def device() -> Any:
    return next((each.device for each in _tensors() if each.is_cuda), "cpu")


def _precision() -> DType:
    """The real dtype that Python's floats and integers take: that of the call, or else NumPy's."""
    if is_exact():
        return ops.dtypes["float64"]
    dtypes = [
        each.dtype if isinstance(each, Tensor) else from_numpy_dtype(each.dtype.newbyteorder("="))
        for each in _company.get()
        if isinstance(each, Tensor) or (each.dtype.char in "efdFD" and each.ndim)
    ]
    reals = [each.to_real() for each in dtypes if each.is_floating_point or each.is_complex]
    return reduce(promote_types, reals) if reals else ops.dtypes["float64"]


def _has_uint64() -> bool:
    return any(each.dtype is ops.dtypes["uint64"] for each in _company.get())


def constant(values: Any) -> Tensor:
    """A copy of an array, in its own dtype, on the device of the call."""
    array = np.asarray(values)
    # Few operators take uint64, so beside other dtypes it counts as int64 if it fits.
    if array.dtype == np.uint64 and not array.max(initial=0) >> 63 and not _has_uint64():
        array = array.astype(np.int64)
    try:
        return conversion.tensor(array, device=device())
    except (TypeError, OverflowError):
        raise Unsupported(f"a tensor cannot hold NumPy's {array.dtype}") from None


def operand(value: Any) -> Tensor:
    """Anything that NumPy takes for an array, as a tensor. Tensors inside keep their history."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise Unsupported("a tensor cannot hold the mask of a masked array")
    if is_pandas(value):
        value = np.asarray(value)
    if is_exact() and not any(isinstance(each, Tensor) for each in leaves(value)):
        return constant(value)
    if isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in "iu":
        return constant(value)
    if isinstance(value, np.ndarray) and (value.dtype == object or value.ndim == 0):
        value = value.tolist()
    if isinstance(value, Tensor):
        return value
    if isinstance(value, _CONTAINERS) and any(isinstance(each, Tensor) for each in leaves(value)):
        return ops.stack(promote_arrays(*value))
    made = constant(value)
    if isinstance(value, NUMBERS + _CONTAINERS) and is_inexact(made):
        return made.to(_precision().to_complex() if made.is_complex() else _precision())
    return made


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def inexact(tensor: Tensor) -> Tensor:
    return tensor if is_inexact(tensor) else tensor.to(_precision())


def _kind(dtype: DType) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else int(dtype._name != "bool")


def _fits(value: Any, dtype: DType) -> bool:
    return type(value) is int and (limits := np.iinfo(dtype._numpy)).min <= value <= limits.max


def promote(*values: Any) -> list[Tensor]:
    """Tensors of one dtype. 0-d tensors, and then numbers, count only if of a higher kind.

    Among integers all count but Python's own that fit, so that none wraps around. Beside
    floats, the user's integer tensors count as in NumPy, so that none is rounded.
    """
    tensors = [operand(each) for each in values]
    if len({each.dtype for each in tensors}) <= 1:
        return tensors
    if is_exact():
        pairs = zip(values, tensors, strict=True)
        kinds = [x if type(x) in (int, float, complex) else each.dtype._numpy for x, each in pairs]
        return [cast(each, np.result_type(*kinds)) for each in tensors]
    ranks: list[list[DType]] = [[], [], []]
    for value, tensor in zip(values, tensors, strict=True):
        ranks[0 if tensor.ndim else 1 if value is tensor else 2].append(tensor.dtype)
    dtype, *weaker = (reduce(promote_types, rank) for rank in ranks if rank)
    for other in weaker:
        if _kind(other) > _kind(dtype):
            dtype = dtype.to_complex() if dtype.is_floating_point else other
    for value, tensor in zip(values, tensors, strict=True):
        if _kind(dtype) == 1 and not _fits(value, dtype):
            dtype = promote_types(dtype, tensor.dtype)
        elif _kind(tensor.dtype) == 1 < _kind(dtype) and any(x is value for x in _tensors()):
            dtype = promote_types(dtype, from_numpy_dtype(np.result_type(tensor.dtype._numpy, "e")))
    return [each.to(dtype) for each in tensors]


def promote_arrays(*values: Any) -> list[Tensor]:
    """`promote`, where NumPy first makes an array of each value, so that no number is weak."""
    return promote(*map(operand, values)) if is_exact() else promote(*values)


def promote_exactly(*values: Any) -> list[Tensor]:
    """As NumPy promotes arrays, for positions such as times, which float32 would run together."""
    tensors = [
        operand(each) if any(isinstance(x, Tensor) for x in leaves(each)) else _plain(each)
        for each in values
    ]
    dtype = from_numpy_dtype(np.result_type(*(each.dtype._numpy for each in tensors)))
    return [each.to(dtype) for each in tensors]


def _plain(value: Any) -> Tensor:
    return constant(value) if isinstance(value, NUMBERS + _CONTAINERS) else operand(value)


def cast(tensor: Tensor, dtype: Any, casting: Any = "unsafe") -> Tensor:
    """The tensor in a dtype of NumPy's or cygrad's, if one is given."""
    if dtype is None:
        return tensor
    if not isinstance(dtype, DType):
        named = np.dtype(dtype)
        try:
            dtype = from_numpy_dtype(named)
        except TypeError:
            raise Unsupported(f"a tensor cannot hold NumPy's {named}") from None
    if not np.can_cast(tensor.dtype._numpy, dtype._numpy, casting):
        raise TypeError(f"cannot cast from {tensor.dtype} to {dtype} by the rule {casting!r}")
    return tensor.to(dtype)


def _mapped(value: Any, convert: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return convert(value)
    if isinstance(value, _CONTAINERS) and any(isinstance(each, Tensor) for each in leaves(value)):
        items = [_mapped(each, convert) for each in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def shared(value: Any) -> Any:
    """Tensors, however nested, as arrays over their memory. It raises for tracked ones."""
    return _mapped(value, Tensor.numpy)


def detached(value: Any) -> Any:
    """Tensors, however nested, as arrays of their values, for results that have no derivative."""
    return _mapped(value, lambda tensor: tensor.numpy(force=True))


def fixed(value: Any, name: str) -> Any:
    """`detached`, for an argument on which the result depends, but not differentiably here."""
    if any(isinstance(each, Tensor) and has_derivative(each) for each in leaves(value)):
        raise Unsupported(f"there is no gradient for {name}; detach() it")
    return detached(value)


def adopted(result: Any) -> Any:
    """NumPy's arrays and scalars in a result as tensors, as far as tensors can hold them."""
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(adopted, result))
    if type(result) is np.ndarray or isinstance(result, np.generic):
        try:
            return constant(result)
        except Unsupported:
            return result
    return result


def outline(tensor: Tensor) -> Any:
    """An array of the same shape and dtype with no memory, to ask NumPy about shapes."""
    return np.broadcast_to(np.zeros((), tensor.dtype._numpy), tuple(tensor.shape))


def positions(tensor: Tensor) -> Any:
    """The flat index of each element. What NumPy does to these tells where elements go."""
    return np.arange(tensor.numel()).reshape(tuple(tensor.shape))


def pick(tensor: Tensor, flat_indices: Any) -> Tensor:
    indices = constant(flat_indices)
    return tensor.reshape(-1)[indices.reshape(-1)].reshape(indices.shape)


def axes_of(tensor: Tensor, axis: Any) -> tuple[int, ...]:
    """Axes counted from the front. None means all, and an empty tuple none."""
    return tuple(range(tensor.ndim)) if axis is None else normalize_axis_tuple(axis, tensor.ndim)


def along(tensor: Tensor, axis: Any) -> tuple[Tensor, int]:
    """The tensor and one of its axes, where None means that it is flattened."""
    if axis is None:
        return tensor.reshape(-1), 0
    tensor = ops.atleast_1d(tensor)
    (axis,) = axes_of(tensor, axis)
    return tensor, axis


def span(tensor: Tensor, axis: int, *bounds: int | None) -> Tensor:
    return tensor[(slice(None),) * axis + (slice(*bounds),)]


def require(condition: bool, what: str) -> None:
    if not condition:
        raise Unsupported(f"{what} has no counterpart for tensors")


def refuse_array_target(target: Any, *sources: Tensor) -> None:
    if not isinstance(target, Tensor) and any(map(is_tracked, sources)):
        raise TypeError(
            "cannot write into a NumPy array from a tensor that has a gradient, a tangent or a "
            "vmap batch, or is on a GPU. Write `a = a + x` for `a += x`, make the target with "
            "np.zeros_like(x), or detach() the tensor."
        )


def write(result: Tensor, out: Any, casting: Any = "same_kind") -> Any:
    """The result, or `out` after the result has been written to it."""
    if out is None:
        return result
    if not isinstance(out, (Tensor, np.ndarray)):
        raise TypeError(f"out must be a tensor or an array, not {type(out).__name__}")
    if tuple(out.shape) != tuple(result.shape):
        raise ValueError(f"out has shape {tuple(out.shape)}, not {tuple(result.shape)}")
    refuse_array_target(out, result)
    if isinstance(out, Tensor):
        return out.copy_(cast(result, out.dtype, casting))
    np.copyto(out, result.numpy(), casting=casting)
    return out


def apart_from(value: Any, out: Any) -> Any:
    """A copy of what `out` will overwrite, since backward may need the old values."""
    if not isinstance(out, Tensor):
        return value
    memory = out._storage_id()
    return _mapped(value, lambda each: each.clone() if each._storage_id() == memory else each)
