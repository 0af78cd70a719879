"""An outline in the DOT language."""

import html
import re
from collections import Counter

from cygrad._core.formatting import counted, format_bytes, one_line
from cygrad._core.tensor.dtypes import dtype
from cygrad.autograd._drawing.outline import Arrow, Box, Frame, Outline
from cygrad.autograd._drawing.survey import Form, Item, Survey

_INK, _GREY, _AMBER, _RED, _PURPLE = "#1f2328", "#59636e", "#9a5b00", "#cf222e", "#8250df"
_NODE = 'fillcolor="#f6f8fa", color="#afb8c1"'
_SAVING_NODE = 'fillcolor="#fff8e5", color="#d4a72c"'
_LEAF = 'fillcolor="#ddf4ff", color="#54aeff"'
_RESULT = 'fillcolor="#dafbe1", color="#4ac26b"'
_ELIDED = 'fillcolor="white", color="#818b98", style="rounded,filled,dashed"'
_MOST_LINES = 4
# These two fonts have nearly the same widths, so an SVG stays centred where it has only the other.
_FONT = 'fontname="DejaVu Sans,Verdana,sans-serif"'
_PREAMBLE = f"""\
digraph backward_graph {{
  graph [{_FONT}, bgcolor="white", pad=0.15, nodesep=0.3, ranksep=0.28, newrank=true];
  node [{_FONT}, shape=box, style="rounded,filled", margin="0.14,0.06", height=0.3];
  edge [{_FONT}, fontsize=9, color="#818b98", arrowsize=0.6];"""


def _text(text: str, size: int = 10, colour: str = _GREY, bold: bool = False) -> str:
    # Graphviz reads `\N` and its kin even in an HTML label.
    escaped = html.escape(one_line(text, 80)).replace("\\", "\\\\") or " "
    escaped = f"<b>{escaped}</b>" if bold else escaped
    return f'<font point-size="{size}" color="{colour}">{escaped}</font>'


def _label(lines: list[str]) -> str:
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return f'label=<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def _few(texts: list[str]) -> list[str]:
    if len(texts) <= _MOST_LINES:
        return texts
    return [*texts[: _MOST_LINES - 1], f"and {len(texts) - _MOST_LINES + 1:,} more"]


def _shared_name(names: list[str]) -> str:
    """One name for many: `layers.0.weight` and `layers.1.weight` give `layers.*.weight`."""
    distinct = list(dict.fromkeys(filter(None, names)))
    if len(distinct) <= 1:
        return "".join(distinct)
    parts = [re.split(r"(\d+)", name) for name in distinct]
    if len({tuple(each[::2]) for each in parts}) > 1:
        return f"{one_line(distinct[0], 40)} and others"
    return "".join(each[0] if len(set(each)) == 1 else "*" for each in zip(*parts, strict=True))


