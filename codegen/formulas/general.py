"""Formulas on whole tensors: kernels, composites, and the derivatives of kernels."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import Fault
from ..model import Entry, Field, Formula, Keep, ParameterType, Table
from .calls import Helpers, fitting, reference, unknown_name

CONSTANTS = {"pi": "3.141592653589793", "inf": "float('inf')", "nan": "float('nan')"}
DTYPES = ("bool", "int64", "float32", "float64")
# What `cygrad.ops` and `Tensor` have beside the table.
FACTORIES = ("arange", "eye", "full_like", "ones_like", "zeros_like", "empty_like")
METHODS = (
    "new_zeros", "new_ones", "new_full", "new_empty", "to", "detach", "dim", "size", "numel",
    "is_complex", "is_floating_point", "contiguous", "item", "long",
)  # fmt: skip
_METADATA = {"shape": Keep.SHAPE, "ndim": Keep.SHAPE, "dtype": Keep.DTYPE, "device": Keep.DEVICE}
ATTRIBUTES = (*_METADATA, "T", "mT", "mH", "real", "imag", "values", "indices")
SYNTAX = (
    ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Constant, ast.Tuple, ast.List,
    ast.Subscript, ast.Slice, ast.Starred, ast.keyword, ast.operator, ast.unaryop, ast.boolop,
    ast.cmpop, ast.expr_context,
)  # fmt: skip


@dataclass
class Translation:
    code: str = ""
    fields: list[Field] = field(default_factory=list)  # The saved values that it reads.
    modules: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # The extra names that it reads.


def variable(saved: Field) -> str:
    # No prefix is the start of another, so names that users choose cannot collide.
    return f"{saved.keep.name.lower()}_of_{saved.source}"


def translate(
    formula: Formula,
    entry: Entry,
    table: Table,
    helpers: Helpers,
    extra: Mapping[str, str] | None = None,
    *,
    saves: bool = False,
) -> Translation:
    """Python source for a formula.

    Arguments are read as `arg_<name>`, or with `saves` from the variables of saved fields. `extra`
    maps further names, such as `grad`, to their code.
    """
    translator = _Translator(entry, table, helpers, extra or {}, saves)
    try:
        translator.result.code = ast.unparse(translator.visit(copy.deepcopy(formula.tree)))
    except Fault as fault:
        raise formula.place.error(fault) from None
    return translator.result


def translate_function(
    formula: Formula, entry: Entry, table: Table, helpers: Helpers
) -> Translation:
    """A callable that takes all the entry's arguments: a helper by name, or an expression."""
    parameters = entry.signature.parameters
    tree = formula.tree
    if isinstance(tree, ast.Attribute) and getattr(tree.value, "id", None) in helpers.sources:
        module = ast.unparse(tree.value)
        try:
            helpers.check(module, tree.attr, len(parameters))
        except Fault as fault:
            raise formula.place.error(fault) from None
        return Translation(f"module_{module}.{tree.attr}", modules={module})
    result = translate(formula, entry, table, helpers)
    result.code = f"lambda {', '.join(f'arg_{each.name}' for each in parameters)}: {result.code}"
    return result


def _code(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Translator(ast.NodeTransformer):
    def __init__(
        self, entry: Entry, table: Table, helpers: Helpers, extra: Mapping[str, str], saves: bool
    ) -> None:
        self.signature = entry.signature
        self.table = table
        self.helpers = helpers
        self.extra = extra
        self.saves = saves
        self.result = Translation()
        self.types = {each.name: each.type for each in entry.signature.parameters}
        if saves:
            listed = entry.signature.returns == "Tensor[]"
            for name in () if listed else entry.signature.results:
                self.types.setdefault(name, ParameterType.TENSOR)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, SYNTAX):
            raise Fault(f"a formula cannot contain {ast.unparse(node)!r}")
        return super().generic_visit(node)

    def read(self, name: str, keep: Keep) -> str:
        saved = Field(name, keep)
        if saved not in self.result.fields:
            self.result.fields.append(saved)
        return variable(saved)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id
        if name in self.types and not self.saves:
            return _code(f"arg_{name}")
        if kind := self.types.get(name):
            keep = Keep.TENSOR if kind.is_tensor else Keep.LIST if kind.is_list else Keep.VALUE
            return _code(self.read(name, keep))
        if name in self.extra:
            self.result.names.add(name)
            return _code(self.extra[name])
        if name in CONSTANTS or name in DTYPES:
            return _code(CONSTANTS.get(name, f"ops.dtypes[{name!r}]"))
        raise unknown_name(name, [*self.types, *self.extra, *CONSTANTS])

    def saved_type(self, node: ast.expr) -> ParameterType | None:
        return self.types.get(node.id) if self.saves and isinstance(node, ast.Name) else None

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        kind = self.saved_type(node.value)
        if kind is not None and kind.is_tensor and node.attr in _METADATA:
            code = self.read(ast.unparse(node.value), _METADATA[node.attr])
            return _code(f"len({code})" if node.attr == "ndim" else code)
        node.value = self.visit(node.value)
        if node.attr not in ATTRIBUTES:
            raise unknown_name(node.attr, ATTRIBUTES)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Name) and node.func.id in ("geometry", "shapes"):
            return self.describe(node.func.id, node)
        if isinstance(node.func, ast.Name):
            function = _code(self.function(node.func.id, node))
        elif isinstance(node.func, ast.Attribute):
            function = self.member(node.func, node)
        else:
            raise Fault(f"a formula cannot call {ast.unparse(node.func)!r}")
        arguments = [self.visit(each) for each in node.args]
        return ast.Call(function, arguments, [self.visit(each) for each in node.keywords])

    def describe(self, function: str, node: ast.Call) -> ast.expr:
        kind = self.saved_type(node.args[0]) if len(node.args) == 1 else None
        listed = function == "shapes"
        if kind is None or not (kind is ParameterType.TENSOR_LIST if listed else kind.is_tensor):
            wanted = "TensorList" if listed else "tensor"
            raise Fault(f"{function}() takes one {wanted} by name, and only in a derivative")
        return _code(self.read(ast.unparse(node.args[0]), Keep.SHAPES if listed else Keep.GEOMETRY))

    def check_arity(self, name: str, call: ast.Call) -> None:
        if not any(isinstance(each, ast.Starred) for each in call.args):
            fitting(self.table.overloads[name], call)

    def function(self, name: str, call: ast.Call) -> str:
        if name in self.table.overloads:
            self.check_arity(name, call)
            return "conjugate" if name == "conj" and self.saves else reference(name)
        if name in FACTORIES:
            return f"ops.{name}"
        if name in ("len", "tuple"):
            return name
        raise unknown_name(name, [*self.table.overloads, *FACTORIES])

    def member(self, function: ast.Attribute, call: ast.Call) -> ast.expr:
        owner, name = function.value, function.attr
        if isinstance(owner, ast.Name) and owner.id in self.helpers.sources.keys() - self.types:
            starred = any(isinstance(each, ast.Starred) for each in call.args)
            count = None if starred else len(call.args) + len(call.keywords)
            self.helpers.check(owner.id, name, count)
            self.result.modules.add(owner.id)
            return _code(f"module_{owner.id}.{name}")
        receiver = self.visit(copy.deepcopy(owner))
        if any("method" in each.exports for each in self.table.overloads.get(name, ())):
            self.check_arity(name, ast.Call(function, [owner, *call.args], call.keywords))
        elif name not in METHODS:
            raise unknown_name(name, [*self.table.overloads, *METHODS])
        return ast.Attribute(receiver, name, ast.Load())
