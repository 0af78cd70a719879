"""The checks of forward mode."""

import functools
from typing import Any

import numpy as np

import cygrad
from cygrad._core.tensor.tensor import Tensor
from cygrad.autograd._gradcheck.differences import SEED, Blocks, Check, GradcheckError
from cygrad.autograd._gradcheck.reals import Reals, as_tuple, from_reals, real_count, to_reals
from cygrad.autograd.forward_ad import dual_level, make_dual, unpack_dual

_SUBJECT = "Jacobian computed with forward mode"


class ForwardCheck:
    def __init__(self, check: Check) -> None:
        self.check = check

    def run(self, fast_mode: bool, undefined: bool, batched: bool) -> None:
        if fast_mode:
            self.compare_projections()
        else:
            self.check.compare(self.jacobian(), _SUBJECT)
        if undefined:
            self.check_undefined_tangents()
        for i, x in self.check.inputs.items() if batched else ():
            self.check.compare_batched(functools.partial(self._tangents, i), x, "forward gradients")

    def _tangents(self, position: int, tangent: Tensor, zeros: bool = True) -> list[Tensor | None]:
        """The outputs' tangents, given one input's. The others have `zeros`, or else none."""
        moved = self.check.inputs[position]
        with dual_level():
            # By identity, since finite differences move a tensor wherever it is passed.
            duals = {
                id(x): make_dual(x.detach(), tangent if x is moved else cygrad.zeros_like(x))
                for x in self.check.inputs.values()
                if zeros or x is moved
            }
            for each in duals.values():
                each.requires_grad_()
            returned = as_tuple(
                self.check.func(*[duals.get(id(x), x) for x in self.check.arguments])
            )
            return [unpack_dual(returned[o]).tangent for o in self.check.outputs]

    def push_forward(self, position: int, direction: Reals, zeros: bool = True) -> dict[int, Reals]:
        tangent = from_reals(SEED * direction, self.check.inputs[position])
        pushed = zip(
            self.check.outputs.items(), self._tangents(position, tangent, zeros), strict=True
        )
        return {
            o: np.zeros(real_count(y)) if v is None else to_reals(v) / SEED for (o, y), v in pushed
        }

    def jacobian(self) -> Blocks:
        return self.check.by_columns(self.push_forward)

    def compare_projections(self) -> None:
        us, vs = self.check.random_directions()
        projections: dict[tuple[int, int], tuple[Any, Any]] = {}
        for i, u in us.items():
            pushed, slopes = self.push_forward(i, u), self.check.slopes(i, u)
            projections |= {(o, i): (v @ pushed[o], v @ slopes[o]) for o, v in vs.items()}
        self.check.compare_projections(projections, self.jacobian, _SUBJECT)

    def check_undefined_tangents(self) -> None:
        for i, u in self.check.random_directions()[0].items():
            with_zeros, without = self.push_forward(i, u), self.push_forward(i, u, zeros=False)
            for o in self.check.outputs:
                if not self.check.agree(without[o], with_zeros[o]).all():
                    raise GradcheckError(
                        f"Mismatch in tangent values for output {o} along input {i}, between "
                        "giving the other inputs tangents of zero and giving them none"
                    )
