from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.transforms.levels import Level

def ranks_in(values: tuple[Any, ...]) -> list[int]: ...
def on_whole_batch(
    kernel: Callable[..., Any] | None,
    levels: tuple[Level, ...],
    args: tuple[Any, ...],
    ndim: int = 0,
) -> Any: ...
def shifted_dims(dims: int | Sequence[int] | None, ndim: int, count: int) -> Any: ...
