"""Turns the declarations of a generated module into functions and methods."""

from collections.abc import Callable, Iterable
from typing import Any

from cygrad._core.binding import Function, Method
from cygrad._core.declaration import Declaration
from cygrad._core.operator import Operator
from cygrad._core.registry import ops
from cygrad._core.tensor import install


def _documented(function: Any, overloads: tuple[Operator, ...], note: str = "") -> Any:
    signatures = "\n".join(each.declaration.signature for each in overloads)
    docs = "\n".join(each.declaration.doc for each in overloads if each.declaration.doc)
    function.__doc__ = f"{signatures}\n\n{docs}{note}"
    return function


def load(
    shard: Any,
    declarations: Iterable[Declaration],
    in_place: Iterable[str],
    methods: Iterable[str],
    aliases: dict[str, str],
) -> None:
    """Register each operator under its name and aliases, with its in-place form and methods."""
    overloads: dict[str, tuple[Operator, ...]] = {}
    for declaration in declarations:
        known = overloads.get(declaration.name, ())
        overloads[declaration.name] = (*known, Operator(shard, declaration))
    in_place, methods = set(in_place), set(methods)
    for name, original in {**{name: name for name in overloads}, **aliases}.items():
        _register(name, overloads[original], False, name in methods)
        if original in in_place:
            _register(name + "_", overloads[original], True, name in methods)


def _register(name: str, overloads: tuple[Operator, ...], in_place: bool, method: bool) -> None:
    note = "\nThis form writes the result into its first argument." if in_place else ""
    setattr(ops, name, _documented(Function(name, overloads, in_place), overloads, note))
    if method:
        install(name, _documented(Method(name, overloads, in_place), overloads, note))


def special_method(name: str, operator: str, in_place: bool = False) -> Callable[..., Any]:
    """An operator as a method that leaves unknown operands to the other side."""
    return Method(name, getattr(ops, operator)._overloads, in_place, True)
