"""Turns the keys of each entry into the typed model, and refuses those that make no sense."""

import ast
import re
from difflib import get_close_matches
from pathlib import Path

from ..errors import Fault, Place
from ..model import DOMAINS, KINDS, Entry, Formula, ParameterType, Samples, Signature, Table
from .document import RawEntry, read_document
from .primitives import check_primitive
from .signature import is_usable_name, parse_signature

STYLES = ("pointwise", "kernel", "composite")
NAMESPACES = ("function", "method", "functional", "linalg", "special", "fft")
KEYS = (
    *STYLES, "name", "doc", "result", "batch", "node", "dtypes", "returns", "view", "inplace",
    "differentiable", "integer_check", "mixes_devices", "exports", "aliases", "samples",
)  # fmt: skip
# Keys whose names a tensor may have too, which then means its formula.
_YIELDING_KEYS = (
    "widens",
    "wraps",
    "picks",
    "random",
    "converts_out",
    "primitive",
    "allocate",
    "raises",
    "autocast",
)
_CASTS = ("lower", "float32", "widest", "inner")
_RESERVED = ("grad", "grads", "given", "is_complex", "is_integer", "out")
_MAX_FORMULA_DEPTH = 60


def read_table(path: Path) -> Table:
    return table_of(read_document(path))


def table_of(document: list[RawEntry]) -> Table:
    table = Table([], {})
    seen: dict[str, Entry] = {}
    for raw in document:
        entry = _read_entry(raw)
        if first := seen.get(entry.signature.full_name):
            raise entry.place.error(f"the name is repeated; it is also at line {first.place.line}")
        seen[entry.signature.full_name] = entry
        siblings = table.overloads.setdefault(entry.name, [])
        if entry.gradients and not entry.node:
            words = "".join(word[:1].upper() + word[1:] for word in entry.name.split("_"))
            entry.node = f"{'Op' * words[:1].isdigit()}{words}Backward{len(siblings)}"
        siblings.append(entry)
        table.entries.append(entry)
    _check_public_names(table)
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
        hint = "; '- version:' stands alone, as the first item" if "version" in raw.values else ""
        raise raw.place.error(f"the entry has no name{hint}")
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
    for key in ("widens", "wraps", "picks", "random", "converts_out", "raises"):
        if _has(raw, signature, key):
            setattr(entry, key, _flag(raw, key, False))
    if _has(raw, signature, "primitive"):
        entry.primitive = _text(raw, "primitive")
    if _has(raw, signature, "allocate"):
        entry.allocate = _formula(raw, "allocate")
    if _has(raw, signature, "autocast"):
        entry.autocast = _autocast(raw, entry)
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
    entry.samples = _samples(raw, signature)
    _check_style(raw, entry)
    check_primitive(entry)
    return entry


def _has(raw: RawEntry, signature: Signature, key: str) -> bool:
    parameter = signature.find(key)
    return key in raw.values and not (parameter and parameter.type.takes_gradient)


def _autocast(raw: RawEntry, entry: Entry) -> tuple[str | None, ...]:
    value, place, devices = raw.values["autocast"], raw.places["autocast"], ("cpu", "cuda")
    rules = value if isinstance(value, dict) else dict.fromkeys(devices, value)
    if any(device not in devices or rule not in _CASTS for device, rule in rules.items()):
        raise place.error(
            f"'autocast' must be one of {', '.join(_CASTS)}, or a mapping of cpu and cuda to those"
        )
    if "inner" in rules.values() and entry.style != "composite":
        raise place.error("only a composite can leave 'autocast' to its inner operators")
    if entry.name.endswith("_"):
        raise place.error("'autocast' cannot cast a tensor that is written into")
    return tuple(rules.get(device) for device in devices)


def _inputs_of(key: str) -> list[str]:
    return [name.strip() for name in key.split(",")]


def _check_keys(raw: RawEntry, signature: Signature) -> None:
    inputs = [each.name for each in signature.parameters if each.type.takes_gradient]
    for parameter in signature.parameters:
        name = parameter.name
        if name in (*_RESERVED, "result") or (name in inputs and name in KEYS):
            raise raw.places["name"].error(f"{name!r} is reserved; rename that parameter")
    for name in signature.results if signature.returns == "tuple" else ():
        if name in _RESERVED:
            raise raw.places["name"].error(f"{name!r} is reserved; rename that result")
    if signature.find("self") and signature.find("input"):
        raise raw.places["name"].error("callers know 'self' as 'input'; rename one of the two")
    for name in inputs if "result" in raw.values else ():
        if signature.find(f"{name}_t"):
            raise raw.places["result"].error(
                f"here {name}_t is the tangent of {name!r}; rename the parameter {name}_t"
            )
    for key, place in raw.places.items():
        if key in KEYS or key in inputs:
            continue
        if "," in key:
            if [name for name in inputs if name in _inputs_of(key)] != _inputs_of(key):
                raise place.error(f"{key!r} must list tensors that take a gradient, in their order")
            continue
        if signature.find(key):
            raise place.error(f"{key!r} has a formula, but is not a tensor that takes a gradient")
        if key in _YIELDING_KEYS:
            continue
        close = get_close_matches(key, [*KEYS, *_YIELDING_KEYS, *inputs], 1)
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
        valid = isinstance(word, str) and is_usable_name(word)
        if not (valid and isinstance(words, list)) or (choices and word not in choices):
            expected = ", ".join(choices) if choices else "names"
            raise raw.places[key].error(f"{key!r} must list {expected}, but has {word!r}")
    return tuple(words)


