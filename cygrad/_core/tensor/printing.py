"""The text form of a tensor, laid out as PyTorch's."""

import dataclasses
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cygrad._core.dispatch.overriding import overrides
from cygrad._core.registry import ops
from cygrad._core.tensor import formats
from cygrad._core.tensor.dtypes import get_default_dtype
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.tensor.values import host_array
from cygrad._core.transforms.tangents import dual_levels_in, hide_levels_from, tangent_of


@dataclasses.dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _PROFILES["default"]


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors are printed.

    Floats get `precision` decimals, and lines `linewidth` characters. A tensor of more than
    `threshold` elements shows only `edgeitems` at each end of a dimension. `profile` ("default",
    "short" or "full") resets these four first. `sci_mode` forces scientific notation on or off;
    a call without it returns to choosing by the values.
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, but got {profile!r}")
    changes: dict[str, Any] = {"sci_mode": sci_mode}
    counts = {"precision": precision, "edgeitems": edgeitems, "linewidth": linewidth}
    for name, count in counts.items():
        if count is not None:
            changes[name] = operator.index(count)
            if count < 0:
                raise ValueError(f"{name} cannot be negative, but got {count}")
    if threshold is not None:
        changes["threshold"] = float(threshold)
    _options = dataclasses.replace(_options if profile is None else _PROFILES[profile], **changes)


class _Notation:
    """The one way of writing numbers, and the one width, that suit all of `values`."""

    def __init__(self, values: NDArray[Any], options: _Options) -> None:
        self._spec = ""
        self._whole = False
        if values.dtype.kind == "f":
            values = values[np.isfinite(values) & (values != 0)].astype(np.float64)
            scientific = options.sci_mode if values.size else False
            if scientific is None:
                low, high = float(abs(values).min()), float(abs(values).max())
                scientific = high / low > 1000 or high > 1e8 or low < 1e-4
            self._whole = not scientific and bool((values == np.ceil(values)).all())
            self._spec = f".{options.precision}{'e' if scientific else 'f'}"
        self.width = max((len(self.bare(value)) for value in values.ravel().tolist()), default=1)

    def bare(self, value: float) -> str:
        if self._whole and math.isfinite(value):
            return f"{value:.0f}."
        return format(value, self._spec)

    def padded(self, value: float) -> str:
        return self.bare(value).rjust(self.width)


