"""Turns the declarations of a generated module into functions and methods, when first needed.

Loading them all at once would more than double the time of importing cygrad.
"""

import importlib
from collections.abc import Iterable
from typing import Any

from cygrad._core.dispatch.binding import Function, Method
from cygrad._core.dispatch.declaration import Declaration
from cygrad._core.dispatch.operator import Operator
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor, install

_modules: dict[str, str] = {}  # For each operator, the generated module that declares it.
_supplied: dict[str, tuple[str, str]] = {}  # The module and name of a function from above.


class _PendingMethod:
    """Holds a method's place on `Tensor` until its module has been loaded."""

    def __init__(self, name: str) -> None:
        self.name = name

    def load(self) -> None:
        importlib.import_module(_modules[self.name])

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        self.load()
        return vars(Tensor)[self.name].__get__(instance, owner)


def load_on_demand(package: str, names_by_shard: dict[str, str], methods: str) -> None:
    for shard, names in names_by_shard.items():
        _modules.update(dict.fromkeys(names.split(), f"{package}.{shard}"))
    for name in methods.split():
        install(name, _PendingMethod(name))


def supply(name: str, module: str, function: str) -> None:
    """Lend a lower layer a function through `ops`. Its module loads when it is first called for."""
    _supplied[name] = module, function


def load_all() -> None:
    for module in dict.fromkeys(_modules.values()):
        importlib.import_module(module)


def _find_operator(name: str) -> Any:
    if name in _modules:
        importlib.import_module(_modules[name])
    elif name in _supplied:
        module, function = _supplied[name]
        setattr(ops, name, getattr(importlib.import_module(module), function))
    if name not in vars(ops):
        raise AttributeError(f"cygrad has no operator {name!r}")
    return vars(ops)[name]


ops.__getattr__ = _find_operator


def documented(function: Any, overloads: tuple[Operator, ...], in_place: bool) -> Any:
    note = "\nThis form writes the result into its first argument." if in_place else ""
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
    vars(ops).setdefault(name, documented(Function(name, overloads, in_place), overloads, in_place))
    if method and isinstance(vars(Tensor).get(name), _PendingMethod):
        install(name, documented(Method(name, overloads, in_place), overloads, in_place))


class _PendingSpecialMethod(_PendingMethod):
    def __init__(self, name: str, operator: str, in_place: bool) -> None:
        super().__init__(name)
        self.operator, self.in_place = operator, in_place

    def load(self) -> None:
        overloads = getattr(ops, self.operator)._overloads
        install(self.name, Method(self.name, overloads, self.in_place, True))


def install_special_method(name: str, operator: str, in_place: bool = False) -> None:
    """Make an operator a method that leaves unknown operands to the other side."""
    install(name, _PendingSpecialMethod(name, operator, in_place))
