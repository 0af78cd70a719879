from typing import Any, Self, final

@final
class device:
    def __new__(cls, type: str | int | device, index: int | None = None) -> Self: ...
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...
    @property
    def _backend(self) -> Any: ...

class Current:
    gpu: int

current: Current

def resolve_device(spec: device | str | int | None) -> device: ...
