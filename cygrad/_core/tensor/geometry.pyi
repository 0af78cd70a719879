from typing import NamedTuple

from cygrad._core.tensor.dtypes import dtype as _DType
from cygrad._core.tensor.tensor import Tensor

class Geometry(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: _DType

def geometry_of(tensor: Tensor) -> Geometry: ...
def span(geometry: Geometry) -> tuple[int, int]: ...
def all_bytes(tensor: Tensor) -> Tensor: ...
def is_row_major(tensor: Tensor) -> bool: ...
