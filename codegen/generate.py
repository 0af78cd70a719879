"""From a table to source files. Nothing is written unless the whole table is good."""

import json
from pathlib import Path
from typing import Any

import jinja2

from .compiled import compile_entry
from .fingerprint import fingerprint
from .formulas.calls import Helpers
from .formulas.general import variable
from .interface import exports_of, results_of
from .model import KINDS, Table
from .shards import Shard, split_into_shards
from .table import read_table
from .table.entries import NAMESPACES

_SUFFIXES = (".py", ".pyi", ".pyx", ".cpp", ".md", ".json")


def _literal(value: Any) -> str:
    """Python source for a default or a constant. Users' text enters generated code only so."""
    if isinstance(value, tuple):
        return f"({''.join(_literal(each) + ', ' for each in value)})"
    text = "..." if value is ... else ascii(value)
    return f"float({text!r})" if text in ("inf", "-inf", "nan") else text


def _markdown(text: str) -> str:
    parts = text.replace("|", "\\|").split("`")
    if len(parts) % 2 == 0:
        parts = ["\\`".join(parts)]
    for mark, escape in (("&", "&amp;"), ("<", "&lt;"), ("[", "\\["), ("*", "\\*")):
        parts[::2] = [part.replace(mark, escape) for part in parts[::2]]
    return "`".join(parts)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(literal=_literal, variable=variable, markdown=_markdown)
_TEMPLATES.globals.update(KINDS=KINDS)


def fill(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template + ".jinja").render(**values)


def shard_values(shard: Shard) -> dict[str, Any]:
    kernels = shard.kernels
    return {"shard": shard, "kernels": kernels, "numbers": {k: i for i, k in enumerate(kernels)}}


def native_sources(
    shard: Shard, package: str, helpers: Helpers, *, is_users: bool = False
) -> dict[str, str]:
    """The files of a shard that need a compiler."""
    values, files = shard_values(shard), {}
    if shard.kernels or shard.nodes:
        nodes = fill("nodes.pyx", package=package, helpers=helpers, is_users=is_users, **values)
        files[f"{shard.name}_nodes.pyx"] = nodes
    if shard.kernels:
        files[f"{shard.name}_kernels.cpp"] = fill("kernels.cpp", **values)
    return files


def describe_entries(table: Table) -> str:
    """What `cygrad.testing` needs to know of each entry, beside its declaration."""
    described = [
        {
            "name": entry.name,
            "full_name": entry.signature.full_name,
            "line": entry.place.line,
            "returns": entry.signature.returns,
            "in_place": entry.in_place,
            "random": entry.random,
            "domain": entry.samples.domain,
            "calls": None if entry.samples.calls is None else list(entry.samples.calls),
        }
        for entry in table.entries
    ]
    return "[\n" + ",\n".join(map(json.dumps, described)) + "\n]\n"


def render(table: Table, helpers: Helpers, package: str, build: str = "") -> dict[str, str]:
    """The text of each file of the generated package, whose dotted name is `package`."""
    operators = [compile_entry(entry, table, helpers) for entry in table.entries]
    shards = split_into_shards(operators)
    exports = {namespace: list(exports_of(table, namespace)) for namespace in NAMESPACES}
    methods = {each.registered_as for each in exports["method"]}
    functions = [each.name for each in exports["function"]]
    contents = {"shards": shards, "methods": methods, "functions": functions, "build": build}
    files = {"__init__.py": fill("package.py", **contents), "entries.json": describe_entries(table)}
    for shard in shards:
        files[f"{shard.name}.py"] = fill(
            "declarations.py", methods=methods, helpers=helpers, **shard_values(shard)
        )
        files |= native_sources(shard, package, helpers)
    files["methods.pyi"] = fill("methods.pyi", package=package, exports=exports.pop("method"))
    for namespace, names in exports.items():
        files[f"exports_{namespace}.py"] = fill("exports.py", exports=names)
        files[f"exports_{namespace}.pyi"] = fill("exports.pyi", package=package, exports=names)
    for name in ("results.py", "results.pyi"):
        files[name] = fill(name, package=package, results=results_of(table))
    files["reference.md"] = fill("reference.md", operators=operators)
    return files


def write_changed(folder: Path, files: dict[str, str]) -> None:
    """Make `folder` hold these sources, and leave alone those that it has already."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.suffix in _SUFFIXES and path.name not in files:
            path.unlink()
    for name, text in files.items():
        path = folder / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


def generate(table_path: Path, package: Path) -> None:
    """Generate the built-in operators into `package/_generated`."""
    table, helpers = read_table(table_path), Helpers(package / "_ops")
    files = render(table, helpers, "cygrad._generated", fingerprint(table_path, package))
    write_changed(package / "_generated", files)
