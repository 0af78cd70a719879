"""Optimisers that scale each element's step by the size of its past gradients."""

from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._rows import Rows
from cygrad.optim._staged import Rate, StagedOptimizer, Stages, gradient_stages, number
from cygrad.optim.optimizer import Group, ParamsT, State


class Adagrad(StagedOptimizer):
    """Divides by the root of the sum of all squared gradients (Duchi et al., 2011)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, locals())
        for group in self.param_groups:
            for param in group["params"]:
                self._start_state(group, param, self.state[param])

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return ("sum",)

    def _start_state(self, group: Group, param: Tensor, state: State) -> None:
        super()._start_state(group, param, state)
        start = group["initial_accumulator_value"]
        state["sum"].fill_(complex(start, start) if param.is_complex() else start)

    def _rows(self, group: Group, tensors: list[Tensor]) -> Rows:
        if group["weight_decay"] and not tensors[0]._is_sparse():
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
        return Rows(tensors)

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        rate = number(group["lr"]) / (1 + (step - 1) * group["lr_decay"])
        return [
            *stages,
            (ops._add_square, "sum", "sum", grad, 1.0, 1.0),
            (ops._adaptive_step, "param", "param", grad, "sum", 1.0, rate, 1.0, group["eps"]),
        ]


class RMSprop(StagedOptimizer):
    """Divides by the root of a running mean square, or with `centered` variance (Graves, 2013)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        buffers = ("square_avg", "momentum_buffer") if group["momentum"] else ("square_avg",)
        return (*buffers, "grad_avg") if group["centered"] else buffers

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        lr, alpha, eps = number(group["lr"]), group["alpha"], group["eps"]
        square, momentum = "square_avg", group["momentum"]
        stages.append((ops._add_square, square, square, grad, alpha, 1 - alpha))
        if group["centered"]:
            stages.append((ops._weighted_sum, "grad_avg", "grad_avg", grad, alpha, 1 - alpha))
            stages.append((ops._add_square, "spare", square, "grad_avg", 1.0, -1.0))
            square = "spare"
        if not momentum:
            return [
                *stages,
                (ops._adaptive_step, "param", "param", grad, square, 1.0, lr, 1.0, eps),
            ]
        velocity = "momentum_buffer"
        return [
            *stages,
            (ops._adaptive_step, velocity, velocity, grad, square, momentum, -1.0, 1.0, eps),
            (ops._weighted_sum, "param", "param", velocity, 1.0, -lr),
        ]


class Adadelta(StagedOptimizer):
    """Scales by the ratio of recent steps to recent gradients (Zeiler, 2012)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if rho > 1:
            raise ValueError(f"Invalid rho value: {rho}")
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return "square_avg", "acc_delta"

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        rho = group["rho"]
        return [
            *stages,
            (ops._add_square, "square_avg", "square_avg", grad, rho, 1 - rho),
            (ops._adadelta_delta, "update", grad, "square_avg", "acc_delta", group["eps"]),
            (ops._add_square, "acc_delta", "acc_delta", "update", rho, 1 - rho),
            (ops._weighted_sum, "param", "param", "update", 1.0, -number(group["lr"])),
        ]
