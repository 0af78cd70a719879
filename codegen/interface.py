"""What users see of a table: public names by namespace, and their type stubs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .model import Entry, Parameter, ParameterType, Table

_ANNOTATIONS = {
    ParameterType.TENSOR: "Tensor",
    ParameterType.OPERAND: "Tensor | builtins.complex",
    ParameterType.MASK: "Tensor",
    ParameterType.TENSOR_LIST: "Sequence[Tensor]",
    ParameterType.INDEX_LIST: "Sequence[Tensor | None]",
    ParameterType.NUMBER: "builtins.complex | Tensor",
    ParameterType.SCALAR: "builtins.complex | Tensor",
    ParameterType.INTEGER: "builtins.int",
    ParameterType.FLOAT: "builtins.float",
    ParameterType.BOOLEAN: "builtins.bool",
    ParameterType.INTEGER_LIST: "builtins.int | Sequence[builtins.int]",
    ParameterType.STRING: "builtins.str",
    ParameterType.DTYPE: "_DType",
    ParameterType.DEVICE: "_Device | builtins.str | builtins.int",
    ParameterType.OBJECT: "Any",
}
_RESULTS = {"Tensor": "Tensor", "Tensor[]": "tuple[Tensor, ...]", "object": "Any"}
# Operators whose result the table calls an object, by what it is.
_OBJECTS = {"allclose": "builtins.bool", "equal": "builtins.bool", "where": "tuple[Tensor, ...]"}
# Flags that turn one result into several.
_SEVERAL = ("as_tuple", "return_counts", "return_indices", "return_inverse")


@dataclass
class Export:
    name: str
    registered_as: str
    stubs: list[str]  # The parameters and the result of each overload.


def exports_of(table: Table, namespace: str) -> Iterator[Export]:
    for name in dict.fromkeys(entry.name for entry in table.entries):
        overloads = table.overloads[name]
        names = [alias for entry in overloads for alias in entry.aliases]
        if any(namespace in entry.exports for entry in overloads):
            names.insert(0, name)
        else:  # An alias that names the namespace is exported there by itself.
            names = [each for each in names if each.startswith(f"{namespace}_")]
        if not names:
            continue
        stubs = _stubs(overloads, namespace == "method", in_place=False)
        in_place = any(entry.in_place for entry in overloads)
        for each in names:
            prefix, _, rest = each.partition("_")
            if prefix in ("linalg", "special", "fft", "functional") and rest:
                if prefix != namespace:
                    continue
                yield Export(rest, each, stubs)
            else:
                yield Export(each, each, stubs)
                if in_place and namespace in ("function", "method", "functional"):
                    written = _stubs(overloads, namespace == "method", in_place=True)
                    yield Export(each + "_", each + "_", written)


def results_of(table: Table) -> dict[str, tuple[str, ...]]:
    """The fields of the named tuple of each public operator that returns one."""
    entries = [each for each in table.entries if each.exports and not each.name.startswith("_")]
    return {e.name: e.signature.results for e in entries if e.signature.returns == "tuple"}


def _stubs(overloads: list[Entry], is_method: bool, in_place: bool) -> list[str]:
    if is_method:
        overloads = [each for each in overloads if each.signature.parameters[0].type.is_tensor]
    longest = max((each.signature.positional for each in overloads), key=len)
    stubs = []
    for entry in overloads:
        signature = entry.signature
        takes_out = not (is_method or in_place or entry.view or entry.mutates)
        out = ["out: Tensor | Sequence[Tensor] | None = None"]
        out *= takes_out and signature.returns != "object" and not signature.find("out")
        for flags, result in _results(entry, is_method and (in_place or entry.mutates)):
            for positional, keywords in _spellings(entry, longest, is_method, flags):
                star = ["*"] * bool((keywords or out) and not any("*" in p[0] for p in positional))
                stubs.append(f"({', '.join([*positional, *star, *keywords, *out])}) -> {result}")
    return stubs


def _results(entry: Entry, returns_self: bool) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each type of result, with the flags that must be off for it."""
    signature = entry.signature
    if signature.returns == "tuple":
        yield (), "Any" if entry.name.startswith("_") else f"_results.{entry.name}"
    elif signature.returns == "object":
        if flags := tuple(name for name in _SEVERAL if signature.find(name)):
            yield flags, "Tensor"
        yield (), _OBJECTS.get(entry.name, "Any")
    else:
        yield (), "Self" if returns_self else _RESULTS[signature.returns]


def _spellings(
    entry: Entry, longest: tuple[Parameter, ...], is_method: bool, flags: tuple[str, ...]
) -> Iterator[tuple[list[str], list[str]]]:
    """Positional and keyword parameters, such that all overloads name each position alike.

    stubtest can then merge them into the one signature that `inspect` shows.
    """
    own = entry.signature.positional
    keywords = [_declare(each, flags) for each in entry.signature.parameters if each.keyword_only]
    positional = [
        _declare(replace(each, name=model.name), flags)
        for each, model in zip(own, longest, strict=False)
    ]
    differing = [i for i in range(is_method, len(own)) if own[i].name != longest[i].name]
    if is_method:
        positional[:1] = ["self"]
    spreads = len(own) in (1, 2) and own[-1].type is ParameterType.INTEGER_LIST
    end = differing[-1] + 1 if differing else int(is_method)
    more = [f"*more{'_' * bool(entry.signature.find('more'))}: builtins.int"] * spreads
    yield [*positional[:end], *["/"] * bool(end), *positional[end:], *more], keywords
    if differing:
        order = {each.name: i for i, each in enumerate(longest)}
        named = sorted(own[differing[0] :], key=lambda each: order.get(each.name, -1))
        start = [*positional[:is_method], *["/"] * is_method, *positional[is_method : differing[0]]]
        yield start, [*(_declare(each, flags) for each in named), *keywords]


def _declare(parameter: Parameter, flags: tuple[str, ...]) -> str:
    annotation = "Literal[False]" if parameter.name in flags else _ANNOTATIONS[parameter.type]
    name = "input" if parameter.name == "self" else parameter.name
    default = "" if parameter.default is ... else " = ..."
    return f"{name}: {annotation}{' | None' * parameter.optional}{default}"
