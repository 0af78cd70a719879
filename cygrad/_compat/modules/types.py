"""Names for type annotations."""

import builtins
import os
from collections.abc import Sequence
from typing import IO, TypeAlias

import cygrad

__all__ = ["Device", "FileLike", "Number"]
__dir__ = __all__.copy

Number: TypeAlias = int | float | bool
Device: TypeAlias = cygrad.device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
_Number = (int, float, bool)
_bool, _float, _int = builtins.bool, builtins.float, builtins.int
_device, _dtype, _layout = cygrad.device, cygrad.dtype, cygrad.layout
_size: TypeAlias = cygrad.Size | list[int] | tuple[int, ...]
_TensorOrTensors: TypeAlias = cygrad.Tensor | Sequence[cygrad.Tensor]
