from typing import Self, final

from cygrad._core.dispatch.declaration import Declaration

@final
class Shard: ...

@final
class Operator:
    name: str
    declaration: Declaration
    def __new__(cls, shard: Shard | None, declaration: Declaration) -> Self: ...

def kernel_sources() -> list[tuple[str, str, int, tuple[int, ...]]]: ...

class TypeCode:
    mask: int
    integer: int
    integer_list: int
