"""The functions of `np.fft`, for cygrad's arrays."""

from typing import Any

import numpy as np

from cygrad.numpy._namespace import counterpart_in

__all__: list[str] = []
__dir__ = __all__.copy


def __getattr__(name: str) -> Any:
    return counterpart_in(np.fft, globals(), name)
