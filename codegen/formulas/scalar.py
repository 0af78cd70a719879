"""A folded pointwise formula as the body of a C++ function on one element."""

import ast
import cmath
import copy
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..errors import Fault
from ..model import Entry, ParameterType, Table
from .calls import fitting, unknown_name
from .folding import fold, is_constant, values_tested, variants_of
from .lanes import QUICK
from .primitives import PREDICATES, PRIMITIVES, REAL_VALUED

ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
LOGIC = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.And: "&", ast.Or: "|"}
QUICK_OPERATORS = {ast.Mult: "multiply", ast.Div: "divide"}
NAMED_OPERATORS = {ast.Pow: "pow", ast.Mod: "remainder", ast.FloorDiv: "floor_divide"}
_MAX_STATEMENTS = 2000
_MAX_TERMS = 20_000  # Powers and calls repeat their arguments, so a short text can be a long one.


class Term(NamedTuple):
    code: str
    is_bool: bool = False
    is_real: bool = False


def as_call(node: ast.BinOp) -> ast.expr:
    """`**`, `%` and `//` as what they stand for."""
    if isinstance(node.op, ast.Pow) and (is_constant(node.right, 2) or is_constant(node.right, 3)):
        square = ast.BinOp(node.left, ast.Mult(), node.left)
        return square if is_constant(node.right, 2) else ast.BinOp(square, ast.Mult(), node.left)
    name = ast.Name(NAMED_OPERATORS[type(node.op)], ast.Load())
    return ast.Call(name, [node.left, node.right], [])


def pointwise_overload(table: Table, call: ast.Call) -> tuple[Entry, dict[str, ast.expr]]:
    """The pointwise entry that a call stands for: one that takes tensors, if there is a choice."""
    name = getattr(call.func, "id", ast.unparse(call.func))
    if name not in table.overloads:
        raise unknown_name(name, [*table.overloads, *PRIMITIVES])
    found = [each for each in fitting(table.overloads[name], call) if each[0].style == "pointwise"]
    if not found:
        raise Fault(f"{name} is not a pointwise operator, so a pointwise formula cannot call it")
    return max(found, key=lambda each: sum(p.type.is_tensor for p in each[0].signature.parameters))


def body_of(
    tree: ast.expr, inputs: Mapping[str, str], kind: str, table: Table, *, quick: bool = False
) -> str:
    """Statements that return the formula's value, with each subexpression computed once.

    With `quick`, they call the functions of a `math::Quick` of that name where it has them.
    """
    writer = _Writer(kind, table, QUICK.get(kind, ()) if quick else ())
    result = writer.value(tree, {name: Term(code) for name, code in inputs.items()})
    return " ".join([*writer.statements, f"return {result.code};"])


def _check_constants(entry: Entry, constants: Mapping[str, Any]) -> None:
    """An inlined entry must take the branch that a call of it would take."""
    tested = values_tested([entry.forward])
    for parameter in entry.signature.parameters:
        name = parameter.name
        listed = parameter.type in (ParameterType.STRING, ParameterType.BOOLEAN)
        if name not in constants and (listed or name in tested):
            raise Fault(f"argument {name!r} of {entry.name} must be a constant here")
        if listed and constants[name] not in [each[name] for each in variants_of(entry)]:
            raise Fault(f"{entry.name} does not support {name}={constants[name]!r}")


