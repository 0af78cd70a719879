"""Large calls of each entry, made by stretching the small samples that the table has for it."""

import ast
from collections.abc import Iterator
from typing import Any

import cygrad
from cygrad.testing._choosing import samples_of
from cygrad.testing._entries import Entry
from cygrad.testing._samples import Sample

_MAKERS = ("x", "dense", "mask", "index", "regular", "definite", "lower", "upper", "log_probs")
# What stretching a sample does not reach: wide windows, uneven bags and broadcast operands.
OWN_CASES = {
    "avg_pool1d": ["x(1, 1, N), 401, 1, 200"],
    "max_pool1d": ["x(1, 1, N), 101, 1, 50"],
    "avg_pool2d": ["x(N, 8, 32, 32), 7, 1, 3"],
    "max_pool2d": ["x(N, 8, 32, 32), 3, 2, 1"],
    "conv2d": ["x(N, 16, 32, 32), x(16, 16, 3, 3), x(16), 1, 1"],
    "conv_transpose2d": ["x(N, 16, 16, 16), x(16, 8, 4, 4), x(8), 2, 1"],
    "interpolate": ["x(N, 3, 32, 32), None, 2.0, 'bicubic'", "x(1, 1, N), None, 0.5, 'linear'"],
    "grid_sample": ["x(N, 4, 8, 8, 8), x(N, 8, 8, 8, 3, domain='unit')"],
    "stft": ["x(N), 512, window=fixed(x(512)), return_complex=True"],
    "matmul": ["x(N, 2, 256), x(1, 256, 256)", "x(256, 256), x(N, 256, 2)"],
    "pdist": ["x(N, 64)"],
    "cdist": ["x(N, 64), x(N, 64), 1.0"],
    "multilabel_margin_loss": ["x(8, N), index(2, 8, N) * 0"],
    "embedding_bag": ["index(1000, N), x(1000, 32), index(1, 16), mode='max'"],
    "scaled_dot_product_attention": ["x(1, 2, N, 32), x(1, 2, N, 32), x(1, 2, N, 32)"],
}


def _lengths(tree: ast.AST) -> list[list[ast.Constant]]:
    """The numbers given to each maker, in the order of the text."""
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _MAKERS
    ]
    calls.sort(key=lambda call: call.col_offset)
    return [[each for each in call.args if isinstance(each, ast.Constant)] for call in calls]


def _templates(text: str, side: int) -> Iterator[str]:
    """The text with N for the first tensor's first or last length, and for some that equal it."""
    for reach in ("in the same place", "anywhere", "nowhere"):
        tree = ast.parse(f"call({text})", mode="eval")
        first, *others = _lengths(tree) or [[]]
        if not first or any(each.value == 0 for each in first):
            return
        length, chosen = first[side].value, [first[side]]
        if reach == "anywhere":
            chosen = [each for lengths in (first, *others) for each in lengths]
        elif reach == "in the same place":
            chosen += [lengths[side] for lengths in others if lengths]
        for each in chosen:
            each.value = ... if each.value == length else each.value
        yield ast.unparse(tree)[len("call(") : -1].replace("...", "N")


def stretched(entry: Entry, template: str, domain: str, dtype: Any, length: int) -> Sample:
    text = ast.unparse(_Substitute(length).visit(ast.parse(f"call({template})", mode="eval")))
    return Sample(entry, text[len("call(") : -1], domain, dtype)


class _Substitute(ast.NodeTransformer):
    def __init__(self, length: int) -> None:
        self.length = length

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self.length) if node.id == "N" else node


def candidates(entry: Entry) -> Iterator[tuple[list[str], str]]:
    """For each case, templates of which the first that works is taken, and the values' domain."""
    samples = samples_of(entry, cygrad.float32)
    for sample in samples[:1] if entry.is_pointwise else samples[:4]:
        for side in (0,) if entry.is_pointwise else (0, -1):
            yield list(_templates(sample.text, side)), sample.domain
    for template in OWN_CASES.get(entry.full_name, ()):
        yield [template], "any"