class _Writer:
    def __init__(self, graph: Survey, outline: Outline) -> None:
        self.graph, self.outline = graph, outline
        kinds: Counter[tuple[dtype, str]] = Counter()
        for forms, count in Counter(item.forms for item in graph.items).items():
            for form in forms:
                kinds[form[1:]] += count
        self.usual_dtype, self.usual_device = kinds.most_common(1)[0][0]
        self.is_mixed = len(kinds) > 1

    def form(self, form: Form) -> str:
        shape, kind, device = form
        words = [str(list(shape)) if shape else "scalar"]
        words += [str(kind).rpartition(".")[2]] * (kind != self.usual_dtype)
        return " ".join(words + [device] * (device != self.usual_device))

    def forms(self, forms: tuple[Form, ...]) -> str:
        return "; ".join(
            _few([
                self.form(form) if count == 1 else f"{count:,} of {self.form(form)}"
                for form, count in Counter(forms).items()
            ])
        )  # fmt: skip

    def shapes(self, items: list[Item]) -> str:
        distinct = list(dict.fromkeys(item.forms for item in items))
        first, last = self.forms(distinct[0]), self.forms(distinct[-1])
        if len(distinct) <= 2:
            return first if len(distinct) == 1 else f"{first} or {last}"
        return f"{len(distinct):,} shapes, from {first} to {last}"

    def saves(self, items: list[Item]) -> list[str]:
        nbytes: Counter[str] = Counter()
        remarks: dict[str, set[str]] = {}
        for item in items:
            for field, size, remark in item.saves:
                nbytes[field] += size
                remarks.setdefault(field, set()).update(filter(None, remark.split(", ")))
        lines = []
        for field, size in sorted(nbytes.items(), key=lambda each: (-each[1], each[0])):
            if size or not remarks[field]:
                lines.append(f"saves {field}: {format_bytes(size)}{' in all' * (len(items) > 1)}")
            else:
                lines.append(f"saves {field} ({', '.join(sorted(remarks[field]))})")
        lines = [_text(line, colour=_GREY if line[-1] == ")" else _AMBER) for line in _few(lines)]
        if released := sum(item.released for item in items):
            part = f" in {released:,}" if released < len(items) else ""
            lines.append(_text(f"saved tensors released{part}", colour=_RED))
        return lines

    def elided(self, items: list[Item]) -> list[str]:
        names = Counter(item.name for item in items).most_common()
        lines = [_text(f"{counted(len(items), 'node')} not drawn", 12, _INK, bold=True)]
        lines += [_text(f"{count:,} {name}") for name, count in names[:_MOST_LINES]]
        if others := sum(count for _, count in names[_MOST_LINES:]):
            lines.append(_text(f"{others:,} of other kinds"))
        if nbytes := _saved_bytes(items):
            lines.append(_text(f"they save {format_bytes(nbytes)}", colour=_AMBER))
        return lines

    def box(self, number: int, box: Box) -> str:
        items = [self.graph.items[member] for member in box.members]
        if box.elided:
            return f"n{number} [{_label(self.elided(items))}, {_ELIDED}];"
        title = _shared_name([item.name for item in items])
        shapes = self.shapes(items)
        if number < self.graph.node_count:
            style = _SAVING_NODE if _saved_bytes(items) else _NODE
            lines = [_text(title, 12, _INK)]
            if alias := _shared_name([alias for item in items for alias in item.aliases]):
                lines.insert(0, _text(alias, 12, _INK, bold=True))
        else:
            is_leaf = number < self.graph.node_count + self.graph.leaf_count
            noun = ("leaf", "leaves") if is_leaf else ("result", "results")
            style = _LEAF if is_leaf else _RESULT
            lines = [_text(title or noun[len(items) > 1], 12, _INK, bold=bool(title))]
            if len(items) > 1:
                shapes = f"{counted(len(items), *noun)}: {shapes}"
            if not is_leaf and all(arrow.target != number for arrow in self.outline.arrows):
                lines.append(_text("does not require grad", colour=_RED))
        lines += [_text(shapes), *self.saves(items)]
        return f"n{number} [{_label(lines)}, {style}];"

    def contents(self, frame: Frame | None, frames: dict[Frame, int], indent: str) -> list[str]:
        """Each frame at least halves what it holds, so they never nest deeply."""
        boxes = self.outline.boxes.items()
        lines = [indent + self.box(number, box) for number, box in boxes if box.frame is frame]
        for inner, number in frames.items():
            if inner.outer is frame:
                title = _label([_text(f"repeated {inner.times:,} times", 11, _PURPLE, bold=True)])
                lines += [
                    f"{indent}subgraph cluster_{number} {{",
                    f'{indent}  graph [{title}, labelloc=t, labeljust=l, color="{_PURPLE}", '
                    'style="rounded", margin=12];',
                    *self.contents(inner, frames, indent + "  "),
                    f"{indent}}}",
                ]
        return lines

    def caption(self) -> list[str]:
        graph = self.graph
        kind = f"{str(self.usual_dtype).rpartition('.')[2]} on {self.usual_device}"
        lines = [
            f"{counted(graph.node_count, 'node')}, {counted(graph.leaf_count, 'leaf', 'leaves')} "
            f"({format_bytes(graph.leaf_bytes)}), {kind}{' unless marked' * self.is_mixed}",
            f"{format_bytes(_saved_bytes(graph.items))} saved for backward",
        ]
        if any("packed" in save.remark for item in graph.items for save in item.saves):
            lines[1] += ", and what hooks have packed"
        return lines


def _saved_bytes(items: list[Item]) -> int:
    return sum(save.nbytes for item in items for save in item.saves)


def _arrow(arrow: Arrow) -> str:
    style = ""
    if arrow.cut:
        style = f' [style=dotted, color="{_RED}", fontcolor="{_RED}", label=" truncated"]'
    elif arrow.carried and arrow.source > arrow.target:
        # Written the other way round, so that Graphviz lays out one pass from top to bottom.
        return f'  n{arrow.target} -> n{arrow.source} [style=dashed, color="{_PURPLE}", dir=back];'
    elif arrow.carried:
        style = f' [style=dashed, color="{_PURPLE}"]'
    return f"  n{arrow.source} -> n{arrow.target}{style};"


def write(graph: Survey, outline: Outline) -> tuple[str, str]:
    """The source, and a summary in one line."""
    writer = _Writer(graph, outline)
    frames: dict[Frame, int] = {}
    for box in outline.boxes.values():
        frame = box.frame
        while frame is not None:
            frames.setdefault(frame, len(frames))
            frame = frame.outer
    caption = writer.caption()
    legend = ["dashed arrows lead to a later pass"] * any(each.carried for each in outline.arrows)
    lines = [
        _PREAMBLE,
        *writer.contents(None, frames, "  "),
        *map(_arrow, outline.arrows),
        f"  {_label([_text(line) for line in ('', *caption, *legend)])};",
        "}\n",
    ]
    return "\n".join(lines), "; ".join(caption)
