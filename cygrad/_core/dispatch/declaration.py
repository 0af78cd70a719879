"""How generated modules describe an operator to the core."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from cygrad._core import registry

result_types: dict[str, type] = {}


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
    widens: bool = False
    wraps: bool = False
    picks: bool = False
    autocast: tuple[str | None, str | None] | None = None  # On the CPU, and on a GPU.
    keeps_dtype: bool = False  # `out` must have the result's.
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
    # "linear", "multilinear", a function of the arguments, their tangents and the results, or None.
    tangent: Any = None
    # The name of a rule in `batch_rules`, or a function of the arguments.
    batch: Any = None


def result_type(name: str, fields: tuple[str, ...]) -> type:
    """The named tuple of an operator's results. `namedtuple` would slow the import down."""

    def show(self: tuple[Any, ...]) -> str:
        lines = ",\n".join(f"{field}={value!r}" for field, value in zip(fields, self, strict=True))
        return f"{registry.printed_name}.return_types.{name}(\n{lines})"

    members: dict[str, Any] = {
        field: property(itemgetter(i), doc=f"Result {i}.") for i, field in enumerate(fields)
    }
    members |= {"__slots__": (), "__module__": "cygrad.return_types", "__repr__": show}
    members |= {"_fields": fields, "__match_args__": fields}
    members["__doc__"] = f"The results of `{name}`, as a tuple with names: {', '.join(fields)}."
    return result_types.setdefault(name, type(name, (tuple,), members))
