"""Parses `name.overload(Type parameter=default, *, ...) -> results`."""

import ast
import keyword
import re
from typing import Any

from ..errors import Fault
from ..model import Parameter, ParameterType, Signature

MAX_PARAMETERS = 12
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_SIGNATURE = re.compile(rf"({_NAME})(?:\.({_NAME}))?\s*\((.*)\)\s*->\s*(.+)")
_PARAMETER = re.compile(rf"([\w?\[\]]+)\s+({_NAME})\s*(?:=\s*(.+))?")
_DEFAULT_TYPES: dict[ParameterType, tuple[type, ...]] = {
    ParameterType.OPERAND: (int, float),
    ParameterType.NUMBER: (int, float),
    ParameterType.SCALAR: (int, float),
    ParameterType.INTEGER: (int,),
    ParameterType.FLOAT: (int, float),
    ParameterType.BOOLEAN: (bool,),
    ParameterType.INTEGER_LIST: (int, list, tuple),
    ParameterType.STRING: (str,),
    ParameterType.OBJECT: (bool, int, float, str, tuple),
}


def is_usable_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name)) and not (keyword.iskeyword(name) or name[:2] == "__")


def parse_signature(text: str) -> Signature:
    text = re.sub(rf"({_STRING})|\s+", lambda found: found[1] or " ", text).strip()
    match = _SIGNATURE.fullmatch(text)
    if match is None:
        raise Fault(f"the name must look like 'f(Tensor self) -> Tensor', but is {text!r}")
    name, overload, listed, returned = match.groups()
    if not is_usable_name(name):
        raise Fault(f"{name!r} cannot be the name of an operator")
    parameters = _parse_parameters(listed)
    returns, results = _parse_results(returned)
    names = [each.name for each in parameters]
    for each in (*names, *results):
        if names.count(each) > 1 or results.count(each) > 1:
            raise Fault(f"the name {each!r} is repeated in the signature")
        if not is_usable_name(each):
            raise Fault(f"Python reserves {each!r}, so it cannot name a parameter or a result")
    shown = f"{name}({listed}) -> {returned}"
    return Signature(name, overload or "", parameters, results, returns, shown)


def split_arguments(text: str) -> list[str]:
    """Split at the commas that are outside brackets and strings."""
    parts, depth, start = [], 0, 0
    for position, character in enumerate(re.sub(_STRING, lambda found: "_" * len(found[0]), text)):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append(text[start:position].strip())
            start = position + 1
    return [*parts, text[start:].strip()] if text[start:].strip() else parts


def _parse_parameters(text: str) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    keyword_only = False
    for part in split_arguments(text):
        if part == "*" and not keyword_only:
            keyword_only = True
            continue
        parameter = _parse_parameter(part, keyword_only)
        follows_default = parameters and parameters[-1].default is not ...
        if follows_default and parameter.default is ... and not keyword_only:
            raise Fault(f"parameter {parameter.name!r} has no default, but follows one that has")
        parameters.append(parameter)
    if len(parameters) > MAX_PARAMETERS:
        raise Fault(f"an operator has at most {MAX_PARAMETERS} parameters")
    return tuple(parameters)


def _parse_parameter(text: str, keyword_only: bool) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if match is None:
        raise Fault(f"a parameter must look like 'Tensor self' or 'int dim=0', but is {text!r}")
    type_name, name, default = match.groups()
    optional = type_name.endswith("?")
    try:
        kind = ParameterType(type_name.removesuffix("?"))
    except ValueError:
        known = ", ".join(each.value for each in ParameterType)
        raise Fault(f"unknown type {type_name!r}; the types are {known}") from None
    if optional and kind.is_list:
        raise Fault(f"the list {name!r} cannot be optional")
    value = ... if default is None else _parse_default(name, kind, optional, default)
    return Parameter(name, kind, optional, value, keyword_only)


def _parse_default(name: str, kind: ParameterType, optional: bool, text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise Fault(f"the default of {name!r} must be a literal, but is {text!r}") from None
    if value is None and (optional or kind is ParameterType.OBJECT):
        return None
    if type(value) in _DEFAULT_TYPES.get(kind, ()) and _is_plain(value):
        if kind is not ParameterType.INTEGER_LIST:
            return float(value) if kind is ParameterType.FLOAT else value
        values = (value,) if isinstance(value, int) else tuple(value)
        if all(type(each) is int for each in values):
            return values
    raise Fault(f"{text} is not a valid default for {kind.value} {name}")


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, (tuple, list)) else [value]
    return all(
        -(2**63) <= each < 2**63 if isinstance(each, int) else isinstance(each, float | str | None)
        for each in items
    )


def _parse_results(text: str) -> tuple[str, tuple[str, ...]]:
    if text in ("Tensor", "object"):
        return text, ("result",)
    if text in ("Tensor[]", "TensorList"):
        return "Tensor[]", ("result",)
    if text.startswith("(") and text.endswith(")"):
        matches = [
            re.fullmatch(r"Tensor ([A-Za-z]\w*)", p, re.ASCII) for p in split_arguments(text[1:-1])
        ]
        names = tuple(match[1] for match in matches if match)
        if len(names) == len(matches) > 1:
            return "tuple", names
    raise Fault(
        f"the result must be Tensor, Tensor[], object or '(Tensor a, Tensor b)', but is {text!r}"
    )
