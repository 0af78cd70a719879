"""Regions of automatic casting. cygrad has only those that cast nothing."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

import cygrad
from cygrad._backends import cuda


def lacks_gpu(device_type: str) -> bool:
    return cygrad.device(device_type).type == "cuda" and cuda.unavailable_reason() is not None


def is_autocast_available(device_type: str) -> bool:
    """False: `autocast` cannot be enabled on any device."""
    cygrad.device(device_type)
    return False


class autocast(contextlib.ContextDecorator):
    """A block or a decorator in which operators keep the dtypes of their arguments.

    It raises where PyTorch would cast. Where PyTorch warns and casts nothing, as for "cuda"
    without a GPU or for a dtype that is not narrow, so does this.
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
        self.device = cygrad.device(device_type).type
        if not enabled:
            return
        if lacks_gpu(device_type):
            warnings.warn("autocast is disabled, since CUDA is not available", stacklevel=2)
        elif dtype not in (None, cygrad.float16, cygrad.bfloat16):
            warnings.warn(f"autocast is disabled, since it cannot cast to {dtype}", stacklevel=2)
        else:
            raise NotImplementedError(
                "cygrad lacks automatic casting. Pass enabled=False to compute in the tensors' "
                "own dtypes, or cast the model with half()"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: cygrad.dtype | None = None,
) -> Any:
    """Marks a `Function.forward` whose inputs are cast in an enabled `autocast`, so never here."""
    cygrad.device(device_type)
    return fwd or functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Marks a `Function.backward` that casts as its forward did, which here is not at all."""
    cygrad.device(device_type)
    return bwd or functools.partial(custom_bwd, device_type=device_type)
