from collections import OrderedDict
from typing import Any

global_hooks: dict[str, OrderedDict[int, Any]]

class CallsForward:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def registered_attribute(module: object, name: str) -> Any: ...
def speed_up_attributes(cls: type) -> None: ...
