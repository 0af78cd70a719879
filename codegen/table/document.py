"""A table's YAML, with the line of every key and the family of every entry."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ..errors import Place, TableError

FORMAT_VERSION = 1  # A table that gives no version has version 1, whatever this becomes.
_MAX_DEPTH = 4
_HEADING = re.compile(r"# == ([a-z][a-z0-9 ]*) ==\s*$")
_NOT_TEXT = "the table is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8"
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class RawEntry:
    values: dict[str, Any]
    places: dict[str, Place]
    place: Place
    family: str


def read_document(path: Path, content: bytes | None = None) -> list[RawEntry]:
    """The entries in `content`, or else in the file."""
    text = _decode(path, _read_bytes(path) if content is None else content)
    try:
        _check_nesting(path, text)
        root = yaml.compose(text, _Loader)
    except yaml.YAMLError as error:
        raise _syntax_error(path, text, error) from None
    if root is None:
        return []
    if not isinstance(root, yaml.SequenceNode):
        _check_version(path, root)
        raise Place(path, root.start_mark.line + 1).error(
            "a table is a list of entries, each starting with '- name:'"
        )
    nodes = root.value[1:] if root.value and _check_version(path, root.value[0]) else root.value
    lines = enumerate(text.split("\n"), 1)
    headings = [(n, m[1]) for n, line in lines if (m := _HEADING.match(line))]
    return [_read_entry(path, node, headings) for node in nodes]


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise TableError(f"{path}: cannot read the table: {error.strerror}") from None


class _Decoded(yaml.reader.Reader):
    def check_printable(self, data: str) -> None:
        """The parser refuses the same characters, when there is a text to find their line in."""


def _decode(path: Path, content: bytes) -> str:
    try:
        text = _Decoded(content).buffer[:-1]  # The reader appends a NUL.
    except yaml.reader.ReaderError as error:
        before = _with_plain_lines(content[: error.position].decode(error.encoding))
        raise Place(path, before.count("\n") + 1).error(_NOT_TEXT) from None
    return _with_plain_lines(text)


def _with_plain_lines(text: str) -> str:
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).read()


def _check_nesting(path: Path, text: str) -> None:
    """The C parser builds its tree by recursion, and would overflow the stack."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > 10 * _MAX_DEPTH and event.start_mark:
            raise Place(path, event.start_mark.line + 1).error("the value is nested too deeply")


def _check_version(path: Path, node: yaml.Node) -> bool:
    """Tell whether this is the item `- version: N`, and refuse one that we cannot read."""
    if not isinstance(node, yaml.MappingNode):
        return False
    values = {key.value: value for key, value in node.value if isinstance(key, yaml.ScalarNode)}
    if "version" not in values or "name" in values:
        return False
    given, place = values["version"].value, Place(path, values["version"].start_mark.line + 1)
    if not (isinstance(given, str) and re.fullmatch(r"[1-9][0-9]{0,8}", given)):
        raise place.error(f"the version must be a whole number, such as {FORMAT_VERSION}")
    if int(given) > FORMAT_VERSION:
        raise place.error(
            f"the table has format version {given}, and this cygrad reads versions up to "
            f"{FORMAT_VERSION}; upgrade cygrad"
        )
    return len(node.value) == 1


def _syntax_error(path: Path, text: str, error: yaml.YAMLError) -> TableError:
    if mark := getattr(error, "problem_mark", None):
        line = mark.line + 1
    else:  # A forbidden character, whose position the two parsers count differently.
        forbidden = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, forbidden.start() if forbidden else 0) + 1
    cause = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be parsed")
    start = getattr(error, "context_mark", None)
    if start and "expected ':'" in cause:  # The parser notices on a later line.
        line = start.line + 1
    elif start:
        cause += f", {getattr(error, 'context', '')} that starts at line {start.line + 1}"
    before = text.split("\n")[:line]
    if "\0" in before[-1]:
        cause = _NOT_TEXT
    elif re.match(r"[ -]*\t", before[-1]):
        cause = "the line is indented with a tab; use spaces"
    elif "\xa0" in before[-1]:
        cause += "; the line has a non-breaking space, which YAML does not take for a space"
    elif before[-1].strip():
        cause += f"; the line is {before[-1].strip()[:80]!r}"
    names = re.findall(r"^[ \t-]*name:\s*[\"']?([\w.]+)", "\n".join(before), re.MULTILINE)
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
    if depth > _MAX_DEPTH:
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
