from typing import Any

class device:
    def __init__(self, type: str | int | device, index: int | None = None) -> None: ...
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
