from collections.abc import Callable
from typing import Any, final

@final
class Widened:
    def __new__(cls, function: Callable[..., Any]) -> Widened: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
