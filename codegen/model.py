"""The table as typed values."""

import ast
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

from .errors import Place

KINDS = ("bool", "int", "float", "complex")
# The ranges that samples are drawn from; cygrad.testing defines them.
DOMAINS = ("any", "nonzero", "positive", "unit", "probability", "above_one", "negative", "large")
# In a user's table, its own operators are known as `own.name`, which no built-in name can equal.
OWN = "own."


class ParameterType(Enum):
    """In the order of the core's enum of the same name."""

    TENSOR = "Tensor"
    OPERAND = "Operand"
    MASK = "Mask"
    TENSOR_LIST = "TensorList"
    INDEX_LIST = "Tensor?[]"
    NUMBER = "Number"
    SCALAR = "Scalar"
    INTEGER = "int"
    FLOAT = "float"
    BOOLEAN = "bool"
    INTEGER_LIST = "int[]"
    STRING = "str"
    DTYPE = "dtype"
    DEVICE = "device"
    OBJECT = "object"

    @property
    def code(self) -> int:
        return list(ParameterType).index(self)

    @property
    def is_tensor(self) -> bool:
        return self.code <= ParameterType.MASK.code

    @property
    def is_list(self) -> bool:
        return self in (ParameterType.TENSOR_LIST, ParameterType.INDEX_LIST)

    @property
    def takes_gradient(self) -> bool:
        return self in (ParameterType.TENSOR, ParameterType.OPERAND, ParameterType.TENSOR_LIST)


class Keep(IntEnum):
    """What a node saves of an argument or a result."""

    TENSOR = 0
    LIST = 1
    VALUE = 2
    SHAPE = 3
    SHAPES = 4
    DTYPE = 5
    DEVICE = 6
    GEOMETRY = 7


@dataclass(frozen=True)
class Parameter:
    name: str
    type: ParameterType
    optional: bool = False
    default: Any = ...
    keyword_only: bool = False


@dataclass(frozen=True)
class Signature:
    name: str
    overload: str
    parameters: tuple[Parameter, ...]
    results: tuple[str, ...]  # ("result",) unless the results are named.
    returns: str  # "Tensor", "Tensor[]", "tuple" or "object".
    text: str

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def positional(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if not each.keyword_only)

    def find(self, name: str) -> Parameter | None:
        return next((each for each in self.parameters if each.name == name), None)

    def position(self, name: str) -> int:
        """A parameter's index, or -1 - n for result n."""
        if name in self.results and self.find(name) is None:
            return -1 - self.results.index(name)
        return [each.name for each in self.parameters].index(name)


@dataclass(frozen=True)
class Formula:
    tree: ast.expr
    place: Place


@dataclass(frozen=True)
class Samples:
    domain: str | dict[str, str] | None = None
    calls: dict[str, Formula] | None = None  # By text, parsed as `call(text)`.


@dataclass(frozen=True)
class Field:
    """One value that a node saves."""

    source: str
    keep: Keep

    @property
    def name(self) -> str:
        suffixes = {
            Keep.SHAPE: "_sym_sizes",
            Keep.SHAPES: "_args_sizes_symint",
            Keep.DTYPE: "_scalar_type",
            Keep.DEVICE: "_device",
            Keep.GEOMETRY: "_geometry",
        }
        return self.source + suffixes.get(self.keep, "")


@dataclass
class Entry:
    signature: Signature
    place: Place
    family: str
    style: str  # "pointwise", "kernel" or "composite".
    forward: Formula
    doc: str = ""
    gradients: dict[str, Formula] = field(default_factory=dict)
    tangent: Formula | None = None
    integer_check: Formula | None = None
    batching: Formula | None = None
    node: str = ""
    kinds: tuple[str, ...] = ()
    returns: str = "promoted"
    view: bool = False
    in_place: bool = False
    mixes_devices: bool = False
    widens: bool = False
    wraps: bool = False
    picks: bool = False
    autocast: tuple[str | None, ...] | None = None  # On the CPU, and on a GPU.
    random: bool = False
    converts_out: bool = True
    primitive: str = ""
    allocate: Formula | None = None
    raises: bool = False
    exports: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    samples: Samples = field(default_factory=Samples)

    @property
    def name(self) -> str:
        return self.signature.name

    @property
    def mutates(self) -> bool:
        return self.name.endswith("_") and self.style == "kernel"

    @property
    def formulas(self) -> list[Formula]:
        rules = (self.tangent, self.integer_check, self.batching, self.allocate)
        return [self.forward, *dict.fromkeys(self.gradients.values()), *filter(None, rules)]

    def served_by(self, formula: Formula) -> list[str]:
        """The inputs whose gradients a formula gives, in the order in which it gives them."""
        return [name for name, each in self.gradients.items() if each is formula]


@dataclass
class Table:
    entries: list[Entry]
    # Every entry that a formula may call, by name; a user's table also sees the built-in one.
    overloads: dict[str, list[Entry]]
