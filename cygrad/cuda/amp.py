"""The older spelling of `cygrad.amp`, in which the device is always "cuda"."""

from collections.abc import Callable
from typing import Any

import cygrad
from cygrad import amp

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]
__dir__ = __all__.copy


class autocast(amp.autocast):
    """`amp.autocast` for "cuda"."""

    def __init__(
        self, enabled: bool = True, dtype: cygrad.dtype = cygrad.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`amp.GradScaler` for "cuda"."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        super().__init__(
            "cuda", init_scale, growth_factor, backoff_factor, growth_interval, enabled
        )


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, cast_inputs: cygrad.dtype | None = None
) -> Any:
    """`amp.custom_fwd` for "cuda"."""
    return amp.custom_fwd(fwd, device_type="cuda", cast_inputs=cast_inputs)


def custom_bwd(bwd: Callable[..., Any]) -> Any:
    """`amp.custom_bwd` for "cuda"."""
    return amp.custom_bwd(bwd, device_type="cuda")
