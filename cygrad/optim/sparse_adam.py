"""Adam for sparse gradients."""

from typing import Any

from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._rows import Rows
from cygrad.optim._staged import Rate, StagedOptimizer, Stages, evaluate, number
from cygrad.optim.optimizer import Closure, Group, ParamsT

__all__ = ["SparseAdam"]


class SparseAdam(StagedOptimizer):
    """Adam on the rows that a sparse gradient has. The others, and their moments, stay."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[Rate, Rate] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def step(self, closure: Closure | None = None) -> Any:
        """Update each parameter that has a gradient, and return what `closure` does."""
        loss = evaluate(closure)
        grads = (param.grad for group in self.param_groups for param in group["params"])
        if not all(grad is None or grad._is_sparse() for grad in grads):
            raise RuntimeError("SparseAdam does not support dense gradients; Adam does")
        super().step()
        return loss

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _rows(self, group: Group, tensors: list[Tensor]) -> Rows:
        return Rows(tensors)

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        beta1, beta2 = map(number, group["betas"])
        take = beta1 - 1 if group["maximize"] else 1 - beta1
        rate = number(group["lr"]) * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
        numbers = 1.0, rate, 1.0, group["eps"]
        return [
            (ops._weighted_sum, "exp_avg", "exp_avg", "grad", beta1, take),
            (ops._add_square, "exp_avg_sq", "exp_avg_sq", "grad", beta2, 1 - beta2),
            (ops._adaptive_step, "param", "param", "exp_avg", "exp_avg_sq", *numbers),
        ]
