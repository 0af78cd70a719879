from collections.abc import Sequence
from typing import TypeAlias, TypedDict, Unpack

from cygrad._core.tensor import formats
from cygrad._core.tensor.devices import device as _Device
from cygrad._core.tensor.dtypes import dtype as _DType
from cygrad._core.tensor.tensor import Tensor

_Number: TypeAlias = complex | Tensor

class _Options(TypedDict, total=False):
    dtype: _DType | type | None
    layout: formats.layout | None
    device: _Device | str | int | None
    requires_grad: bool
    pin_memory: bool

class _WithOut(_Options, total=False):
    out: Tensor | None

class _WithFormat(_Options, total=False):
    memory_format: formats.memory_format | None

class _WithBoth(_WithOut, _WithFormat, total=False): ...

def empty(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[_WithBoth]
) -> Tensor: ...
def zeros(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[_WithOut]
) -> Tensor: ...
def ones(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[_WithOut]
) -> Tensor: ...
def full(size: Sequence[int], fill_value: _Number, **options: Unpack[_WithOut]) -> Tensor: ...
def empty_like(input: Tensor, **options: Unpack[_WithFormat]) -> Tensor: ...
def zeros_like(input: Tensor, **options: Unpack[_WithFormat]) -> Tensor: ...
def ones_like(input: Tensor, **options: Unpack[_WithFormat]) -> Tensor: ...
def full_like(input: Tensor, fill_value: _Number, **options: Unpack[_WithFormat]) -> Tensor: ...
def empty_strided(
    size: Sequence[int], stride: Sequence[int], **options: Unpack[_Options]
) -> Tensor: ...
def arange(
    start: _Number | None = None,
    end: _Number | None = None,
    step: _Number = 1,
    **options: Unpack[_WithOut],
) -> Tensor: ...
def linspace(start: _Number, end: _Number, steps: int, **options: Unpack[_WithOut]) -> Tensor: ...
def logspace(
    start: _Number, end: _Number, steps: int, base: float = 10.0, **options: Unpack[_WithOut]
) -> Tensor: ...
def eye(n: int, m: int | None = None, **options: Unpack[_WithOut]) -> Tensor: ...
