"""The frame from which the core calls a user's function.

That function may be an operator itself, which `__torch_function__` must then be offered. Calls
from the core's other frames count as parts of an operator, and are not.
"""

from collections.abc import Callable, Iterable
from typing import Any


def call_back(function: Callable[..., Any], args: Iterable[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)
