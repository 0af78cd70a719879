from collections.abc import Iterable
from typing import Any

from cygrad._core.tensor import Tensor

def update_group(
    optimizer: Any, group: dict[str, Any], buffers: tuple[str, ...], counted: bool, shared: bool
) -> None: ...
def zero_grads(groups: Iterable[dict[str, Any]], set_to_none: bool) -> None: ...
def frozen_among(groups: Iterable[dict[str, Any]]) -> list[Tensor]: ...
