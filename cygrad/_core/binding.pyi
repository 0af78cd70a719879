from collections.abc import Callable, Iterable
from typing import Any

from cygrad._core.operator import Operator

class Function:
    __name__: str
    def __init__(
        self,
        name: str,
        overloads: tuple[Operator, ...],
        in_place: bool = False,
        is_operator: bool = False,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    @property
    def _overloads(self) -> tuple[Operator, ...]: ...

class Method(Function):
    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]: ...

def call_overload(op: Operator, args: Iterable[Any]) -> Any: ...
