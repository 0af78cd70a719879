from typing import Self, final

from .context import Context

@final
class Chains:
    most_bytes: int
    def __new__(cls, context: Context) -> Self: ...
    def renew_credit(self) -> None: ...
    @property
    def nbytes(self) -> int: ...