def _formula(raw: RawEntry, key: str) -> Formula:
    text = _one_line(_text(raw, key))
    if not text:
        raise raw.places[key].error(f"the formula for {key!r} is missing")
    return _expression(text, raw.places[key], f"the formula for {key!r}")


def _one_line(text: str) -> str:
    return " ".join(text.split("\n")).strip()


def _expression(text: str, place: Place, what: str) -> Formula:
    try:
        tree = ast.parse(text, mode="eval").body
        # Some faults, such as a repeated keyword, only the compiler finds.
        compile(text, str(place), "eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", None) or "it is too complex"
        raise place.error(f"{what} is not a Python expression: {cause}") from None
    try:
        if "#" in text:
            ast.parse(text.replace("#", "$"), mode="eval")  # Which parses only inside a string.
    except SyntaxError:
        raise place.error(f"{what} has a comment, which would hide the lines after it") from None
    level: list[ast.AST] = [tree]
    for _ in range(_MAX_FORMULA_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise place.error(f"{what} is nested too deeply")
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= 2**63:
            raise place.error(f"{what} has an integer beyond 64 bits; write it like 1e20")
    return Formula(tree, place)


def _gradients(raw: RawEntry, entry: Entry) -> dict[str, Formula]:
    inputs = [each for each in entry.signature.parameters if each.type.takes_gradient]
    differentiable = _flag(raw, "differentiable", entry.returns != "bool")
    keys: dict[str, str] = {}
    for key in raw.values:
        for name in set(_inputs_of(key)) & {each.name for each in inputs}:
            if keys.setdefault(name, key) != key:
                raise raw.places[key].error(f"{name!r} has two formulas")
    if entry.style == "composite" or not differentiable:
        for key in keys.values():
            reason = "a composite" if entry.style == "composite" else "not differentiable"
            raise raw.places[key].error(f"the entry is {reason}, so it takes no formula")
        return {}
    gradients: dict[str, Formula] = {}
    formulas: dict[str, Formula] = {}
    for each in sorted(inputs, key=lambda each: each.type.is_list):
        if each.name not in keys:
            raise raw.place.error(
                f"the formula for {each.name!r} is missing; give one, or say "
                f"'{each.name}: non_differentiable'"
            )
        key = keys[each.name]
        if key != each.name and (each.type.is_list or entry.style == "pointwise"):
            raise raw.places[key].error("only a kernel's single tensors can share a formula")
        if raw.values[key] != "non_differentiable":
            gradients[each.name] = formulas.setdefault(key, _formula(raw, key))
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


def _samples(raw: RawEntry, signature: Signature) -> Samples:
    samples, place = raw.values.get("samples", {}), raw.places.get("samples", raw.place)
    if not isinstance(samples, dict) or not set(samples) <= {"domain", "calls"}:
        raise place.error("'samples' is a mapping with 'domain' or 'calls'")
    tensors = [x.name for x in signature.parameters if x.type.is_tensor or x.type.is_list]
    domain, calls = samples.get("domain"), samples.get("calls", [])
    by_name = domain if isinstance(domain, dict) else {}
    for name in by_name.keys() - tensors:
        raise place.error(f"'domain' names {name!r}, which is not one of the entry's tensors")
    for each in by_name.values() if isinstance(domain, dict | None) else [domain]:
        if each not in DOMAINS:
            raise place.error(f"unknown domain {each!r}; the domains are {', '.join(DOMAINS)}")
    if not (isinstance(calls, list) and all(isinstance(each, str) for each in calls)):
        raise place.error("""'calls' lists argument lists in quotes, such as ["x(2, 3), 1"]""")
    if calls and by_name:
        raise place.error("in 'calls', give a tensor its own domain as x(3, domain='positive')")
    texts = map(_one_line, calls)
    parsed = {text: _expression(f"call({text})", place, f"the sample {text!r}") for text in texts}
    return Samples(domain, parsed if "calls" in samples else None)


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
    if entry.widens and (entry.style == "pointwise" or entry.view or entry.name.endswith("_")):
        raise raw.places["widens"].error(
            "'widens' is for a kernel or a composite that makes new tensors"
        )
    signature = entry.signature
    if signature.returns != "Tensor" and (entry.style == "pointwise" or entry.in_place):
        raise raw.place.error("a pointwise or in-place operator returns one Tensor")
    if signature.returns == "object" and entry.style != "composite":
        raise raw.place.error("only a composite can return an object")
    if entry.style != "pointwise":
        return
    if entry.returns == "bool" and entry.gradients:
        raise raw.places["returns"].error("a boolean result has no gradient")
    if not any(each.type.is_tensor for each in signature.parameters):
        raise raw.place.error("a pointwise operator takes at least one tensor")
    for each in signature.parameters:
        if each.type.is_list or each.type.value in ("int[]", "dtype", "device", "object"):
            raise raw.place.error(f"a pointwise operator takes no {each.type.value} {each.name!r}")
