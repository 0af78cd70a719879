"""A function's Jacobian by central finite differences, and comparing another with it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cygrad
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.mapping import map_rows
from cygrad.autograd._gradcheck.reals import (
    Reals,
    as_tuple,
    basis_vector,
    from_reals,
    is_inexact,
    is_tracked,
    name_entry,
    random_direction,
    real_count,
    to_reals,
)

# Scaling by it is exact, and unlike 1 it exposes a formula that is not linear.
SEED = -2.0
_LARGEST_JACOBIAN = 10**7  # Entries that fast mode will compute to settle a mismatch.

Blocks = dict[tuple[int, int], Reals]  # By output and input.


class GradcheckError(RuntimeError):
    """A gradient failed `gradcheck` or `gradgradcheck`."""


@dataclass
class Check:
    """One function at one point. Inputs and outputs go by their positions in its signature."""

    func: Callable[..., Any]
    arguments: tuple[Any, ...]
    eps: float
    atol: float
    rtol: float
    # An output without history is normally taken to be non-differentiable on purpose.
    check_constant_outputs: bool

    def __post_init__(self) -> None:
        self.inputs = {i: x for i, x in enumerate(self.arguments) if is_tracked(x)}
        returned = as_tuple(self.func(*self.arguments))
        if returned and not any(isinstance(each, Tensor) for each in returned):
            raise TypeError(
                f"there is nothing to check: the function returned {type(returned[0]).__name__}, "
                "and no Tensor"
            )
        everything = self.check_constant_outputs or not any(map(is_tracked, returned))
        wanted = is_inexact if everything else is_tracked
        self.outputs = {i: y for i, y in enumerate(returned) if wanted(y)}

    def _evaluate(self) -> dict[int, Reals]:
        returned = as_tuple(self.func(*self.arguments))
        return {i: to_reals(returned[i]) for i in self.outputs}

    def slopes(self, position: int, direction: Reals) -> dict[int, Reals]:
        """The numerical derivative of each output as one input moves along `direction`."""
        # Writing through `.data` also reaches closures, and leaves saved versions valid.
        data = self.inputs[position].data
        original = data.clone()
        centre = to_reals(original)
        try:
            data.copy_(from_reals(centre + self.eps * direction, data))
            above = self._evaluate()
            data.copy_(from_reals(centre - self.eps * direction, data))
            below = self._evaluate()
        finally:
            data.copy_(original)
        with np.errstate(all="ignore"):
            return {i: (above[i] - below[i]) / (2 * self.eps) for i in above}

    def agree(self, analytical: Any, numerical: Any) -> Any:
        return np.isclose(analytical, numerical, rtol=self.rtol, atol=self.atol)

    def empty_blocks(self) -> Blocks:
        return {
            (o, i): np.empty((real_count(y), real_count(x)))
            for o, y in self.outputs.items()
            for i, x in self.inputs.items()
        }

    def by_columns(self, derivative: Callable[[int, Reals], dict[int, Reals]]) -> Blocks:
        """The Jacobian, given the outputs' derivative as one input moves in a direction."""
        blocks = self.empty_blocks()
        for i, x in self.inputs.items():
            for column in range(real_count(x)):
                for o, slope in derivative(i, basis_vector(real_count(x), column)).items():
                    blocks[o, i][:, column] = slope
        return blocks

    @functools.cached_property
    def _numerical(self) -> Blocks:
        return self.by_columns(self.slopes)

    def compare(self, analytical: Blocks, subject: str) -> None:
        for (o, i), block in analytical.items():
            numerical = self._numerical[o, i]
            wrong = np.argwhere(~self.agree(block, numerical))
            if not len(wrong):
                continue
            row, column = wrong[0]
            y, x = self.outputs[o], self.inputs[i]
            cause = "" if y.requires_grad else " (the output does not require gradients)"
            raise GradcheckError(
                f"{subject} mismatch for output {o} with respect to input {i}{cause}: "
                f"{len(wrong)} of {numerical.size} entries differ, first "
                f"d output{name_entry(y, row)} / d input{name_entry(x, column)}.\n"
                f"With a row for each output element,\nnumerical:\n{numerical}\n"
                f"analytical:\n{block + 0.0}"
            )

    def compare_projections(
        self,
        projections: dict[tuple[int, int], tuple[Any, Any]],
        jacobian: Callable[[], Blocks],
        subject: str,
    ) -> None:
        """Compare an analytical and a numerical `v @ J @ u` for each block."""
        for (o, i), (analytical, numerical) in projections.items():
            if self.agree(analytical, numerical):
                continue
            rows, columns = (sum(map(real_count, x.values())) for x in (self.outputs, self.inputs))
            if rows * columns <= _LARGEST_JACOBIAN:  # Errors within tolerance may have added up.
                self.compare(jacobian(), subject)
                return
            raise GradcheckError(
                f"{subject} mismatch for output {o} with respect to input {i}, along random "
                f"directions: numerical {numerical}, analytical {analytical}"
            )

    def random_directions(self) -> tuple[dict[int, Reals], dict[int, Reals]]:
        """One for each input, and one for each output."""
        generator = np.random.default_rng(0)
        us = {i: random_direction(generator, real_count(x)) for i, x in self.inputs.items()}
        return us, {o: random_direction(generator, real_count(y)) for o, y in self.outputs.items()}

    def compare_batched(
        self, derivative: Callable[[Tensor], Sequence[Any]], like: Tensor, subject: str
    ) -> None:
        """`derivative` must give the same for a batch of two vectors as for each of them."""
        generator = np.random.default_rng(0)
        rows = [from_reals(random_direction(generator, real_count(like)), like) for _ in range(2)]
        try:
            batched = map_rows(derivative, [cygrad.stack(rows)])
        except RuntimeError as error:
            raise GradcheckError(f"While computing batched {subject}, got: {error}") from error
        for position, row in enumerate(rows):
            for single, batch in zip(derivative(row), batched, strict=True):
                if single is None and batch is None:
                    continue
                got = 0 if batch is None else to_reals(batch[position])
                expected = 0 if single is None else to_reals(single)
                if not np.allclose(got, expected, self.rtol, self.atol, equal_nan=True):
                    raise GradcheckError(
                        f"the batched {subject} differ from those of a loop:\n{got}\n{expected}"
                    )
