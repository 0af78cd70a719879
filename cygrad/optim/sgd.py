"""Stochastic gradient descent."""

from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._rows import Rows
from cygrad.optim._staged import Rate, StagedOptimizer, Stages, gradient_stages, number
from cygrad.optim.optimizer import Group, ParamsT

__all__ = ["SGD"]


class SGD(StagedOptimizer):
    """Gradient descent, with Polyak's or Nesterov's momentum (Sutskever et al., 2013)."""

    _counts_steps = False

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _rows(self, group: Group, tensors: list[Tensor]) -> Rows:
        # Momentum and decay also move the rows that have no gradient.
        return Rows(tensors, everywhere=bool(group["momentum"] or group["weight_decay"]))

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        direction, momentum = grad, group["momentum"]
        if momentum:
            direction = "momentum_buffer"
            take = 1 - group["dampening"] if step else 1.0
            stages.append((ops._weighted_sum, direction, direction, grad, momentum, take))
            if group["nesterov"]:
                stages.append((ops._weighted_sum, "update", grad, direction, 1.0, momentum))
                direction = "update"
        stages.append((ops._weighted_sum, "param", "param", direction, 1.0, -number(group["lr"])))
        return stages
