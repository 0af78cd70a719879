from collections.abc import Callable, Iterable
from inspect import Signature
from typing import Any, Self, final

from cygrad._core.dispatch.operator import Operator

class Function:
    __name__: str
    def __new__(
        cls,
        name: str,
        overloads: tuple[Operator, ...],
        in_place: bool = False,
        is_operator: bool = False,
    ) -> Self: ...
    @property
    def __signature__(self) -> Signature: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., Any]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    @property
    def _overloads(self) -> tuple[Operator, ...]: ...

@final
class Method(Function): ...

def call_overload(op: Operator, args: Iterable[Any]) -> Any: ...

other_spellings: list[Callable[[str, list[Any], dict[str, Any]], Any]]
