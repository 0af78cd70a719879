"""The names that an entry's `samples: calls` may use."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad._core.tensor.geometry import Geometry
from cygrad._ops.sparse.patterns import Pattern

Constraint = Callable[[Tensor], Tensor]

# From values that are uniform in [0, 1).
DOMAINS: dict[str, Callable[[Any], Any]] = {
    "any": lambda u: 4 * u - 2,
    "nonzero": lambda u: np.where(u < 0.5, -0.3 - 3 * u, 3 * u - 1.2),
    "positive": lambda u: 0.3 + 2 * u,
    "unit": lambda u: 1.6 * u - 0.8,
    "probability": lambda u: 0.1 + 0.8 * u,
    "above_one": lambda u: 1.3 + 2 * u,
    "negative": lambda u: -1.3 - 2 * u,
    "large": lambda u: 12 + 8 * u,
}
MAKERS = (
    "x", "dense", "mask", "index", "fixed", "place", "regular", "definite", "lower", "upper",
    "pivots", "up_to_phase", "log_probs", "pattern",
)  # fmt: skip


class Makers:
    def __init__(
        self, dtype: cygrad.dtype, device: Any, domain: str, strided: bool, seed: int
    ) -> None:
        self.dtype, self.device, self.domain, self.strided = dtype, device, domain, strided
        self.random = np.random.default_rng(seed)
        self.unbatched: list[Tensor] = []
        # By the id of an input, what keeps it valid as it is varied.
        self.constraints: dict[int, Constraint] = {}
        self.phase_free = False

    def names(self) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in MAKERS}
        return {**found, **ops.dtypes, "inf": math.inf, "nan": math.nan}

    def dense(self, *shape: int, domain: str | None = None) -> Tensor:
        """Random values of the dtype under test, always contiguous."""
        values = DOMAINS[domain or self.domain](self.random.random(shape))
        if self.dtype.is_complex:
            values = values + 1j * DOMAINS["nonzero"](self.random.random(shape)) / 4
        return cygrad.tensor(np.asarray(values), dtype=self.dtype, device=self.device)

    def x(self, *shape: int, domain: str | None = None) -> Tensor:
        """Random values of the dtype under test, in the layout under test."""
        return self._laid_out(self.dense(*shape, domain=domain))

    def mask(self, *shape: int) -> Tensor:
        values = self.random.permutation(math.prod(shape)).reshape(shape) % 3 != 1
        return self._laid_out(cygrad.tensor(np.asarray(values), device=self.device))

    def index(self, bound: int, *shape: int) -> Tensor:
        """Integers in [0, bound), which may repeat."""
        values = np.asarray(self.random.integers(bound, size=shape))
        return self._laid_out(cygrad.tensor(values, device=self.device))

    def fixed(self, tensor: Tensor) -> Tensor:
        """A tensor that is neither differentiated nor batched."""
        self.unbatched.append(tensor)
        return tensor

    def pattern(self, *rows: list[int]) -> Pattern:
        """The places of a sparse matrix, in order: where these rows are not zero."""
        places = cygrad.tensor(np.argwhere(rows).T, device=self.device)
        return Pattern(places, np.shape(rows), ordered=True)

    def place(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> Geometry:
        return Geometry(shape, strides, offset * self.dtype.itemsize, self.dtype)

    def _dominant(self, shape: tuple[int, ...]) -> Tensor:
        n = shape[-1]
        diagonal = cygrad.tensor(np.diag(n + 1.0 + np.arange(n)), dtype=self.dtype)
        return self.dense(*shape, n, domain="unit") + diagonal.to(self.device)

    def _constrained(self, shape: tuple[int, ...], constraint: Constraint) -> Tensor:
        tensor = self._laid_out(constraint(self._dominant(shape)))
        self.constraints[id(tensor)] = constraint
        return tensor

    def regular(self, *shape: int) -> Tensor:
        """Square matrices, far from singular. The last length is that of both sides."""
        return self._laid_out(self._dominant(shape))

    def definite(self, *shape: int) -> Tensor:
        """Positive definite matrices, which stay Hermitian as they are varied."""
        return self._constrained(shape, lambda matrix: (matrix + matrix.mH) / 2)

    def lower(self, *shape: int) -> Tensor:
        return self._constrained(shape, lambda matrix: matrix.tril())

    def upper(self, *shape: int) -> Tensor:
        return self._constrained(shape, lambda matrix: matrix.triu())

    def log_probs(self, *shape: int) -> Tensor:
        """Logarithms of probabilities along the last dim."""
        tensor = self._laid_out(self.dense(*shape).log_softmax(-1))
        self.constraints[id(tensor)] = lambda logits: logits.log_softmax(-1)
        return tensor

    def pivots(self, count: int) -> Tensor:
        return self._laid_out(self.index(count, count).int() + 1)

    def up_to_phase(self, tensor: Tensor) -> Tensor:
        """Says that only the magnitudes of the results are defined."""
        self.phase_free = True
        return tensor

    def _laid_out(self, tensor: Tensor) -> Tensor:
        """With gaps, an offset, and the dims in reverse order."""
        if not self.strided:
            return tensor
        reverse = list(reversed(range(tensor.ndim)))
        memory = tensor.new_zeros([*reversed(tensor.shape), 2])
        return memory[..., 1].permute(reverse).copy_(tensor).detach()