class _Writer:
    def __init__(self, kind: str, table: Table, quick: Collection[str]) -> None:
        self.kind = kind
        self.quick = quick
        self.table = table
        self.statements: list[str] = []
        self.terms: dict[str, Term] = {}
        self.inlining: list[Entry] = []
        self.terms_read = 0

    def define(self, code: str, is_bool: bool = False, is_real: bool = False) -> Term:
        if code not in self.terms:
            name = f"t{len(self.statements)}"
            self.statements.append(f"const {'bool' if is_bool else 'T'} {name} = {code};")
            self.terms[code] = Term(name, is_bool, is_real)
        if len(self.statements) > _MAX_STATEMENTS:
            raise Fault("the formula is too long")
        return self.terms[code]

    def value(self, node: ast.expr, names: Mapping[str, Term]) -> Term:
        term = self.term(node, names)
        if not term.is_bool:
            return term
        return Term(f"({self.choice(term.code, 'T(1)', 'T(0)')})", is_real=True)

    def choice(self, condition: str, first: str, second: str) -> str:
        if "select" in self.quick:
            return f"quick.select({condition}, {first}, {second})"
        return f"{condition} ? {first} : {second}"

    def truth(self, node: ast.expr, names: Mapping[str, Term]) -> str:
        term = self.term(node, names)
        return term.code if term.is_bool else f"({term.code} != T(0))"

    def term(self, node: ast.expr, names: Mapping[str, Term]) -> Term:
        self.terms_read += 1
        if self.terms_read > _MAX_TERMS:
            raise Fault("the formula is too long")
        if isinstance(node, ast.Constant):
            return self.literal(node.value)
        if isinstance(node, ast.Name):
            if node.id not in names:
                raise unknown_name(node.id, names)
            return names[node.id]
        if isinstance(node, ast.UnaryOp):
            if isinstance(node.op, (ast.Not, ast.Invert)):
                return self.define("!" + self.truth(node.operand, names), is_bool=True)
            operand = self.value(node.operand, names)
            return self.define("-" + operand.code) if isinstance(node.op, ast.USub) else operand
        if isinstance(node, ast.BoolOp):
            parts = [self.truth(each, names) for each in node.values]
            return self.define(f" {LOGIC[type(node.op)]} ".join(parts), is_bool=True)
        if isinstance(node, ast.BinOp):
            return self.binary(node, names)
        if isinstance(node, ast.Compare) and type(node.ops[0]) in COMPARISONS:
            return self.compare(node, names)
        if isinstance(node, ast.Call):
            return self.call(node, names)
        raise Fault(f"a pointwise formula cannot contain {ast.unparse(node)!r}")

    def literal(self, value: Any) -> Term:
        if isinstance(value, bool):
            return Term(str(value).lower(), is_bool=True)
        if isinstance(value, complex) and self.kind == "complex" and cmath.isfinite(value):
            return Term(f"T({value.real!r}, {value.imag!r})")
        if (
            isinstance(value, int | float)
            and abs(value) >= 2**63
            and (isinstance(value, int) or self.kind == "int")
        ):
            raise Fault("a constant does not fit a 64-bit integer")
        if not isinstance(value, (int, float)):
            raise Fault(f"{value!r} is not a number that {self.kind} inputs can be combined with")
        if self.kind == "int":
            if not float(value).is_integer():
                raise Fault(f"{value!r} is not an integer; see 'dtypes' and 'is_integer'")
            return Term(f"T({int(value)})", is_real=True)
        if math.isfinite(value):
            return Term(f"T({float(value)!r})", is_real=True)
        function = "not_a_number" if math.isnan(value) else "infinity"
        return Term(f"T({'-' * (value < 0)}cygrad::math::{function}())", is_real=True)

    def binary(self, node: ast.BinOp, names: Mapping[str, Term]) -> Term:
        symbol = type(node.op)
        if symbol in NAMED_OPERATORS:
            return self.term(as_call(node), names)
        if symbol in LOGIC:
            left, right = self.truth(node.left, names), self.truth(node.right, names)
            return self.define(f"{left} {LOGIC[symbol]} {right}", is_bool=True)
        if symbol not in ARITHMETIC or (symbol is ast.Div and self.kind == "int"):
            raise Fault(f"{ast.unparse(node)} has no pointwise form for {self.kind} inputs")
        first, second = self.value(node.left, names), self.value(node.right, names)
        real = first.is_real and second.is_real
        if (name := QUICK_OPERATORS.get(symbol)) in self.quick:
            return self.define(f"quick.{name}({first.code}, {second.code})", is_real=real)
        return self.define(f"{first.code} {ARITHMETIC[symbol]} {second.code}", is_real=real)

    def compare(self, node: ast.Compare, names: Mapping[str, Term]) -> Term:
        left, right = self.value(node.left, names), self.value(node.comparators[0], names)
        symbol, part = COMPARISONS[type(node.ops[0])], ""
        if self.kind == "complex" and symbol not in ("==", "!="):
            if not (left.is_real and right.is_real):
                raise Fault(f"{ast.unparse(node)} orders complex numbers")
            part = ".re"
        return self.define(f"{left.code}{part} {symbol} {right.code}{part}", is_bool=True)

    def call(self, node: ast.Call, names: Mapping[str, Term]) -> Term:
        name = getattr(node.func, "id", "")
        arity = 3 if name == "where" else PRIMITIVES[name].arity if name in PRIMITIVES else None
        if arity is None:
            return self.inline(node, names)
        if len(node.args) != arity or node.keywords:
            raise Fault(f"wrong number of arguments in {ast.unparse(node)}; {name} takes {arity}")
        if name == "where":
            first, second = (self.value(each, names).code for each in node.args[1:])
            return self.define(self.choice(self.truth(node.args[0], names), first, second))
        if self.kind not in PRIMITIVES[name].kinds:
            raise Fault(f"{name} is not defined for {self.kind} inputs; see 'dtypes'")
        owner = "quick." if name in self.quick else "cygrad::math::"
        code = f"{owner}{name}({', '.join(self.value(x, names).code for x in node.args)})"
        if name in PREDICATES:
            return self.define(f"T({code}) != T(0)", is_bool=True)
        return self.define(f"T({code})", is_real=name in REAL_VALUED)

    def inline(self, node: ast.Call, names: Mapping[str, Term]) -> Term:
        entry, bound = pointwise_overload(self.table, node)
        if entry in self.inlining:
            raise Fault(f"{entry.name} is defined in terms of itself")
        if self.kind not in entry.kinds:
            raise Fault(f"{entry.name} is not defined for {self.kind} inputs; see 'dtypes'")
        constants = {name: x.value for name, x in bound.items() if isinstance(x, ast.Constant)}
        _check_constants(entry, constants)
        terms = {name: self.term(x, names) for name, x in bound.items() if name not in constants}
        self.inlining.append(entry)
        term = self.term(
            fold(copy.deepcopy(entry.forward.tree), constants, self.kind, (*bound,)), terms
        )
        self.inlining.pop()
        return term
