"""Turns the keys of each entry into the typed model, and refuses those that make no sense."""

import ast
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..errors import Fault
from ..model import KINDS, Entry, Formula, ParameterType, Signature, Table
from .document import RawEntry, read_document
from .signature import parse_signature

STYLES = ("pointwise", "kernel", "composite")
NAMESPACES = ("function", "method", "functional", "linalg", "special", "fft")
KEYS = (
    *STYLES, "name", "doc", "result", "batch", "node", "dtypes", "returns", "view", "inplace",
    "differentiable", "integer_check", "mixes_devices", "exports", "aliases", "samples",
)  # fmt: skip
_RESERVED = ("grad", "grads", "given", "is_complex", "is_integer", "out")
_MAX_FORMULA_DEPTH = 60


def read_table(path: Path, base: Table | None = None) -> Table:
    """Read the entries of a table, whose formulas may also call those of `base`."""
    table = Table([], {})
    seen: dict[str, Entry] = {}
    for raw in read_document(path):
        entry = _read_entry(raw)
        if first := seen.get(entry.signature.full_name):
            raise entry.place.error(f"the name is repeated; it is also at line {first.place.line}")
        seen[entry.signature.full_name] = entry
        siblings = table.overloads.setdefault(entry.name, [])
        if entry.gradients and not entry.node:
            words = "".join(word[:1].upper() + word[1:] for word in entry.name.split("_"))
            entry.node = f"{words}Backward{len(siblings)}"
        siblings.append(entry)
        table.entries.append(entry)
    _check_public_names(table)
    if base is not None:
        table.overloads = {**base.overloads, **table.overloads}
    return table


def _check_public_names(table: Table) -> None:
    owners = {name: overloads[0] for name, overloads in table.overloads.items()}
    for entry in table.entries:
        names = list(entry.aliases)
        if entry.in_place:
            names += [name + "_" for name in (entry.name, *entry.aliases)]
        for name in names:
            owner = owners.setdefault(name, entry)
            if owner.name != entry.name:
                first, last = sorted((owner, entry), key=lambda each: each.place.line)
                raise last.place.error(
                    f"the name {name!r} is repeated; it is also given at line {first.place.line}"
                )


def _read_entry(raw: RawEntry) -> Entry:
    if "name" not in raw.values:
        raise raw.place.error("the entry has no name")
    try:
        signature = parse_signature(_text(raw, "name"))
    except Fault as fault:
        raise raw.places["name"].error(fault) from None
    _check_keys(raw, signature)
    styles = [style for style in STYLES if style in raw.values]
    if len(styles) != 1:
        raise raw.place.error("an entry needs exactly one of 'pointwise', 'kernel' and 'composite'")
    (style,) = styles
    entry = Entry(signature, raw.place, raw.family, style, _formula(raw, style))
    entry.doc = " ".join(_text(raw, "doc").split()) if "doc" in raw.values else ""
    entry.returns = _choice(raw, "returns", ("promoted", "bool", "real"))
    entry.view = _flag(raw, "view", False)
    entry.mixes_devices = _flag(raw, "mixes_devices", False)
    entry.gradients = _gradients(raw, entry)
    for key, attribute in (("result", "tangent"), ("batch", "batching"), ("integer_check",) * 2):
        if key in raw.values:
            setattr(entry, attribute, _formula(raw, key))
    if "node" in raw.values:
        entry.node = _text(raw, "node")
        if not re.fullmatch(r"[A-Z]\w*Backwards?\d*", entry.node, re.ASCII):
            raise raw.places["node"].error("a node's name must look like MulBackward0")
    _read_dtypes(raw, entry)
    _read_exports(raw, entry)
    entry.samples = _samples(raw)
    _check_style(raw, entry)
    return entry


