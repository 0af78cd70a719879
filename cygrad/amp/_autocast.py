"""Regions in which operators cast their arguments, as the table's `autocast` keys say."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

import cygrad
from cygrad._backends import cuda
from cygrad._core import trees
from cygrad._core.dispatch import casting


class _Open(threading.local):
    """Kept by thread, so that one `autocast` can be entered by several, and recursively."""

    def __init__(self) -> None:
        self.outer: list[Any] = []


_open = _Open()


def lacks_gpu(device_type: str) -> bool:
    return cygrad.device(device_type).type == "cuda" and cuda.unavailable_reason() is not None


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` serves this type of device: "cpu" and "cuda"."""
    return cygrad.device(device_type).type in casting.DEVICE_TYPES


class autocast(contextlib.ContextDecorator):
    """A block or a decorator in which operators on one type of device choose their own precision.

    Products, convolutions and attention cast to `dtype`: by default bfloat16 on "cpu" and float16
    on "cuda". Operators that need range, such as the losses, cast to float32. Nothing casts
    float64, or in place, or with `out=`. With `cache_enabled`, the default, a weight is cast once
    until it changes or the outermost block ends.
    """

    def __init__(
        self,
        device_type: str,
        dtype: cygrad.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"device_type must be a string such as 'cuda', not {device_type!r}")
        if not (dtype is None or isinstance(dtype, cygrad.dtype)):
            raise TypeError(f"dtype must be a cygrad.dtype, not {dtype!r}")
        self.device = cygrad.device(device_type).type
        self._is_served = is_autocast_available(self.device)
        if enabled and not self._is_served:
            raise RuntimeError(f"autocast serves 'cpu' and 'cuda', not {device_type!r}")
        if dtype is None and self._is_served:
            dtype = casting.get_dtype(self.device)
        if enabled and lacks_gpu(device_type):
            warnings.warn("autocast is disabled, since CUDA is not available", stacklevel=2)
            enabled = False
        elif enabled and dtype not in (cygrad.float16, cygrad.bfloat16):
            warnings.warn(f"autocast is disabled, since it cannot cast to {dtype}", stacklevel=2)
            enabled = False
        self.fast_dtype: Any = dtype
        self._enabled = bool(enabled)
        self._cache_enabled = casting.settings.caches if cache_enabled is None else cache_enabled

    def __enter__(self) -> Self:
        _open.outer.append(casting.current())
        if self._is_served:
            casting.choose(self.device, self._enabled, self.fast_dtype)
        casting.settings.caches = bool(self._cache_enabled)
        casting.settings.depth += 1
        return self

    def __exit__(self, *error: object) -> None:
        casting.restore(_open.outer.pop())
        casting.settings.depth -= 1
        if casting.settings.depth <= 0:
            casting.settings.weights.clear()


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: cygrad.dtype | None = None,
) -> Any:
    """Marks a `Function.forward`, so that a backward under `custom_bwd` casts as it did.

    With `cast_inputs`, in an enabled `autocast` it gets its floating tensors in that dtype, and
    both run with casting off.
    """
    kind = cygrad.device(device_type).type
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(value: cygrad.Tensor) -> cygrad.Tensor:
        if value.device.type != kind:
            return value
        return value.to(cast_inputs) if value.is_floating_point() and value.itemsize < 8 else value

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = cygrad.is_autocast_enabled(kind)
        ctx._dtype = casting.get_dtype(kind) if is_autocast_available(kind) else None
        ctx._fwd_used_autocast = enabled and cast_inputs is None
        if cast_inputs is None or not enabled:
            return fwd(ctx, *args, **kwargs)
        args, kwargs = trees.map_tensors(cast, (args, kwargs))
        with autocast(kind, enabled=False):
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Marks a `Function.backward` that casts as its forward did, which needs `custom_fwd`."""
    cygrad.device(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any, **kwargs: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *grads, **kwargs)

    return backward
