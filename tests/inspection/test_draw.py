"""`draw`: what the picture says is read back from its source, and from Graphviz's SVG."""

import gc
import html
import random
import re
import shutil
import weakref
from xml.etree import ElementTree

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.autograd.graph import draw, saved_tensors_hooks
from cygrad.utils.checkpoint import checkpoint

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not installed")


class Picture:
    """Each box's lines, the passes of the frames around it, and the arrows."""

    def __init__(self, *args, **options):
        self.drawing = draw(*args, **options)
        self.boxes, self.passes, self.arrows, self.frames = {}, {}, [], []
        around = [1]
        for line in self.drawing.source.splitlines():
            texts = [
                html.unescape(each)
                for each in re.findall(r"<font[^>]*>(?:<b>)?(.*?)(?:</b>)?</font>", line)
            ]
            if match := re.match(r" *(n\d+) -> (n\d+)(.*)", line):
                source, target, style = match.groups()
                ends = (target, source) if "dir=back" in style else (source, target)
                self.arrows.append((*ends, style))
            elif match := re.match(r" *(n\d+) \[", line):
                self.boxes[match[1]], self.passes[match[1]] = texts, around[-1]
            elif texts and texts[0].startswith("repeated"):
                self.frames.append(number_in(texts[0]))
                around.append(around[-1] * self.frames[-1])
            elif line.strip() == "}":
                around.pop()
            elif texts:
                self.caption = texts[1:]

    def titled(self, title):
        (lines,) = [lines for lines in self.boxes.values() if lines[0] == title]
        return lines[1:]

    def links(self, style=""):
        return {
            (self.boxes[source][0], self.boxes[target][0])
            for source, target, found in self.arrows
            if style in found
        }

    def count_nodes(self):
        """As a reader would: a box counts once for each pass of the frames around it."""
        return sum(
            number_in(lines[0]) if "not drawn" in lines[0] else self.passes[box]
            for box, lines in self.boxes.items()
            if "Backward" in lines[0] or "not drawn" in lines[0]
        )


def number_in(text):
    return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))


def history_of(tensor):
    found, pending = set(), [tensor.grad_fn]
    while pending:
        node = pending.pop()
        if node is not None and node not in found and not hasattr(node, "variable"):
            found.add(node)
            pending += [source for source, _ in node.next_functions]
    return found


def leaf(*shape, **options):
    return torch.ones(*shape, requires_grad=True, **options)


def test_a_small_graph_in_full():
    w, x = leaf(4, 8), torch.ones(2, 4)
    hidden = (x @ w).tanh()
    picture = Picture({"loss": (hidden * hidden).sum()}, {"w": w})
    assert sorted(picture.boxes.values()) == [
        ["MmBackward0", "[2, 8]", "saves input: 32 B"],
        ["MulBackward0", "[2, 8]", "saves input (shared)", "saves other (shared)"],
        ["SumBackward0", "scalar"],
        ["TanhBackward0", "[2, 8]", "saves result: 64 B"],
        ["loss", "scalar"],
        ["w", "[4, 8]"],
    ]
    order = ["w", "MmBackward0", "TanhBackward0", "MulBackward0", "SumBackward0", "loss"]
    assert picture.links() == {(order[i], order[i + 1]) for i in range(5)}
    assert picture.caption == ["4 nodes, 1 leaf (128 B), float32 on cpu", "96 B saved for backward"]


@pytest.mark.parametrize(
    "names",
    [
        lambda model: model,
        lambda model: model.named_parameters(),
        lambda model: dict(model.named_parameters()),
        lambda model: model.state_dict(),
    ],
)
def test_parameters_are_named(names):
    model = nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 2))
    picture = Picture(model(torch.ones(1, 3)), names(model))
    for name, parameter in model.named_parameters():
        assert picture.titled(name) == [str(list(parameter.shape))]


def test_intermediates_several_results_and_mixed_dtypes():
    x = leaf(6)
    hidden = x.neg()
    picture = Picture([hidden.chunk(3)[1], hidden.double(), x, torch.ones(2)], {"hidden": hidden})
    assert picture.titled("hidden") == ["NegBackward0", "[6]"]
    assert picture.titled("SplitBackward0") == ["3 of [2]"]
    assert picture.titled("result 1") == ["[6] float64"]
    assert picture.titled("result 3") == ["does not require grad", "[2]"]
    assert ("leaf", "result 2") in picture.links()


def test_a_saved_view_counts_the_memory_that_it_keeps_alive():
    picture = Picture(leaf(2) * torch.ones(1024)[:2])
    assert picture.titled("MulBackward0") == ["[2]", "saves other: 4.0 KiB"]


def test_a_frozen_weight_is_not_charged_to_the_graph():
    model = nn.Linear(16, 16).requires_grad_(False)
    assert Picture(model(leaf(1, 16))).caption[1] == "1.0 KiB saved for backward"
    picture = Picture(model(leaf(1, 16)), model)
    assert picture.titled("LinearBackward0")[1:] == ["saves weight (constant)"]


