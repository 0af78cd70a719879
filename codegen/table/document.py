"""A table's YAML, with the line of every key and the family of every entry."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ..errors import Place, TableError

_HEADING = re.compile(r"# == ([a-z][a-z0-9 ]*) ==\s*$")
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class RawEntry:
    values: dict[str, Any]
    places: dict[str, Place]
    place: Place
    family: str


def read_document(path: Path) -> list[RawEntry]:
    text = _read_text(path)
    lines = text.split("\n")
    try:
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from None
    if root is None:
        return []
    if not isinstance(root, yaml.SequenceNode):
        raise Place(path, root.start_mark.line + 1).error(
            "a table is a list of entries, each starting with '- name:'"
        )
    headings = [(n, m[1]) for n, line in enumerate(lines, 1) if (m := _HEADING.match(line))]
    return [_read_entry(path, node, headings) for node in root.value]


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise TableError(f"{path}: cannot read the table: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Place(path, line).error("the table is not UTF-8 text") from None


def _syntax_error(path: Path, text: str, error: yaml.YAMLError) -> TableError:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    cause = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be parsed")
    if start := getattr(error, "context_mark", None):
        cause += f", {getattr(error, 'context', '')} that starts at line {start.line + 1}"
    before = "\n".join(text.split("\n")[:line])
    names = re.findall(r"^\s*-?\s*name:\s*[\"']?([\w.]+)", before, re.MULTILINE)
    return Place(path, line, names[-1] if names else "").error(f"broken YAML: {cause}")


def _read_entry(path: Path, node: yaml.Node, headings: list[tuple[int, str]]) -> RawEntry:
    place = Place(path, node.start_mark.line + 1)
    if not isinstance(node, yaml.MappingNode):
        raise place.error("an entry is a mapping of keys to values, such as 'name: ...'")
    for key, value in node.value:
        if key.value == "name" and isinstance(value.value, str) and not place.entry:
            place = replace(place, entry=value.value.partition("(")[0].strip())
    family = [name for line, name in headings if line < place.line] or ["operators"]
    values = _plain(node, place, 0)
    places = {key.value: replace(place, line=key.start_mark.line + 1) for key, _ in node.value}
    return RawEntry(values, places, place, family[-1])


def _plain(node: yaml.Node, place: Place, depth: int) -> Any:
    """Lists, dicts and strings alone: YAML's own types would turn a formula `1e3` into a float."""
    place = replace(place, line=node.start_mark.line + 1)
    if depth > 4:
        raise place.error("the value is nested too deeply")
    if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
        raise place.error(f"YAML tags such as {node.tag} are not supported; quote the value")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, place, depth + 1) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    values: dict[str, Any] = {}
    for key, value in node.value:
        here = replace(place, line=key.start_mark.line + 1)
        if not isinstance(key, yaml.ScalarNode):
            raise here.error("a key must be a plain name")
        if key.value in values:
            raise here.error(f"the key {key.value!r} is repeated")
        values[key.value] = _plain(value, place, depth + 1)
    return values
