"""The checks of backward formulas."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cygrad
from cygrad._core.tensor.tensor import Tensor
from cygrad.autograd._gradcheck.differences import SEED, Blocks, Check, GradcheckError
from cygrad.autograd._gradcheck.reals import (
    Reals,
    basis_vector,
    from_reals,
    random_direction,
    real_count,
    to_reals,
)
from cygrad.autograd.function import Function


class _DropGradient(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        return None


@dataclass
class ReverseCheck:
    check: Check
    nondet_tol: float
    check_grad_dtypes: bool

    def __post_init__(self) -> None:
        self.inputs, self.outputs = self.check.inputs, self.check.outputs

    def run(self, fast_mode: bool, undefined: bool, batched: bool) -> None:
        if fast_mode:
            self.compare_projections()
        else:
            self.check.compare(self.jacobian(), "Jacobian")
        self.check_repeatable()
        self.check_zero_seed()
        if undefined:
            self.check_undefined_seed()
        for y in self.outputs.values():
            if batched and y.requires_grad:
                self.check.compare_batched(functools.partial(self._grad, y), y, "gradients")

    def _grad(self, roots: Any, seeds: Any) -> Any:
        inputs = list(self.inputs.values())
        return cygrad.autograd.grad(roots, inputs, seeds, retain_graph=True, allow_unused=True)

    def _backward(self, roots: Sequence[Tensor], seeds: Sequence[Tensor]) -> dict[int, Reals]:
        grads = self._grad(roots, seeds)
        found = {}
        for (position, x), grad in zip(self.inputs.items(), grads, strict=True):
            if grad is not None and self.check_grad_dtypes and grad.dtype != x.dtype:
                raise GradcheckError(f"input {position} is {x.dtype}, its gradient {grad.dtype}")
            found[position] = np.zeros(real_count(x)) if grad is None else to_reals(grad)
        return found

    def pull_back(self, position: int, seed: Reals) -> dict[int, Reals]:
        """The analytical gradient of each input, given that of one output."""
        output = self.outputs[position]
        if not output.requires_grad:
            return {i: np.zeros(real_count(x)) for i, x in self.inputs.items()}
        return self._backward([output], [from_reals(seed, output)])

    def jacobian(self) -> Blocks:
        blocks = self.check.empty_blocks()
        for o, y in self.outputs.items():
            for row in range(real_count(y)):
                for i, grad in self.pull_back(o, SEED * basis_vector(real_count(y), row)).items():
                    blocks[o, i][row] = grad / SEED
        return blocks

    def compare_projections(self) -> None:
        us, vs = self.check.random_directions()
        pulled = {o: self.pull_back(o, v) for o, v in vs.items()}
        projections = {
            (o, i): (pulled[o][i] @ u, vs[o] @ slope)
            for i, u in us.items()
            for o, slope in self.check.slopes(i, u).items()
        }
        self.check.compare_projections(projections, self.jacobian, "Jacobian")

    def check_repeatable(self) -> None:
        generator = np.random.default_rng(0)
        for o, y in self.outputs.items():
            seed = random_direction(generator, real_count(y))
            first, second = self.pull_back(o, seed), self.pull_back(o, seed)
            for i in self.inputs:
                if not np.allclose(first[i], second[i], 0, self.nondet_tol, equal_nan=True):
                    raise GradcheckError(
                        f"Backward is not reentrant: two runs from output {o} gave input {i} "
                        f"gradients that differ by more than nondet_tol={self.nondet_tol}"
                    )

    def check_zero_seed(self) -> None:
        for o, y in self.outputs.items():
            for i, grad in self.pull_back(o, np.zeros(real_count(y))).items():
                if grad.any():
                    raise GradcheckError(
                        f"backward not multiplied by grad_output: a zero gradient for output {o} "
                        f"gave input {i} one that is not zero"
                    )

    def check_undefined_seed(self) -> None:
        roots = [_DropGradient.apply(y) for y in self.outputs.values() if y.requires_grad]
        if not roots:
            return
        try:
            grads = self._backward(roots, [cygrad.zeros_like(root) for root in roots])
        except RuntimeError as error:
            raise GradcheckError(f"backward failed on undefined output grads: {error}") from error
        for i, grad in grads.items():
            if grad.any():
                raise GradcheckError(
                    f"undefined output grads gave input {i} a gradient that is not None or zero"
                )
