from typing import Any

from cygrad._core.tensor.devices import device as _Device
from cygrad._core.tensor.dtypes import dtype as _DType
from cygrad._core.tensor.tensor import Tensor

def is_widened(tensor: Tensor) -> bool: ...
def from_numpy(ndarray: Any) -> Tensor: ...
def from_cupy(array: Any) -> Tensor: ...
def share(tensor: Tensor, method: str) -> Any: ...
def tensor(
    data: Any,
    *,
    dtype: _DType | None = None,
    device: _Device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor: ...
def as_tensor(
    data: Any, dtype: _DType | None = None, device: _Device | str | int | None = None
) -> Tensor: ...
