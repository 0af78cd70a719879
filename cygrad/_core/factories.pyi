from collections.abc import Sequence
from typing import Any

from cygrad._core.devices import device as _Device
from cygrad._core.dtypes import dtype as _DType
from cygrad._core.tensor import Tensor

def empty(
    *sizes: int | Sequence[int],
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def zeros(
    *sizes: int | Sequence[int],
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def ones(
    *sizes: int | Sequence[int],
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def empty_like(
    input: Tensor,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def zeros_like(
    input: Tensor,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def ones_like(
    input: Tensor,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def full(
    size: Sequence[int],
    fill_value: Any,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def full_like(
    input: Tensor,
    fill_value: Any,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def arange(
    start: Any = None,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def linspace(
    start: Any,
    end: Any,
    steps: int,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def logspace(
    start: Any,
    end: Any,
    steps: int,
    base: float = 10.0,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor: ...
