"""A folded pointwise formula as calls of operators, which can be differentiated in turn.

It must give what the fused loop gives, so every value is first brought to the loop's dtype by
`operand`. Left to promotion, `0.1 * (x > 0)` would be computed in float32.
"""

import ast
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..errors import Fault
from ..model import OWN, ParameterType, Table
from .calls import reference
from .primitives import PREDICATES
from .scalar import ARITHMETIC, COMPARISONS, LOGIC, NAMED_OPERATORS, as_call, pointwise_overload


class Term(NamedTuple):
    code: str
    kind: Literal["constant", "bool", "tensor"]


def expression_of(tree: ast.expr, inputs: Mapping[str, Term], table: Table, node: str) -> str:
    """Cython code for a formula that `scalar.body_of` accepts. `node` names the operator's node."""
    return _Writer(inputs, table, node).tensor(tree)


class _Writer:
    def __init__(self, inputs: Mapping[str, Term], table: Table, node: str) -> None:
        self.inputs = inputs
        self.table = table
        self.node = node

    def value(self, node: ast.expr) -> str:
        term = self.term(node)
        return f"operand({self.node}, {term.code})" if term.kind == "bool" else term.code

    def tensor(self, node: ast.expr) -> str:
        term = self.term(node)
        return term.code if term.kind == "tensor" else f"operand({self.node}, {term.code})"

    def truth(self, node: ast.expr) -> str:
        term = self.term(node)
        return term.code if term.kind == "bool" else f"({self.tensor(node)} != 0)"

    def term(self, node: ast.expr) -> Term:
        if isinstance(node, ast.Constant):
            text = ascii(node.value)
            return Term(
                f"float({text!r})" if text in ("inf", "-inf", "nan") else f"({text})", "constant"
            )
        if isinstance(node, ast.Name):
            return self.inputs[node.id]
        if isinstance(node, ast.UnaryOp):
            if isinstance(node.op, (ast.Not, ast.Invert)):
                return Term(f"(~{self.truth(node.operand)})", "bool")
            sign = "-" if isinstance(node.op, ast.USub) else ""
            return Term(f"({sign}{self.tensor(node.operand)})", "tensor")
        if isinstance(node, ast.BoolOp):
            return Term(
                f"({f' {LOGIC[type(node.op)]} '.join(map(self.truth, node.values))})", "bool"
            )
        if isinstance(node, ast.Compare):
            left, right = self.value(node.left), self.value(node.comparators[0])
            return Term(f"({left} {COMPARISONS[type(node.ops[0])]} {right})", "bool")
        if isinstance(node, ast.BinOp):
            return self.binary(node)
        assert isinstance(node, ast.Call)
        return self.call(node)

    def binary(self, node: ast.BinOp) -> Term:
        symbol = type(node.op)
        if symbol in NAMED_OPERATORS:
            return self.term(as_call(node))
        if symbol in LOGIC:
            return Term(
                f"({self.truth(node.left)} {LOGIC[symbol]} {self.truth(node.right)})", "bool"
            )
        function = {"+": "add", "-": "sub", "*": "mul", "/": "div"}[ARITHMETIC[symbol]]
        return Term(f"ops.{function}({self.value(node.left)}, {self.value(node.right)})", "tensor")

    def call(self, node: ast.Call) -> Term:
        name = ast.unparse(node.func)
        if name == "conj":
            return Term(f"conjugate({self.tensor(node.args[0])})", "tensor")
        if name in ("real", "imag"):
            return Term(f"ops._{name}_part({self.tensor(node.args[0])})", "tensor")
        if name not in self.table.overloads:
            raise Fault(f"{name} has no entry, so it can be used in 'pointwise' but not here")
        entry, bound = pointwise_overload(self.table, node)
        arguments, keywords = [], {}
        needs_tensor = True
        for parameter in entry.signature.parameters:
            argument = bound[parameter.name]
            is_constant = isinstance(argument, ast.Constant)
            if isinstance(argument, ast.Constant) and argument.value is None:
                code = "None"
            elif parameter.type is ParameterType.MASK:
                code = self.truth(argument)
            elif parameter.type is ParameterType.TENSOR or (
                parameter.type is ParameterType.OPERAND and needs_tensor
            ):
                code, needs_tensor = self.tensor(argument), False
            else:
                code = self.term(argument).code if is_constant else self.value(argument)
            if parameter.keyword_only:
                keywords[parameter.name] = code
            else:
                arguments.append(code)
        if keywords and name.startswith(OWN):  # A user's name may be a keyword of Cython.
            arguments.append(f"**{{{', '.join(f'{k!r}: {v}' for k, v in keywords.items())}}}")
        else:
            arguments += [f"{key}={code}" for key, code in keywords.items()]
        is_bool = name in PREDICATES or entry.returns == "bool"
        return Term(f"{reference(name)}({', '.join(arguments)})", "bool" if is_bool else "tensor")
