"""Specialises a pointwise formula for constant arguments and for one kind of number."""

import ast
import copy
import itertools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import Fault
from ..model import Entry, Formula, ParameterType

MAX_VARIANTS = 16
_CONSTANTS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow, ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_FOLDED_CALLS: dict[str, Callable[..., Any]] = {
    "sqrt": math.sqrt, "log": math.log, "exp": math.exp, "conj": lambda x: x.conjugate(),
}  # fmt: skip


def values_tested(formulas: list[Formula]) -> dict[str, list[Any]]:
    """For each name, the constants that an `if` compares it with."""
    tested: dict[str, list[Any]] = {}
    for formula in formulas:
        for branch in ast.walk(formula.tree):
            for node in ast.walk(branch.test) if isinstance(branch, ast.IfExp) else ():
                if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
                    value = fold(node.comparators[0], {}, "float")
                    if isinstance(value, ast.Constant) and isinstance(
                        node.ops[0], (ast.Eq, ast.NotEq)
                    ):
                        if type(value.value) not in (bool, int, float, str, type(None)):
                            raise Fault(f"an 'if' cannot compare with {value.value!r}")
                        tested.setdefault(node.left.id, []).append(value.value)
    return tested


def variants_of(entry: Entry) -> list[dict[str, Any]]:
    """The constant arguments that get kernels of their own, the most special first.

    They are the values that an `if` in a formula tests for, None where it is allowed, and a
    `Scalar`'s default of 1. Strings and flags have no general form.
    """
    tested = values_tested([entry.forward, *entry.gradients.values()])
    choices = []
    for each in entry.signature.parameters:
        values: list[Any] = [None] if each.optional else []
        if not each.type.is_tensor:
            values += tested.get(each.name, [])
        if each.type is ParameterType.BOOLEAN:
            values += [False, True]
        elif each.type is ParameterType.STRING:
            values += [] if each.default is ... else [each.default]
        else:
            values += [1, ...] if each.type is ParameterType.SCALAR and each.default == 1 else [...]
        choices.append([(each.name, value) for value in dict.fromkeys(values)])
    if not 0 < math.prod(map(len, choices)) <= MAX_VARIANTS:
        raise Fault(f"its constant arguments must allow 1 to {MAX_VARIANTS} combinations")
    return [
        {name: value for name, value in combination if value is not ...}
        for combination in itertools.product(*choices)
    ]


def fold(
    tree: ast.expr, constants: Mapping[str, Any], kind: str, shadowed: tuple[str, ...] = ()
) -> ast.expr:
    """Substitute constants, decide every `if`, and work out arithmetic on literals."""
    known = {name: value for name, value in _CONSTANTS.items() if name not in shadowed}
    known |= {"is_complex": kind == "complex", "is_integer": kind == "int", **constants}
    folded: ast.expr = _Folder(known).visit(copy.deepcopy(tree))
    return folded


def is_constant(node: ast.expr, value: float) -> bool:
    return (
        isinstance(node, ast.Constant) and not isinstance(node.value, str) and node.value == value
    )


def _evaluate(function: Callable[..., Any], node: ast.expr, *operands: ast.expr) -> ast.expr:
    values = [each.value for each in operands if isinstance(each, ast.Constant)]
    if len(values) < len(operands):
        return node
    if not isinstance(node, ast.Compare) and any(isinstance(x, str | bytes) for x in values):
        raise Fault(f"{ast.unparse(node)} computes with text, which is not a number")
    try:
        return ast.Constant(function(*values))
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise Fault(f"{ast.unparse(node)} cannot be computed: {error}") from None


class _Folder(ast.NodeTransformer):
    def __init__(self, known: Mapping[str, Any]) -> None:
        self.known = known

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self.known[node.id]) if node.id in self.known else node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self.visit(node.body if self.decide(node.test) else node.orelse)

    def decide(self, test: ast.expr) -> bool:
        if isinstance(test, ast.BoolOp):
            answers = [self.decide(each) for each in test.values]
            return all(answers) if isinstance(test.op, ast.And) else any(answers)
        test = self.visit(test)
        if isinstance(test, ast.Constant):
            return bool(test.value)
        if isinstance(test, ast.Compare) and isinstance(test.left, ast.Name) and len(test.ops) == 1:
            # In the general variant, an argument differs from each value that has its own.
            relation, value = type(test.ops[0]), test.comparators[0]
            if relation in (ast.Eq, ast.NotEq, ast.Is, ast.IsNot) and isinstance(
                value, ast.Constant
            ):
                return relation in (ast.NotEq, ast.IsNot)
        raise Fault(f"'if {ast.unparse(test)}' depends on the data; use where(condition, a, b)")

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        function = _OPERATORS.get(type(node.op))
        return node if function is None else _evaluate(function, node, node.operand)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, (ast.Mult, ast.Div, ast.Pow)) and is_constant(node.right, 1):
            return node.left
        if isinstance(node.op, ast.Mult) and is_constant(node.left, 1):
            return node.right
        function = _OPERATORS.get(type(node.op))
        return node if function is None else _evaluate(function, node, node.left, node.right)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        function = _OPERATORS.get(type(node.ops[0]))
        if function is None or len(node.ops) > 1:
            raise Fault(f"{ast.unparse(node)} is not supported; join single comparisons with &")
        if isinstance(node.ops[0], ast.Is | ast.IsNot) and (
            ast.unparse(node.comparators[0]) != "None"
        ):
            raise Fault(f"{ast.unparse(node)} is not supported; 'is' compares with None alone")
        return _evaluate(function, node, node.left, node.comparators[0])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        if isinstance(node.func, ast.Attribute):  # x.exp() is exp(x).
            node.args.insert(0, self.visit(node.func.value))
            node.func = ast.Name(node.func.attr, ast.Load())
        name = getattr(node.func, "id", "")
        if name == "where" and len(node.args) == 3 and isinstance(node.args[0], ast.Constant):
            return node.args[1 if node.args[0].value else 2]
        if name in _FOLDED_CALLS and len(node.args) == 1 and not node.keywords:
            return _evaluate(_FOLDED_CALLS[name], node, node.args[0])
        return node
