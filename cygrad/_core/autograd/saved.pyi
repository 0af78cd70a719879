from collections.abc import Callable
from typing import Any, final

from cygrad._core.tensor.tensor import Tensor

def without_history(tensor: Tensor) -> Tensor: ...

@final
class SavedVariable:
    data: Any
    unpack_hook: Callable[..., Any] | None
    def register_hooks(
        self, pack_hook: Callable[..., Any], unpack_hook: Callable[..., Any]
    ) -> None: ...
