"""An entry with all its code worked out: what the templates are filled with."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import Fault
from .formulas import differentiable, general, scalar
from .formulas.calls import Helpers
from .formulas.folding import fold, is_constant, variants_of
from .formulas.lanes import Lanes
from .formulas.samples import check_samples
from .model import Entry, Field, Formula, Keep, ParameterType, Table
from .table.primitives import letters_of, result_count

MAX_FIELDS = 16
MAX_INPUTS = 10
MAY_RAISE = 2
FROM_GRAD = -1
BATCHING_RULES = ("composed", "leading", "broadcast", "along_dims", "never", "loop")


@dataclass(frozen=True)
class Kernel:
    source: str
    operands: tuple[int, ...]
    kinds: tuple[str, ...]
    lanes: Lanes = field(compare=False)

    @property
    def cost(self) -> int:
        cheap = ("abs", "conj", "real", "imag", "maximum", "minimum", "sign", "is", "bit_")
        calls = self.source.rpartition("else")[2].split("cygrad::math::")[1:]
        return 1 + sum(1 if call.startswith(cheap) else 12 for call in calls)


@dataclass
class Gradient:
    """The code for one edge of one variant."""

    edge: int
    code: str
    fields: list[Field]
    is_list: bool = False
    grads: tuple[str, ...] = ("grad",)  # The names by which it reads the incoming gradients.
    shared: tuple[int, ...] = ()  # All the edges that the code serves, if it serves several.


@dataclass
class Variant:
    constants: dict[str, Any] = field(default_factory=dict)
    forward: Kernel | None = None
    fused: list[Kernel | None] = field(default_factory=list)
    gradients: list[Gradient] = field(default_factory=list)


@dataclass
class Compiled:
    entry: Entry
    kernel: str = "None"
    integer_check: str = "None"
    tangent: str = "None"
    batch: str = "None"
    variants: list[Variant] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    modules: set[str] = field(default_factory=set)
    reads_all_grads: bool = False
    reads_given_grads: bool = False

    def needed_by(self, variant: Variant) -> tuple[int, ...]:
        return tuple(
            sum(1 << each.edge for each in variant.gradients if saved in each.fields)
            for saved in self.fields
        )

    @property
    def constant_results(self) -> int:
        """Formulas that read `grad` alone say that only the first result has a gradient."""
        if (
            self.entry.signature.returns != "tuple"
            or self.reads_all_grads
            or self.reads_given_grads
        ):
            return 0
        return (1 << len(self.entry.signature.results)) - 2

    def keep(self, fields: list[Field]) -> None:
        self.fields += [each for each in fields if each not in self.fields]
        if len(self.fields) > MAX_FIELDS:
            raise self.entry.place.error(f"its formulas save more than {MAX_FIELDS} values")


def compile_entry(entry: Entry, table: Table, helpers: Helpers) -> Compiled:
    check_samples(entry, table)
    try:
        return _compile_entry(entry, table, helpers)
    except RecursionError:
        raise entry.place.error("its formulas, with all they call, nest too deeply") from None


def _compile_entry(entry: Entry, table: Table, helpers: Helpers) -> Compiled:
    compiled = Compiled(entry)
    if entry.integer_check is not None:
        check = general.translate_function(entry.integer_check, entry, table, helpers)
        compiled.integer_check = check.code
        compiled.modules |= check.modules
    if entry.style == "pointwise":
        try:
            variants = variants_of(entry)
        except Fault as fault:
            raise entry.forward.place.error(fault) from None
        compiled.variants = [
            _pointwise_variant(compiled, each, table)
            for each in variants
            if not _is_unsupported(entry, each)
        ]
        if not compiled.variants:
            raise entry.forward.place.error("the formula is 'unsupported' in every case")
    else:
        kernel = general.translate_function(entry.forward, entry, table, helpers)
        compiled.kernel = kernel.code
        compiled.modules |= kernel.modules
        if entry.primitive:
            compiled.kernel = _with_primitive(compiled, table, helpers)
        compiled.variants = [Variant(gradients=_general_gradients(compiled, table, helpers))]
        compiled.batch = _batching_rule(compiled, table, helpers)
    if entry.picks:
        _check_picking(compiled)
    if entry.tangent is not None:
        compiled.tangent = _tangent_rule(compiled, entry.tangent, table, helpers)
    return compiled


def _check_picking(compiled: Compiled) -> None:
    """The engine makes the same view of a gradient, from what the node has saved."""
    first, *others = (each.name for each in compiled.entry.signature.parameters)
    needed = {Field(first, Keep.SHAPE), *(Field(name, Keep.VALUE) for name in others)}
    if not compiled.entry.view or set(compiled.fields) != needed:
        raise compiled.entry.place.error(
            "'picks' is for a view whose formula reads its input's shape and every other argument"
        )


def _with_primitive(compiled: Compiled, table: Table, helpers: Helpers) -> str:
    entry, allocate = compiled.entry, general.Translation("None")
    if entry.allocate is not None:
        allocate = general.translate_function(entry.allocate, entry, table, helpers)
    compiled.modules |= allocate.modules
    constants = entry.primitive, letters_of(entry), result_count(entry), MAY_RAISE * entry.raises
    return f"Native({', '.join(map(repr, constants))}, {allocate.code}, {compiled.kernel})"


def _batching_rule(compiled: Compiled, table: Table, helpers: Helpers) -> str:
    entry = compiled.entry
    if entry.style == "composite" or entry.view:
        return "None"
    if entry.batching is None:
        return repr("loop")
    if ast.unparse(entry.batching.tree) in BATCHING_RULES:
        return repr(ast.unparse(entry.batching.tree))
    rule_function = general.translate_function(entry.batching, entry, table, helpers)
    compiled.modules |= rule_function.modules
    return rule_function.code


def _tangent_rule(compiled: Compiled, formula: Formula, table: Table, helpers: Helpers) -> str:
    signature = compiled.entry.signature
    if not compiled.entry.gradients:
        raise formula.place.error("an entry with no gradients takes no 'result'")
    if ast.unparse(formula.tree) in ("linear", "multilinear"):
        return repr(ast.unparse(formula.tree))
    extra = {f"{name}_t": f"tangent_{name}" for name in compiled.entry.gradients}
    tangents = list(extra.values())
    if not compiled.entry.mutates:  # Its tangent is computed before the write.
        named = enumerate(signature.results) if signature.returns == "tuple" else ()
        extra |= {"result": "results", **{name: f"results[{i}]" for i, name in named}}
    translation = general.translate(formula, compiled.entry, table, helpers, extra)
    if not any(name.endswith("_t") for name in translation.names):
        raise formula.place.error("the formula for 'result' reads no tangent, such as self_t")
    compiled.modules |= translation.modules
    parameters = [*(f"arg_{each.name}" for each in signature.parameters), *tangents, "results"]
    return f"lambda {', '.join(parameters)}: {translation.code}"


def _general_gradients(compiled: Compiled, table: Table, helpers: Helpers) -> list[Gradient]:
    entry = compiled.entry
    returns = entry.signature.returns
    extra = {"Tensor": ["grad"], "Tensor[]": ["grads"]}.get(returns, ["grad", "grads", "given"])
    gradients = []
    for edge, (name, formula) in enumerate(entry.gradients.items()):
        served = entry.served_by(formula)
        shared = tuple(map(list(entry.gradients).index, served)) if len(served) > 1 else ()
        known = {each: each for each in extra} | ({"wanted": "wants"} if shared else {})
        translation = general.translate(formula, entry, table, helpers, known, saves=True)
        translation.names.discard("wanted")
        if not translation.names:
            raise formula.place.error(f"the formula for {name!r} does not use {extra[0]!r}")
        compiled.modules |= translation.modules
        compiled.reads_all_grads |= "grads" in translation.names
        compiled.reads_given_grads |= "given" in translation.names
        compiled.keep(translation.fields)
        is_list = entry.signature.parameters[entry.signature.position(name)].type.is_list
        grads = tuple(sorted(translation.names))
        gradients.append(
            Gradient(edge, translation.code, translation.fields, is_list, grads, shared)
        )
    return gradients


def _is_unsupported(entry: Entry, constants: dict[str, Any]) -> bool:
    return (
        ast.unparse(_folded(entry, entry.forward, constants, ("float",))["float"]) == "unsupported"
    )


def _pointwise_variant(compiled: Compiled, constants: dict[str, Any], table: Table) -> Variant:
    entry = compiled.entry
    signature = entry.signature
    names = [each.name for each in signature.parameters if each.name not in constants]
    kinds = tuple(dict.fromkeys("int" if kind == "bool" else kind for kind in entry.kinds))
    if any(isinstance(value, float) and not value.is_integer() for value in constants.values()):
        kinds = tuple(kind for kind in kinds if kind != "int")  # Such a number promotes.
    if not (kinds and names):
        raise entry.forward.place.error(f"there is nothing to compute on when {constants}")
    trees = _folded(entry, entry.forward, constants, kinds)
    used = _names_used(trees, names) or names[:1]
    source, lanes = _source(entry.forward, trees, used, names, table)
    forward = Kernel(source, tuple(map(signature.position, used)), kinds, lanes)
    variant = Variant(constants, forward)
    kinds = tuple(kind for kind in kinds if kind != "int")
    for edge, (name, formula) in enumerate(entry.gradients.items()):
        if name in constants or not kinds:
            variant.fused.append(None)
            continue
        trees = _folded(entry, formula, constants, kinds)
        used = _names_used(trees, [*names, "result"])
        source, lanes = _source(formula, trees, ["grad", *used], [*names, "result"], table)
        if not all(is_constant(t, 0) or _names_used({"": t}, ["grad"]) for t in trees.values()):
            raise formula.place.error(f"the formula for {name!r} does not use 'grad'")
        fields = [_field(entry, each) for each in used]
        compiled.keep(fields)
        passes = all(getattr(tree, "id", "") == "grad" for tree in trees.values())
        operands = (FROM_GRAD, *map(compiled.fields.index, fields))
        variant.fused.append(None if passes else Kernel(source, operands, kinds, lanes))
        code = _differentiable(entry, formula, trees, fields, table)
        variant.gradients.append(Gradient(edge, code, fields))
    return variant


def _field(entry: Entry, name: str) -> Field:
    parameter = entry.signature.find(name)
    return Field(name, Keep.TENSOR if parameter is None or parameter.type.is_tensor else Keep.VALUE)


def _folded(
    entry: Entry, formula: Formula, constants: Mapping[str, Any], kinds: tuple[str, ...]
) -> dict[str, ast.expr]:
    parameters = tuple(each.name for each in entry.signature.parameters)
    tensors = {each.name for each in entry.signature.parameters if each.type.is_tensor}
    for branch in ast.walk(formula.tree):
        for node in ast.walk(branch.test) if isinstance(branch, ast.IfExp) else ():
            if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
                is_data = node.left.id in tensors or node.left.id not in parameters
                if is_data and ast.unparse(node.comparators[0]) != "None":
                    raise formula.place.error(
                        f"'if {ast.unparse(node)}' depends on the data; use where(condition, a, b)"
                    )
    try:
        return {kind: fold(formula.tree, constants, kind, parameters) for kind in kinds}
    except Fault as fault:
        raise formula.place.error(fault) from None


def _names_used(trees: Mapping[str, ast.expr], candidates: list[str]) -> list[str]:
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    read = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called}
    return [name for name in candidates if name in read]


def _source(
    formula: Formula, trees: Mapping[str, ast.expr], used: list[str], known: list[str], table: Table
) -> tuple[str, Lanes]:
    if len(used) > MAX_INPUTS:
        raise formula.place.error(f"a pointwise formula reads at most {MAX_INPUTS} values")
    inputs = dict.fromkeys(known, "") | {name: f"x{i}" for i, name in enumerate(used)}
    try:
        bodies = {kind: scalar.body_of(tree, inputs, kind, table) for kind, tree in trees.items()}
        quick = {
            kind: scalar.body_of(tree, inputs, kind, table, quick=True)
            for kind, tree in trees.items()
        }
    except Fault as fault:
        raise formula.place.error(fault) from None
    source = bodies.get("float") or next(iter(bodies.values()))
    for kind, test in (("int", "T(0.5) == T(0)"), ("complex", "__is_class(T)")):
        # The test for integers does not compile for complex numbers, so it needs the other.
        if kind in bodies and (bodies[kind] != source or source.startswith("if ")):
            source = f"if constexpr ({test}) {{ {bodies[kind]} }} else {{ {source} }}"
    return source, Lanes(quick)


def _differentiable(
    entry: Entry, formula: Formula, trees: Mapping[str, ast.expr], fields: list[Field], table: Table
) -> str:
    inputs = {"grad": differentiable.Term("grad", "tensor")}
    for saved in fields:
        parameter = entry.signature.find(saved.source)
        if parameter is not None and parameter.type is ParameterType.MASK:
            inputs[saved.source] = differentiable.Term(general.variable(saved), "bool")
        else:
            code = f"operand(self, {general.variable(saved)})"
            inputs[saved.source] = differentiable.Term(code, "tensor")
    try:
        codes = {
            kind: "ops.zeros_like(grad)"
            if is_constant(tree, 0)
            else differentiable.expression_of(tree, inputs, table, "self")
            for kind, tree in trees.items()
        }
    except Fault as fault:
        raise formula.place.error(fault) from None
    if len(set(codes.values())) == 1:
        return next(iter(codes.values()))
    return f"({codes['complex']} if self.dtype >= COMPLEX64 else {codes['float']})"