def test_graphs_inside_transforms_and_of_gradients():
    def drawn(x):
        y = x.sin().sum()
        assert Picture(y, {"x": x}).titled("SinBackward0")[0] == "[3]"
        return y

    torch.vmap(torch.func.grad(drawn))(torch.ones(2, 3))
    x = leaf(3)
    (grad,) = torch.autograd.grad(drawn(x), x, create_graph=True)
    assert ("x", "CosBackward0") in Picture(grad, {"x": x}).links()


def test_writes_through_views_and_custom_functions_show_what_they_keep():
    class Keeper(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(torch.ones(5), None)
            ctx.extra, ctx.name = [torch.ones(3)], 1
            return x.clone()

    y = Keeper.apply(leaf(4))
    y[:2].mul_(torch.ones(2))
    picture = Picture(y)
    assert picture.titled("KeeperBackward")[1:] == ["saves tensors: 20 B", "saves ctx.extra: 12 B"]
    assert picture.titled("MulBackward0 (in a view)") == ["[4]", "saves other: 8 B"]


def test_no_hook_runs_and_nothing_is_recomputed():
    calls, x = [], leaf(4)

    def unpack(values):
        calls.append("unpack")
        return torch.tensor(values)

    def block(x):
        calls.append("block")
        return x.cos()

    with saved_tensors_hooks(torch.Tensor.tolist, unpack):
        y = x.exp()
    with saved_tensors_hooks(lambda tensor: ("half", tensor.half()), lambda pair: pair[1].float()):
        y = y.tanh()
    y = checkpoint(block, y, use_reentrant=False)
    picture = Picture(y)
    assert calls == ["block"]
    assert picture.titled("ExpBackward0")[1:] == ["saves result (packed)"]
    assert picture.titled("TanhBackward0")[1:] == ["saves result: 8 B"]
    assert picture.titled("CosBackward0")[1:] == ["saves input (packed)"]
    assert "hooks have packed" in picture.caption[1]
    y.sum().backward()
    assert calls == ["block", "block", "unpack"]


def test_the_graph_is_neither_changed_nor_kept():
    x = leaf(3)
    hidden = x * 2
    y = hidden.sin().sum()
    drawing = draw(y)
    assert y.grad_fn.next_functions[0][0]._saved_self is hidden
    y.backward()
    assert torch.allclose(x.grad, 2 * hidden.detach().cos())
    y = (x * 2).sin()
    node = weakref.ref(y.grad_fn)
    gc.disable()
    try:
        drawing = draw(y)
        del y
        assert node() is None and "SinBackward0" in str(drawing)
    finally:
        gc.enable()


def test_released_overwritten_and_truncated_graphs():
    y = leaf(3).exp()
    y.sum().backward()
    picture = Picture(y)
    assert picture.titled("ExpBackward0") == ["[3]", "saved tensors released"]
    assert picture.caption[1] == "0 B saved for backward"

    assert Picture(leaf(3).exp().add_(1)).titled("ExpBackward0")[1:] == ["saves result: 12 B"]

    state = leaf(3).exp()
    y = state.sin()
    torch.autograd.truncate(state)
    assert Picture(y).links("truncated") == {("ExpBackward0", "SinBackward0")}


def test_a_loop_of_100_000_nodes_folds():
    w = y = leaf(4)
    for _ in range(50_000):
        y = (y * w).tanh()
    picture = Picture(y, {"w": w})
    assert len(picture.boxes) <= 6 and picture.frames == [49_999]
    assert picture.count_nodes() == 100_000
    assert picture.caption[1] == f"{50_000 * 16 / 1024:.1f} KiB saved for backward"
    assert len(picture.links("dashed")) == 1


def test_loops_fold_inside_loops():
    y = leaf(2).clone()
    for _ in range(30):
        y = y.exp()
        for _ in range(20):
            y = y.sin().cos()
    picture = Picture(y)
    assert picture.frames == [30, 20]
    assert picture.links("dashed") == {
        ("CosBackward0", "SinBackward0"),
        ("CosBackward0", "ExpBackward0"),
    }


def transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), 6)
    return model(leaf(3, 2, 8).clone()).sum(), model


def test_the_layers_of_a_transformer_fold_with_their_parameters():
    loss, model = transformer()
    picture = Picture(loss, model)
    assert picture.frames == [6]
    assert picture.count_nodes() == len(history_of(loss))
    assert picture.titled("layers.*.linear1.weight") == ["6 leaves: [16, 8]"]
    whole = Picture(loss, model, max_nodes=None)
    assert whole.frames == [] and whole.count_nodes() == picture.count_nodes()
    assert whole.caption == picture.caption[:2]


def random_program(seed):
    choose = random.Random(seed)
    values = [leaf(2) for _ in range(choose.choice([1, 3, 40]))]
    steps = [
        lambda: values[-1].sin(),
        lambda: values[-1] * leaf(2),
        lambda: values[-1] + choose.choice(values),
        lambda: torch.stack([values[-1], *values[-60:]]).sum(0),
    ]
    for _ in range(choose.choice([3, 30, 100])):
        for step in choose.choices(steps, k=choose.randint(1, 4)) * choose.choice([1, 1, 2, 9]):
            values.append(step())
    return values[-choose.choice([1, 50]) :], choose.choice([8, 20, 80])


