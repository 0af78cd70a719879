"""Averaged stochastic gradient descent."""

from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._staged import Rate, StagedOptimizer, Stages, counter, gradient_stages, number
from cygrad.optim.optimizer import Group, ParamsT, State


class ASGD(StagedOptimizer):
    """SGD whose state "ax" averages the iterates from step `t0` on (Polyak and Juditsky, 1992)."""

    _counters = ("step", "eta", "mu")
    _shares_stages = False

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return ("ax",)

    def _start_state(self, group: Group, param: Tensor, state: State) -> None:
        super()._start_state(group, param, state)
        state.setdefault("eta", counter(number(group["lr"])))
        state.setdefault("mu", counter(1.0))

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        lr, lambd = number(group["lr"]), float(group["lambd"])
        eta = counters.replace("eta", lr, lr / (1 + lambd * lr * step) ** group["alpha"])
        mu = counters.replace("mu", 1.0, 1 / max(1, step - group["t0"]))
        stages.append((ops._weighted_sum, "param", "param", grad, 1 - lambd * eta, -eta))
        if mu == 1:
            return [*stages, (ops.maximum, "ax", "param", "param")]  # A copy.
        return [
            *stages,
            (ops._weighted_sum, "spare", "param", "ax", 1.0, -1.0),
            (ops._weighted_sum, "ax", "ax", "spare", 1.0, mu),
        ]
