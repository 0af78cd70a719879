"""The entries of a table, built-in or loaded, as the checks see them."""

import functools
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cygrad
from cygrad import _generated
from cygrad._core.registry import ops

_KINDS = ("bool", "int", "float", "complex")
# In the order of the core's `ParameterType`.
_TYPES = (
    "Tensor", "Operand", "Mask", "TensorList", "Tensor?[]", "Number", "Scalar", "int", "float",
    "bool", "int[]", "str", "dtype", "device", "object",
)  # fmt: skip


class Parameter(NamedTuple):
    name: str
    type: str
    default: Any  # Or ... if there is none.
    keyword_only: bool

    @property
    def is_tensor(self) -> bool:
        return self.type in _TYPES[:3]


@dataclass(frozen=True, eq=False)
class Entry:
    owner: Any  # What has the operators as attributes.
    overload: int
    # The rest is as the generator describes it.
    name: str
    full_name: str
    line: int
    returns: str
    in_place: bool
    random: bool
    domain: str | dict[str, str] | None
    calls: list[str] | None

    @property
    def operator(self) -> Any:
        return getattr(self.owner, self.name)._overloads[self.overload]

    @property
    def declaration(self) -> Any:
        return self.operator.declaration

    @property
    def is_built_in(self) -> bool:
        return self.owner is ops

    @property
    def is_pointwise(self) -> bool:
        return self.declaration.kernel is None

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        count = self.declaration.positional_count
        return [
            Parameter(name, _TYPES[code], default, position >= count)
            for position, (name, code, _, default) in enumerate(self.declaration.parameters)
        ]

    @property
    def kinds(self) -> list[str]:
        return [kind for bit, kind in enumerate(_KINDS) if self.declaration.kinds >> bit & 1]

    @property
    def gradients(self) -> list[str]:
        """The parameters that have a formula."""
        return [self.parameters[position].name for position in self.declaration.edges]

    @property
    def inexact_dtypes(self) -> list[cygrad.dtype]:
        """A composite is tried on complex inputs only if it names its dtypes."""
        if self.declaration.composite and len(self.kinds) == len(_KINDS):
            return [cygrad.float64]
        dtypes = {"float": cygrad.float64, "complex": cygrad.complex128}
        return [dtype for kind, dtype in dtypes.items() if kind in self.kinds]

    @property
    def is_differentiable(self) -> bool:
        return bool((self.gradients or self.declaration.composite) and self.inexact_dtypes)


def entries_of(owner: Any, descriptions: list[dict[str, Any]]) -> list[Entry]:
    entries, seen = [], Counter[str]()
    for description in descriptions:
        entries.append(Entry(owner, seen[description["name"]], **description))
        seen[description["name"]] += 1
    return entries


@functools.cache
def built_in_entries() -> list[Entry]:
    listing = Path(_generated.__file__).with_name("entries.json")
    return entries_of(ops, json.loads(listing.read_bytes()))
