from collections import OrderedDict
from typing import Any, ParamSpec, Protocol, TypeVar

global_hooks: dict[str, OrderedDict[int, Any]]

_P = ParamSpec("_P")
_R_co = TypeVar("_R_co", covariant=True)

class _HasForward(Protocol[_P, _R_co]):
    def forward(self, *args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...

class CallsForward:
    def __call__(self: _HasForward[_P, _R_co], *args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...

def registered_attribute(module: object, name: str) -> Any: ...
def key_at(registry: dict[str, Any], position: int) -> str: ...
def speed_up_attributes(cls: type) -> None: ...
