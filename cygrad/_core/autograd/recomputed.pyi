from typing import Any, Self, final

from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import Level

class Enough(BaseException): ...

@final
class Slots:
    def __len__(self) -> int: ...
    def drop_read(self) -> None: ...
    def drop_all(self) -> None: ...

@final
class Slot:
    region: Any
    origin: str
    second_origin: str
    position: int
    levels: tuple[Level, ...]
    version: int
    expected: int
    @property
    def description(self) -> tuple[Any, ...]: ...

class OrderedPack:
    def __new__(cls, region: Any, slots: Slots, surroundings: Any, *args: Any) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Slot | Tensor: ...

@final
class FirstRun(OrderedPack): ...

@final
class SecondRun(OrderedPack):
    count: int
    def __call__(self, *args: Any, **kwargs: Any) -> Tensor: ...

def unpack(packed: Slot | Tensor) -> Tensor: ...
