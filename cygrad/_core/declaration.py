"""How generated modules describe an operator to the core."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Declaration(NamedTuple):
    name: str
    signature: str
    doc: str
    # Name, type, whether None is allowed, and the default, which is ... if there is none.
    parameters: tuple[tuple[str, int, bool, Any], ...]
    positional_count: int
    kinds: int
    kernel: Callable[..., Any] | None = None
    composite: bool = False
    view: bool = False
    mutates: bool = False
    mixes_devices: bool = False
    returns: int = 0
    result_type: type | None = None
    constant_results: int = 0
    integer_check: Callable[..., None] | None = None
    node: int | None = None
    # The parameters that have a gradient.
    edges: tuple[int, ...] = ()
    # Name, what is kept, and where it comes from.
    fields: tuple[tuple[str, int, int], ...] = ()
    # Constants by parameter, forward kernel, kernel for each edge, and edges that need each field.
    variants: tuple[Any, ...] = ()
