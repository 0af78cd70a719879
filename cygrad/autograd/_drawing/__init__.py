"""A picture of the recorded graph, through Graphviz."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cygrad._core.tensor.tensor import Tensor
from cygrad.autograd._drawing import dot
from cygrad.autograd._drawing.outline import FEWEST_BOXES, outline
from cygrad.autograd._drawing.survey import survey

_RENDERED = {".svg": ["-Tsvg"], ".png": ["-Tpng", "-Gdpi=120"], ".pdf": ["-Tpdf"]}
_NO_GRAPHVIZ = (
    "rendering a graph needs Graphviz's `dot` program, which is not on PATH. Install Graphviz "
    "(apt install graphviz, or brew install graphviz), or save the source as a .dot file."
)


class Drawing:
    """What `draw` returns. It shows itself in a notebook, and keeps no part of the graph alive."""

    def __init__(self, source: str, summary: str) -> None:
        self.source = source
        self._summary = summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .dot or .gv file, or through Graphviz a .svg, .png or .pdf file."""
        target = Path(path)
        suffix = target.suffix.lower()
        if suffix in (".dot", ".gv"):
            target.write_text(self.source, "utf-8")
        elif suffix in _RENDERED:
            target.write_bytes(self._render(suffix))
        else:
            raise ValueError(f"{str(target)!r} must end in .dot, .gv, .svg, .png or .pdf")

    def _render(self, suffix: str) -> bytes:
        program = shutil.which("dot")
        if program is None:
            raise RuntimeError(_NO_GRAPHVIZ)
        command = [program, *_RENDERED[suffix]]
        done = subprocess.run(command, input=self.source.encode(), capture_output=True)
        if done.returncode or not done.stdout:
            complaint = done.stderr.decode(errors="replace").strip()
            raise RuntimeError(f"Graphviz failed with status {done.returncode}: {complaint}")
        return done.stdout

    def _repr_mimebundle_(self, **selection: Any) -> dict[str, str]:
        try:
            return {"text/plain": repr(self), "image/svg+xml": self._render(".svg").decode()}
        except RuntimeError as error:
            return {"text/plain": f"{self!r}\n{error}"}

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return f"<Drawing of {self._summary}>"


def _named(argument: str, pairs: Iterable[Any]) -> list[tuple[str, Tensor]]:
    found = []
    for pair in pairs:
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(
                f"{argument} must hold (name, tensor) pairs, as named_parameters() gives, but "
                f"holds a {type(pair).__name__}"
            )
        if not isinstance(pair[1], Tensor):
            raise TypeError(f"{argument} must hold tensors, but holds a {type(pair[1]).__name__}")
        found.append((str(pair[0]), pair[1]))
    return found


def _results(tensor: Any) -> list[tuple[str, Tensor]]:
    if isinstance(tensor, Tensor):
        return [("", tensor)]
    if isinstance(tensor, Mapping):
        return _named("tensor", tensor.items())
    if not isinstance(tensor, Iterable):
        raise TypeError(f"draw expects a tensor, or several, but got {type(tensor).__name__}")
    return _named("tensor", ((f"result {i}", each) for i, each in enumerate(tensor)))


def _names(params: Any) -> list[tuple[str, Tensor]]:
    if params is None:
        return []
    if hasattr(params, "named_parameters"):
        params = params.named_parameters()
    if isinstance(params, Tensor) or not isinstance(params, Iterable):
        raise TypeError(
            "params must be a module, a dict or (name, tensor) pairs, but got "
            f"{type(params).__name__}"
        )
    return _named("params", params.items() if isinstance(params, Mapping) else params)


def draw(
    tensor: Tensor | Iterable[Tensor] | Mapping[str, Tensor],
    params: Any = None,
    *,
    max_nodes: int | None = 80,
) -> Drawing:
    """Draw the history of a tensor, or of a list or dict of them, with shapes and saved bytes.

    `params` names leaves and intermediate tensors: it is a module, a dict or (name, tensor) pairs.
    A graph that needs more than `max_nodes` boxes has its repeats folded, and if that is not
    enough its middle elided; None draws all. The result shows itself in a notebook, `.save(path)`
    writes it, and `.source` is its DOT text. No hook runs, and the graph is left as it was.
    """
    if max_nodes is not None and not isinstance(max_nodes, int):
        raise TypeError(f"max_nodes must be an int or None, but got {type(max_nodes).__name__}")
    if max_nodes is not None and max_nodes < FEWEST_BOXES:
        raise ValueError(f"max_nodes must be at least {FEWEST_BOXES}, but got {max_nodes}")
    results, names = _results(tensor), _names(params)
    if not any(each.requires_grad for _, each in results):
        raise RuntimeError(
            "there is no graph to draw: no tensor requires grad. Was it made under no_grad, or "
            "detached?"
        )
    graph = survey(results, names)
    return Drawing(*dot.write(graph, outline(graph, max_nodes)))