class _Layout:
    """The nested brackets of one array."""

    def __init__(self, array: NDArray[Any], options: _Options) -> None:
        self._options = options
        edge = options.edgeitems
        self._elided = [array.size > options.threshold and n > 2 * edge for n in array.shape]
        if any(self._elided):
            kept = [
                np.r_[:edge, n - edge : n] if elided else np.arange(n)
                for n, elided in zip(array.shape, self._elided, strict=True)
            ]
            array = array[np.ix_(*kept)]
        self._values = array.tolist()
        self._real = _Notation(array.real, options)
        self._imag = _Notation(array.imag, options) if array.dtype.kind == "c" else None
        self._cell_width = self._real.width + len(", ")
        if self._imag is not None:
            self._cell_width += self._imag.width + len("j")

    def _cell(self, value: Any) -> str:
        if self._imag is None:
            return self._real.padded(value)
        imag = self._imag.bare(value.imag)
        return f"{self._real.padded(value.real)}{'' if imag[0] == '-' else '+'}{imag}j"

    def render(self, indent: int) -> str:
        return self._block(self._values, 0, indent)

    def _block(self, values: Any, dim: int, indent: int) -> str:
        inner_dims = len(self._elided) - dim - 1
        if inner_dims < 0:
            return self._cell(values)
        parts = [self._block(value, dim + 1, indent + 1) for value in values]
        if self._elided[dim]:
            parts.insert(len(parts) // 2, "..." if inner_dims or not parts else " ...")
        if not inner_dims:
            count = max(1, (self._options.linewidth - indent) // self._cell_width)
            parts = [", ".join(parts[i : i + count]) for i in range(0, len(parts), count)]
        separator = "," + "\n" * max(1, inner_dims) + " " * (indent + 1)
        return f"[{separator.join(parts)}]"


def _history(tensor: Tensor) -> list[str]:
    try:
        node = tensor.grad_fn
    except RuntimeError:  # A view whose history a write has invalidated must still print.
        return ["grad_fn=<Invalid>"]
    if node is not None:
        return [f"grad_fn=<{type(node).__name__}>"]
    if tensor.requires_grad:
        return ["requires_grad=True"]
    return ["volatile=True"] if tensor.volatile else []


def _tangents(tensor: Tensor) -> list[str]:
    """That of the innermost level, which prints its own at the levels outside."""
    levels = dual_levels_in(tensor)
    if not levels:
        return []
    hidden = hide_levels_from(levels[-1].id)
    try:
        return [f"tangent={tangent_of(tensor, levels[-1])}"]
    finally:
        hide_levels_from(hidden)


def _suffixes(tensor: Tensor, options: _Options) -> list[str]:
    """What the values alone do not tell."""
    suffixes = [] if tensor.device.type == "cpu" else [f"device='{tensor.device}'"]
    default = get_default_dtype()
    implied = tensor.dtype == default
    if (tensor.numel() or tensor._is_sparse()) and not tensor.is_meta:
        implied_complex = "complex128" if default.itemsize == 8 else "complex64"
        implied |= str(tensor.dtype).partition(".")[2] in ("int64", "bool", implied_complex)
    hides_shape = options.edgeitems == 0 if tensor.numel() else tensor.ndim != 1
    if hides_shape or tensor.is_meta or tensor._is_sparse():
        suffixes.append(f"size={tuple(tensor.shape)}")
    if tensor._is_sparse():
        suffixes.append(f"nnz={tensor._nnz()}")
    if not implied:
        suffixes.append(f"dtype={tensor.dtype}")
    if tensor._is_sparse():
        suffixes.append(f"layout={tensor.layout}")
    return suffixes + _history(tensor) + _tangents(tensor)


_SPARSE_PARTS = {
    formats.sparse_coo: ("indices", "values"),
    formats.sparse_csr: ("crow_indices", "col_indices", "values"),
    formats.sparse_csc: ("ccol_indices", "row_indices", "values"),
}


def _sparse_parts(tensor: Tensor, options: _Options, indent: int) -> str:
    lines = []
    for name, part in zip(_SPARSE_PARTS[tensor.layout], ops._sparse_parts(tensor), strict=False):
        start = f"{name}=tensor("
        body = f"[], size={tuple(part.shape)}"
        if part.numel():
            body = _Layout(host_array(part), options).render(indent + len(start))
        lines.append(f"{start}{body})")
    return f",\n{' ' * indent}".join(lines)


def format_tensor(tensor: Tensor) -> str:
    """The `repr` of a tensor."""
    options = _options
    # A subclass whose results are plain tensors, such as a parameter, prints as one.
    named = type(tensor) is not Tensor and (tensor._results_take_class or overrides(type(tensor)))
    text = f"{type(tensor).__name__ if named else 'tensor'}("
    indent = len(text)
    if tensor.is_meta:
        text += "..."
    elif tensor._is_sparse():
        text += _sparse_parts(tensor, options, indent)
    elif tensor.numel():
        text += _Layout(host_array(tensor), options).render(indent)
    else:
        text += "[]"
    used = options.linewidth if tensor._is_sparse() else len(text.rpartition("\n")[2]) + 2
    for suffix in _suffixes(tensor, options):
        used += len(suffix) + 2
        if used > options.linewidth:
            text += f",\n{' ' * indent}{suffix}"
            used = indent + len(suffix)
        else:
            text += f", {suffix}"
    return text + ")"
