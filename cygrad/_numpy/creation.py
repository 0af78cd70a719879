"""New tensors: like another, between two values, or from a constructor given `like=tensor`."""

from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._numpy import operands
from cygrad._numpy.operands import cast, constant, fixed, inexact, operand, promote, require
from cygrad._numpy.table import implements


def _ordered(tensor: Tensor, order: Any) -> Tensor:
    if order not in (None, "K", "A", "C", "F"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    if order == "F":
        backwards = tuple(reversed(range(tensor.ndim)))
        return tensor.permute(backwards).contiguous().permute(backwards)
    return tensor.contiguous() if order == "C" else tensor


def _classed(tensor: Tensor, subok: Any) -> Tensor:
    return tensor if subok or type(tensor) is Tensor else tensor.as_subclass(Tensor)


@implements("full_like")
def full_like(
    a: Tensor, fill_value: Any, dtype: Any = None, order: Any = "K", subok: Any = True,
    shape: Any = None, *, device: Any = None,
) -> Tensor:  # fmt: skip
    # It is made from `a`, so that under vmap there is one for each example to write to.
    made = ops.zeros_like(a) if shape is None else a.new_zeros(np.broadcast_shapes(shape))
    made = _ordered(cast(made, dtype), order).to(device=device)
    value = operand(fill_value) if np.ndim(fill_value) else promote(made, fill_value)[1]
    return _classed(made.copy_(value), subok)


def _filled_like(names: str, value: int) -> None:
    @implements(names)
    def filled_like(
        a: Tensor, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None,
        *, device: Any = None,
    ) -> Tensor:  # fmt: skip
        return full_like(a, value, dtype, order, subok, shape, device=device)


_filled_like("zeros_like empty_like", 0)
_filled_like("ones_like", 1)


@implements("copy")
def copy_of(a: Tensor, order: Any = "K", subok: Any = False) -> Tensor:
    return _classed(_ordered(a.clone(), order), subok)


@implements("astype", always=True)
def astype(x: Tensor, dtype: Any, *, copy: bool = True, device: Any = None) -> Tensor:
    return x.astype(dtype, copy=copy).to(device=device)


@implements("array", always=True)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: Any = False,
    ndmin: int = 0,
) -> Tensor:  # fmt: skip
    plain = not any(isinstance(each, Tensor) for each in operands.leaves(object))
    # Numbers go straight to a dtype that is asked for, and not by way of the tensors' precision.
    made = constant(object) if plain and dtype is not None else operand(object)
    made = _ordered(cast(made, dtype), order)
    if copy is False and made is not object:
        raise ValueError("this cannot become a tensor without a copy")
    made = made.clone() if copy and isinstance(object, Tensor) else made
    if made.ndim < ndmin:
        made = made.reshape((1,) * (ndmin - made.ndim) + tuple(made.shape))
    return _classed(made, subok)


@implements("asarray asanyarray", always=True)
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Tensor:
    return array(a, dtype, copy=copy, order=order, subok=True).to(device=device)


@implements("ascontiguousarray", always=True)
def ascontiguousarray(a: Any, dtype: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements("asfortranarray", always=True)
def asfortranarray(a: Any, dtype: Any = None) -> Tensor:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements("full", always=True)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Tensor:
    filled = array(fill_value, dtype).expand(np.broadcast_shapes(shape)).clone()
    return _ordered(filled, order).to(device=device)


def _made_by_numpy(name: str) -> None:
    @implements(name, always=True)
    def made(*args: Any, **kwargs: Any) -> Tensor:
        args = fixed(args, "the arguments")
        options = {key: fixed(each, key) for key, each in kwargs.items()}
        return constant(getattr(np, name)(*args, **options))


for _name in ("zeros", "ones", "empty", "eye", "identity", "tri", "arange"):
    _made_by_numpy(_name)


@implements("linspace")
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, retstep: Any = False,
    dtype: Any = None, axis: int = 0, *, device: Any = None,
) -> Any:  # fmt: skip
    start, stop = ops.broadcast_tensors([inexact(each) for each in promote(start, stop)])
    shares, share = np.linspace(0, 1, num, endpoint, retstep=True)
    along = constant(shares).to(start.dtype.to_real()).reshape((num,) + (1,) * start.ndim)
    found = ops.where(along == 1, stop, start + along * (stop - start)).movedim(0, axis)
    if dtype is not None and not operands.is_inexact(cast(along, dtype)):
        found = found.floor()
    found = cast(found, dtype).to(device=device)
    return (found, (stop - start) * float(share)) if retstep else found


@implements("logspace")
def logspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, base: Any = 10.0,
    dtype: Any = None, axis: int = 0,
) -> Tensor:  # fmt: skip
    start, stop, base = ops.broadcast_tensors(promote(start, stop, base))
    return cast((base ** linspace(start, stop, num, endpoint)).movedim(0, axis), dtype)


@implements("geomspace")
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    start, stop = (inexact(each) for each in promote(start, stop))
    require(dtype is None or start.is_complex() == cast(start, dtype).is_complex(), "that dtype")
    if not (start * stop)._is_batched() and ((start == 0) | (stop == 0)).any():
        raise ValueError("a geometric sequence cannot include zero")
    found = start * linspace(0, (stop / start).log(), num, endpoint).exp()
    if endpoint and num > 1:
        found = ops.cat([found[:-1], stop.expand(found[-1:].shape)])
    return cast(found.movedim(0, axis), dtype)
