"""Points that fill the unit cube more evenly than random ones."""

import operator
import warnings
from typing import Self

import numpy as np
from scipy.stats import qmc

import cygrad
from cygrad import Tensor

__all__ = ["SobolEngine"]
__dir__ = __all__.copy


class SobolEngine:
    """The Sobol sequence. `scramble` applies a random linear map and a shift to the digits."""

    MAXBIT = 30
    MAXDIM = 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= operator.index(dimension) <= self.MAXDIM:
            raise ValueError(f"the dimension must be from 1 to {self.MAXDIM}, not {dimension}")
        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        self._sequence = qmc.Sobol(int(dimension), scramble=False, bits=self.MAXBIT)
        if scramble:
            generator = None if seed is None else cygrad.Generator().manual_seed(seed)
            bits = self.MAXBIT
            shift, matrix = (
                cygrad.randint(2, shape, generator=generator, device="cpu").numpy()
                for shape in ((dimension, bits), (dimension, bits, bits))
            )
            weights = 1 << np.arange(bits)
            self._shift = shift @ weights
            # What each digit of a point, from the most significant, adds to its image.
            self._images = weights[::-1] @ (np.tril(matrix, -1) + np.eye(bits, dtype=np.int64))

    @property
    def num_generated(self) -> int:
        """How many points have been drawn or skipped."""
        return int(self._sequence.num_generated)

    def draw(
        self, n: int = 1, out: Tensor | None = None, dtype: cygrad.dtype | None = None
    ) -> Tensor:
        """The next `n` points, as rows."""
        self._check_count(n, "draw")
        with warnings.catch_warnings():  # SciPy warns of any count but a power of 2.
            warnings.simplefilter("ignore", UserWarning)
            points = self._sequence.random(operator.index(n))
        if self.scramble:
            digits = (points * 2**self.MAXBIT).astype(np.int64)
            image = np.tile(self._shift, (len(digits), 1))
            for place in range(self.num_generated.bit_length()):  # All later digits are 0.
                image ^= (digits >> (self.MAXBIT - 1 - place) & 1) * self._images[:, place]
            points = image / 2**self.MAXBIT
        drawn = cygrad.from_numpy(points).to(dtype or cygrad.get_default_dtype())
        return drawn if out is None else out.resize_as_(drawn).copy_(drawn)

    def draw_base2(
        self, m: int, out: Tensor | None = None, dtype: cygrad.dtype | None = None
    ) -> Tensor:
        """The next `2**m` points, which must bring the total to a power of 2."""
        if not 0 <= (m := operator.index(m)) <= self.MAXBIT:
            raise ValueError(f"the exponent must be from 0 to {self.MAXBIT}, not {m}")
        total = self.num_generated + 2**m
        if total & (total - 1):
            raise ValueError(f"that would make {total} points in all, which is no power of 2")
        return self.draw(2**m, out, dtype)

    def reset(self) -> Self:
        """Go back to the first point."""
        self._sequence.reset()
        return self

    def fast_forward(self, n: int) -> Self:
        """Skip `n` points."""
        self._check_count(n, "skip")
        if n:
            self._sequence.fast_forward(n)
        return self

    def _check_count(self, n: int, verb: str) -> None:
        left = 2**self.MAXBIT - self.num_generated
        if not 0 <= operator.index(n) <= left:
            raise ValueError(f"cannot {verb} {n} points: the sequence has {left} left")

    def __repr__(self) -> str:
        options = ", scramble=True" * self.scramble + f", seed={self.seed}" * (
            self.seed is not None
        )
        return f"SobolEngine(dimension={self.dimension}{options})"