def _check_keys(raw: RawEntry, signature: Signature) -> None:
    inputs = [each.name for each in signature.parameters if each.type.takes_gradient]
    for parameter in signature.parameters:
        name = parameter.name
        if name in (*_RESERVED, "result") or (name in inputs and name in KEYS):
            raise raw.places["name"].error(f"{name!r} is reserved; rename that parameter")
    for key, place in raw.places.items():
        if key in KEYS or key in inputs:
            continue
        if signature.find(key):
            raise place.error(f"{key!r} has a formula, but is not a tensor that takes a gradient")
        close = get_close_matches(key, [*KEYS, *inputs], 1)
        raise place.error(
            f"unknown key {key!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )


def _text(raw: RawEntry, key: str) -> str:
    value = raw.values[key]
    if not isinstance(value, str):
        raise raw.places[key].error(f"{key!r} must be text; quote it if it starts with [ or {{")
    return value


def _choice(raw: RawEntry, key: str, choices: tuple[str, ...]) -> str:
    value = _text(raw, key).lower() if key in raw.values else choices[0]
    if value not in choices:
        raise raw.places[key].error(f"{key!r} must be one of {', '.join(choices)}")
    return value


def _flag(raw: RawEntry, key: str, default: bool) -> bool:
    return _choice(raw, key, ("true", "false") if default else ("false", "true")) == "true"


def _words(raw: RawEntry, key: str, choices: tuple[str, ...] | None) -> tuple[str, ...]:
    value = raw.values[key]
    words = [value] if isinstance(value, str) else value
    for word in words:
        valid = isinstance(word, str) and word.isascii() and word.isidentifier()
        if not (valid and isinstance(words, list)) or (choices and word not in choices):
            expected = ", ".join(choices) if choices else "names"
            raise raw.places[key].error(f"{key!r} must list {expected}, but has {word!r}")
    return tuple(words)


def _formula(raw: RawEntry, key: str) -> Formula:
    text, place = " ".join(_text(raw, key).split("\n")).strip(), raw.places[key]
    if not text:
        raise place.error(f"the formula for {key!r} is missing")
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", error)
        raise place.error(f"the formula for {key!r} is not a Python expression: {cause}") from None
    level: list[ast.AST] = [tree]
    for _ in range(_MAX_FORMULA_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise place.error(f"the formula for {key!r} is nested too deeply")
    return Formula(tree, place)


def _gradients(raw: RawEntry, entry: Entry) -> dict[str, Formula]:
    inputs = [each for each in entry.signature.parameters if each.type.takes_gradient]
    differentiable = _flag(raw, "differentiable", entry.returns != "bool")
    if entry.style == "composite" or not differentiable:
        for each in inputs:
            if each.name in raw.values:
                reason = "a composite" if entry.style == "composite" else "not differentiable"
                raise raw.places[each.name].error(f"the entry is {reason}, so it takes no formula")
        return {}
    gradients = {}
    for each in sorted(inputs, key=lambda each: each.type.is_list):
        if each.name not in raw.values:
            raise raw.place.error(
                f"the formula for {each.name!r} is missing; give one, or say "
                f"'{each.name}: non_differentiable'"
            )
        if raw.values[each.name] != "non_differentiable":
            gradients[each.name] = _formula(raw, each.name)
    if sum(each.type.is_list and each.name in gradients for each in inputs) > 1:
        raise raw.place.error("only one TensorList of an entry can have a formula")
    return gradients


def _read_dtypes(raw: RawEntry, entry: Entry) -> None:
    entry.kinds = {"pointwise": ("float",), "kernel": KINDS[:3], "composite": KINDS}[entry.style]
    if "dtypes" in raw.values:
        words = _words(raw, "dtypes", (*KINDS, "all"))
        entry.kinds = tuple(kind for kind in KINDS if kind in words or "all" in words)
        if not entry.kinds:
            raise raw.places["dtypes"].error("'dtypes' is empty")


def _read_exports(raw: RawEntry, entry: Entry) -> None:
    parameters = entry.signature.parameters
    on_tensor = bool(parameters) and parameters[0].type.is_tensor
    entry.exports = () if entry.name.startswith("_") else NAMESPACES[: 1 + on_tensor]
    if "exports" in raw.values:
        entry.exports = _words(raw, "exports", NAMESPACES)
    if "aliases" in raw.values:
        entry.aliases = _words(raw, "aliases", None)
    writes_first = on_tensor and parameters[0].type is not ParameterType.MASK
    entry.in_place = _flag(
        raw, "inplace", entry.style == "pointwise" and writes_first and entry.returns != "bool"
    )
    if not writes_first and (entry.in_place or entry.view or entry.mutates):
        raise raw.place.error("a view or an in-place operator takes a tensor first")
    if entry.mutates and entry.gradients and parameters[0].name not in entry.gradients:
        raise raw.place.error(f"the written input {parameters[0].name!r} needs a formula")


def _samples(raw: RawEntry) -> dict[str, Any]:
    samples = raw.values.get("samples", {})
    if not isinstance(samples, dict) or not set(samples) <= {"domain", "calls"}:
        raise raw.places["samples"].error("'samples' is a mapping with 'domain' or 'calls'")
    return samples


def _check_style(raw: RawEntry, entry: Entry) -> None:
    refused = {
        "pointwise": ("view", "mixes_devices", "batch"),
        "kernel": ("returns", "integer_check"),
        "composite": (
            "returns",
            "integer_check",
            "view",
            "mixes_devices",
            "node",
            "result",
            "batch",
        ),
    }
    for key in refused[entry.style]:
        if key in raw.values:
            raise raw.places[key].error(f"a {entry.style} entry takes no {key!r}")
    signature = entry.signature
    if signature.returns != "Tensor" and (entry.style == "pointwise" or entry.in_place):
        raise raw.place.error("a pointwise or in-place operator returns one Tensor")
    if signature.returns == "object" and entry.style != "composite":
        raise raw.place.error("only a composite can return an object")
    if entry.style != "pointwise":
        return
    if not any(each.type.is_tensor for each in signature.parameters):
        raise raw.place.error("a pointwise operator takes at least one tensor")
    for each in signature.parameters:
        if each.type.is_list or each.type.value in ("int[]", "dtype", "device", "object"):
            raise raw.place.error(f"a pointwise operator takes no {each.type.value} {each.name!r}")
