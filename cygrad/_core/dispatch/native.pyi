from collections.abc import Callable
from typing import Any, final

@final
class Native:
    def __new__(
        cls,
        name: str,
        letters: str,
        result_count: int,
        flags: int,
        allocate: Callable[..., Any] | None,
        decomposition: Callable[..., Any],
    ) -> Native: ...
    @property
    def name(self) -> str: ...
    @property
    def allocate(self) -> Callable[..., Any] | None: ...
    @property
    def decomposition(self) -> Callable[..., Any]: ...
    def __call__(self, *args: Any) -> Any: ...

def prefer_decompositions(wanted: bool) -> bool: ...
