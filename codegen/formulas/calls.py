"""What a formula may call, and whether a call's arguments fit."""

import ast
import functools
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from ..errors import Fault
from ..model import OWN, Entry, ParameterType, Signature
from ..table.signature import split_arguments


def unknown_name(name: str, known: Iterable[str]) -> Fault:
    close = get_close_matches(name, list(known), 1)
    return Fault(f"unknown name {name!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def reference(name: str) -> str:
    """How generated code reaches an operator."""
    return f"own[{name.removeprefix(OWN)!r}]" if name.startswith(OWN) else f"ops.{name}"


def bind(signature: Signature, call: ast.Call) -> dict[str, ast.expr] | None:
    """The expression for each parameter, defaults included, or None if the call does not fit."""
    positional = signature.positional
    arguments = list(call.args)
    if len(arguments) > len(positional):
        if not 1 <= len(positional) <= 2 or positional[-1].type is not ParameterType.INTEGER_LIST:
            return None
        arguments[len(positional) - 1 :] = [ast.Tuple(arguments[len(positional) - 1 :], ast.Load())]
    bound = {parameter.name: value for parameter, value in zip(positional, arguments, strict=False)}
    for keyword in call.keywords:
        if keyword.arg is None or keyword.arg in bound or signature.find(keyword.arg) is None:
            return None
        bound[keyword.arg] = keyword.value
    for parameter in signature.parameters:
        if parameter.name not in bound:
            if parameter.default is ...:
                return None
            bound[parameter.name] = ast.Constant(parameter.default)
    return bound


def fitting(overloads: list[Entry], call: ast.Call) -> list[tuple[Entry, dict[str, ast.expr]]]:
    found = [(e, bound) for e in overloads if (bound := bind(e.signature, call)) is not None]
    if not found:
        expected = " or ".join(entry.signature.text for entry in overloads)
        raise Fault(f"wrong number of arguments in {ast.unparse(call)}; expected {expected}")
    return found


class Helpers:
    """The functions in the modules of `cygrad/_ops`, which formulas call as `module.function`."""

    def __init__(self, folder: Path | None) -> None:
        self.sources = {
            path.stem: path
            for path in sorted(folder.rglob("[a-z]*.py*") if folder else ())
            if path.suffix in (".py", ".pyx")
        }
        self.folder = folder

    def package_of(self, module: str) -> str:
        """Formulas name a module without its folder, so no two may share a name."""
        assert self.folder is not None
        return ".".join(
            ("cygrad._ops", *self.sources[module].parent.relative_to(self.folder).parts)
        )

    def check(self, module: str, function: str, count: int | None) -> None:
        defined = _functions_in(self.sources[module].read_text(encoding="utf-8"))
        if function not in defined:
            raise unknown_name(f"{module}.{function}", [f"{module}.{name}" for name in defined])
        parameters = [each for each in defined[function] if each not in ("*", "/")]
        required = sum("=" not in each and not each.startswith("*") for each in parameters)
        unlimited = any(each.startswith("*") for each in parameters)
        if count is not None and (count < required or (count > len(parameters) and not unlimited)):
            raise Fault(
                f"wrong number of arguments for {module}.{function}: it gets {count}, and takes "
                f"({', '.join(parameters)})"
            )


@functools.cache
def _functions_in(source: str) -> dict[str, list[str]]:
    pattern = r"^(?:def|cpdef \w+) (\w+)\((.*?)\)(?: -> [^\n]+| except[^\n:]*)?:"
    return {
        name: split_arguments(parameters)
        for name, parameters in re.findall(pattern, source, re.MULTILINE | re.DOTALL)
    }
