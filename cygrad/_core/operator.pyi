from cygrad._core.declaration import Declaration

class Shard: ...

class Operator:
    name: str
    declaration: Declaration
    def __init__(self, shard: Shard | None, declaration: Declaration) -> None: ...

def kernel_sources() -> list[tuple[str, str, int, tuple[int, ...]]]: ...
