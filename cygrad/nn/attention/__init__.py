"""Choices about `scaled_dot_product_attention`."""

import contextlib
import enum
from collections.abc import Iterator

from cygrad.nn.attention import bias

__all__ = ["SDPBackend", "bias", "sdpa_kernel"]
__dir__ = __all__.copy


class SDPBackend(enum.Enum):
    """PyTorch's ways to compute attention. All give one result, which cygrad computes one way."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | list[SDPBackend], set_priority: bool = False
) -> Iterator[dict[str, bool]]:
    """Allow some ways. cygrad's is differentiable to any order, so it serves for each."""
    chosen = [backends] if isinstance(backends, SDPBackend) else list(backends)
    if not chosen or not all(isinstance(each, SDPBackend) for each in chosen):
        raise ValueError(f"expected one or more of SDPBackend, but got {backends!r}")
    yield {}
