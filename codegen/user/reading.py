"""Reads a user's table, and settles which operator each call in its formulas means."""

import ast
from pathlib import Path

from ..errors import Fault, Place
from ..formulas.calls import unknown_name
from ..formulas.general import FACTORIES
from ..formulas.primitives import PRIMITIVES
from ..model import OWN, Entry, Formula, ParameterType, Table
from ..table.document import read_document
from ..table.entries import table_of
from .version_1 import BUILT_IN_NAMES

_BUILT_IN_KEYS = {
    "exports": "its operators are functions of the module that is returned, and nothing else",
    "view": "write a view as a 'composite' of built-in views",
    "mixes_devices": "move tensors between devices in a 'composite'",
    "integer_check": "it would name one of cygrad's private helpers",
}
_LANGUAGE = (*PRIMITIVES, *FACTORIES, "len", "tuple", "geometry", "shapes")


def read_user_table(path: Path, content: bytes, built_in: Table) -> Table:
    """Its entries, whose formulas see the built-in ones by name and each other as `own.name`."""
    document = read_document(path, content)
    if not document:
        raise Place(path, 1).error("the table has no entries; each starts with '- name:'")
    for raw in document:
        for key in filter(raw.places.__contains__, _BUILT_IN_KEYS):
            raise raw.places[key].error(f"a loaded table takes no {key!r}: {_BUILT_IN_KEYS[key]}")
    table = table_of(document)
    public = {name for name in built_in.overloads if not name.startswith("_")} | {*_LANGUAGE}
    for entry in table.entries:
        _check_entry(entry)
        entry.exports = ()
        if entry.style == "kernel" and entry.batching is None:
            # It can only call operators, which batch.
            entry.batching = Formula(ast.Name("composed", ast.Load()), entry.place)
        _Resolver(entry, table, public).resolve()
    own = {OWN + name: overloads for name, overloads in table.overloads.items()}
    return Table(table.entries, built_in.overloads | own)


def _check_entry(entry: Entry) -> None:
    if entry.primitive:
        raise entry.place.error("a loaded table takes no 'primitive': those are built into cygrad")
    if entry.samples.calls == {}:
        raise entry.place.error("'calls' is empty; leave it out to have samples chosen")
    takes_integers = entry.style == "pointwise" and {"bool", "int"} & set(entry.kinds)
    for each in entry.signature.parameters:
        if takes_integers and each.type is ParameterType.FLOAT:
            raise entry.place.error(
                f"integer inputs would truncate the float {each.name!r}; make it a Number or Scalar"
            )


class _Resolver:
    """Rewrites the function of each call as a built-in name, or as `own.name`.

    A name that both tables have is refused unless it is qualified, since either guess could be a
    wrong gradient. The exception is an entry that wraps its built-in namesake, which cannot be
    calling itself. A name that cygrad gained after version 1 goes on meaning the table's own.
    """

    def __init__(self, entry: Entry, table: Table, built_in: set[str]) -> None:
        self.entry, self.own, self.built_in = entry, table.overloads, built_in
        self.wraps = len(self.own[entry.name]) == 1 and any(
            getattr(call.func, "id", None) == entry.name for call in _calls_in(entry.forward)
        )
        if entry.name not in BUILT_IN_NAMES and _branches(entry.forward):
            self.wraps = False  # It may be a recursion that ends, written before the name came.

    def resolve(self) -> None:
        for formula in self.entry.formulas:
            try:
                for call in _calls_in(formula):
                    call.func = self.function(call.func)
            except Fault as fault:
                raise formula.place.error(fault) from None

    def function(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name):
            return ast.Name(self.plain(node.id), ast.Load())
        if not isinstance(node, ast.Attribute):
            return node
        owner, name = getattr(node.value, "id", ""), node.attr
        if owner in ("own", "cygrad") and not self.entry.signature.find(owner):
            known = self.own.keys() if owner == "own" else self.built_in
            if name not in known:
                raise unknown_name(f"{owner}.{name}", [f"{owner}.{each}" for each in known])
            return ast.Name(OWN + name if owner == "own" else name, ast.Load())
        if name in self.own and name not in self.built_in:
            raise Fault(f"{name} is not a method of tensors; call it as {name}(...)")
        if name.startswith("_"):
            raise unknown_name(name, ())
        return node

    def plain(self, name: str) -> str:
        if name not in self.own:
            if name not in self.built_in:
                raise unknown_name(name, [*self.own, *sorted(self.built_in)])
            return name
        if name not in self.built_in:
            return OWN + name
        if name == self.entry.name and self.wraps:
            return name
        if name not in BUILT_IN_NAMES:
            return OWN + name
        raise Fault(
            f"both cygrad and this table have {name!r}; call cygrad.{name}(...) or own.{name}(...)"
        )


def _calls_in(formula: Formula) -> list[ast.Call]:
    return [node for node in ast.walk(formula.tree) if isinstance(node, ast.Call)]


def _branches(formula: Formula) -> bool:
    return any(isinstance(node, ast.IfExp | ast.BoolOp) for node in ast.walk(formula.tree))
