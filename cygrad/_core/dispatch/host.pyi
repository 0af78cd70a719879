from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from cygrad._core.tensor.tensor import Tensor

_Outputs = TypeVar("_Outputs", bound=Sequence[Tensor | None])

def on_arrays(
    function: Callable[..., object],
    outputs: _Outputs,
    inputs: Sequence[Tensor | None],
    *constants: Any,
) -> _Outputs: ...
def require(
    holds: Tensor, error: type[Exception], message: str, *, waits: bool = False
) -> None: ...
def keep_eager(cause: str) -> None: ...
def warn(message: str, category: type[Warning] = ..., stacklevel: int = 1) -> None: ...
def to_host(tensor: Tensor) -> Tensor: ...
def require_zeros(
    statuses: Tensor, error: Callable[[Any, int, int], Exception], text: Any
) -> None: ...
