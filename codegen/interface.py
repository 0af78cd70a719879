"""What users see of a table: public names by namespace, and their type stubs."""

from collections.abc import Iterator
from dataclasses import dataclass

from .model import Entry, Parameter, ParameterType, Table

_ANNOTATIONS = {
    ParameterType.TENSOR: "Tensor",
    ParameterType.OPERAND: "Tensor | complex",
    ParameterType.MASK: "Tensor",
    ParameterType.TENSOR_LIST: "Sequence[Tensor]",
    ParameterType.INDEX_LIST: "Sequence[Tensor | None]",
    ParameterType.NUMBER: "complex",
    ParameterType.SCALAR: "complex",
    ParameterType.INTEGER: "builtins.int",
    ParameterType.FLOAT: "builtins.float",
    ParameterType.BOOLEAN: "builtins.bool",
    ParameterType.INTEGER_LIST: "builtins.int | Sequence[builtins.int]",
    ParameterType.STRING: "builtins.str",
    ParameterType.DTYPE: "_DType",
    ParameterType.DEVICE: "_Device | builtins.str | builtins.int",
    ParameterType.OBJECT: "Any",
}
_RESULTS = {"Tensor": "Tensor", "Tensor[]": "tuple[Tensor, ...]", "tuple": "Any", "object": "Any"}


@dataclass
class Export:
    name: str
    registered_as: str
    stubs: list[str]  # The parameters and the result of each overload.


def exports_of(table: Table, namespace: str) -> Iterator[Export]:
    for name in dict.fromkeys(entry.name for entry in table.entries):
        overloads = table.overloads[name]
        if not any(namespace in entry.exports for entry in overloads):
            continue
        stubs = [stub for entry in overloads for stub in _stubs(entry, namespace == "method")]
        in_place = any(entry.in_place for entry in overloads)
        for each in (name, *(alias for entry in overloads for alias in entry.aliases)):
            prefix, _, rest = each.partition("_")
            if prefix in ("linalg", "special", "fft", "functional") and rest:
                if prefix != namespace:
                    continue
                yield Export(rest, each, stubs)
            else:
                yield Export(each, each, stubs)
                if in_place and namespace in ("function", "method", "functional"):
                    yield Export(each + "_", each + "_", stubs)


def _stubs(entry: Entry, is_method: bool) -> Iterator[str]:
    signature = entry.signature
    positional = [_declare(each) for each in signature.positional]
    keywords = [_declare(each) for each in signature.parameters if each.keyword_only]
    if is_method:
        positional[:1] = ["self"]
    elif not (entry.view or entry.mutates or signature.returns == "object"):
        keywords.append("out: Any = None")
    result = _RESULTS[signature.returns]
    yield f"({', '.join([*positional, *['*'] * bool(keywords), *keywords])}) -> {result}"
    if len(positional) == 2 and signature.positional[1].type is ParameterType.INTEGER_LIST:
        spread = f"*{signature.positional[1].name}: builtins.int"
        yield f"({', '.join([positional[0], spread, *keywords])}) -> {result}"


def _declare(parameter: Parameter) -> str:
    annotation = _ANNOTATIONS[parameter.type].replace("complex", "builtins.complex")
    name = "input" if parameter.name == "self" else parameter.name
    default = "" if parameter.default is ... else " = ..."
    return f"{name}: {annotation}{' | None' * parameter.optional}{default}"