@pytest.mark.parametrize("seed", range(40))
def test_any_graph_fits_and_its_counts_add_up(seed):
    results, limit = random_program(seed)
    picture = Picture(results, max_nodes=limit)
    assert len(picture.boxes) <= limit and len(picture.arrows) <= 3 * limit
    assert picture.count_nodes() == len(history_of(results[-1]))
    leaves = [lines for lines in picture.boxes.values() if lines[0] in ("leaf", "leaves")]
    drawn = sum(1 if title == "leaf" else number_in(shapes) for title, shapes in leaves)
    assert drawn == number_in(picture.caption[0].partition(", ")[2])
    assert {end for arrow in picture.arrows for end in arrow[:2]} == picture.boxes.keys()


def test_thousands_of_leaves_share_a_box():
    picture = Picture(torch.stack([leaf(2) for _ in range(3000)]))
    assert picture.titled("leaves") == ["3,000 leaves: [2]"]


def texts_in_svg(drawing, folder):
    drawing.save(folder / "graph.svg")
    root = ElementTree.parse(folder / "graph.svg").getroot()
    assert {each.tag.partition("}")[2] for each in root.iter()} <= {
        "svg", "g", "title", "text", "path", "polygon", "polyline",
    }  # fmt: skip
    return [each.text for each in root.iter("{http://www.w3.org/2000/svg}text")]


@needs_dot
def test_names_stay_text(tmp_path):
    plain = [
        'a"b', "<b>x</b>", "</td>>]; n0 -> n9", "\\N \\G \\n", "end\\", "a & b", "&lt;", "&nope;",
        "&#0;", "{a|b}", "poids é 重み", "'", "]]>", "%s",
    ]  # fmt: skip
    spelt = {"two\nlines": "two\\nlines", "nul\0": "nul\\x00", "\ud800": "\\ud800", 7: "7"}
    params = {name: leaf(1) for name in [*plain, *spelt, "", " ", "long" * 10_000]}
    function = type("<i>&", (torch.autograd.Function,), {"forward": lambda ctx, x: x.clone()})
    result = function.apply(torch.cat(list(params.values())))
    texts = texts_in_svg(draw({"<a href='x'>": result}, params), tmp_path)
    assert {*plain, *spelt.values(), "<i>&Backward", "<a href='x'>"} - set(texts) == set()
    assert max(map(len, texts)) <= 80


@needs_dot
def test_every_format_is_written_and_a_notebook_gets_svg(tmp_path):
    drawing = draw(leaf(2).exp())
    for suffix, start in {
        "png": b"\x89PNG",
        "PDF": b"%PDF",
        "svg": b"<?xml",
        "gv": b"digr",
    }.items():
        drawing.save(str(tmp_path / f"-my graph.{suffix}"))
        assert (tmp_path / f"-my graph.{suffix}").read_bytes().startswith(start)
    assert "ExpBackward0" in drawing._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"]


@needs_dot
def test_folded_and_elided_graphs_render(tmp_path):
    assert "repeated 6 times" in texts_in_svg(draw(*transformer()), tmp_path)
    assert any(
        "not drawn" in each for each in texts_in_svg(draw(*transformer(), max_nodes=20), tmp_path)
    )


def test_without_graphviz_there_is_the_source_and_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = draw(leaf(2).exp())
    drawing.save(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text() == drawing.source
    (tmp_path / "graph.svg").write_text("before")
    with pytest.raises(RuntimeError, match="Install Graphviz"):
        drawing.save(tmp_path / "graph.svg")
    assert (tmp_path / "graph.svg").read_text() == "before"
    (text,) = drawing._repr_mimebundle_().values()
    assert "1 node, 1 leaf" in text and "Install Graphviz" in text


def test_a_failure_of_graphviz_is_reported(tmp_path, monkeypatch):
    (tmp_path / "dot").write_text("#!/bin/sh\necho no such format >&2\nexit 3\n")
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="status 3: no such format"):
        draw(leaf(2)).save(tmp_path / "graph.png")
    assert not (tmp_path / "graph.png").exists()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: draw(3), TypeError, "expects a tensor"),
        (lambda: draw([leaf(1), None]), TypeError, "NoneType"),
        (lambda: draw(torch.ones(1)), RuntimeError, "no tensor requires grad"),
        (lambda: draw([]), RuntimeError, "no graph"),
        (lambda: draw(leaf(1), nn.Linear(2, 2).parameters()), TypeError, "named_parameters"),
        (lambda: draw(leaf(1), leaf(2)), TypeError, "a module, a dict"),
        (lambda: draw(leaf(1), max_nodes=0), ValueError, "at least 8"),
        (lambda: draw(leaf(1), max_nodes="all"), TypeError, "int or None"),
        (lambda: draw(leaf(1)).save("graph.jpeg"), ValueError, "must end in"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
