"""Adam and its relatives, which keep running means of the gradient and of its size."""

import math

from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._staged import Rate, StagedOptimizer, Stages, counter, gradient_stages, number
from cygrad.optim.optimizer import Group, ParamsT, State

__all__ = ["Adam", "AdamW", "Adamax", "NAdam", "RAdam"]


def _moments(group: Group) -> tuple[Stages, str, Rate]:
    """The stages for both means, the gradient's name, and what decay leaves of the parameter."""
    decoupled = group["decoupled_weight_decay"]
    beta1, beta2 = map(number, group["betas"])
    stages, grad = gradient_stages(group, decoupled)
    stages.append((ops._weighted_sum, "exp_avg", "exp_avg", grad, beta1, 1 - beta1))
    stages.append((ops._add_square, "exp_avg_sq", "exp_avg_sq", grad, beta2, 1 - beta2))
    return stages, grad, 1 - number(group["lr"]) * group["weight_decay"] if decoupled else 1.0


class Adam(StagedOptimizer):
    """Kingma and Ba (2015). `amsgrad` divides by the largest second moment so far."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[Rate, Rate] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        if group["amsgrad"]:
            return "exp_avg", "exp_avg_sq", "max_exp_avg_sq"
        return "exp_avg", "exp_avg_sq"

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, _, keep = _moments(group)
        beta1, beta2 = map(number, group["betas"])
        square = "exp_avg_sq"
        if group["amsgrad"]:
            square = "max_exp_avg_sq"
            stages.append((ops.maximum, square, square, "exp_avg_sq"))
        rate = number(group["lr"]) / (1 - beta1**step)
        scale = (1 - beta2**step) ** -0.5
        numbers = keep, rate, scale, group["eps"]
        return [*stages, (ops._adaptive_step, "param", "param", "exp_avg", square, *numbers)]


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter directly (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[Rate, Rate] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        StagedOptimizer.__init__(self, params, {**locals(), "decoupled_weight_decay": True})

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # They may have come from a plain Adam.
            group["decoupled_weight_decay"] = True


class Adamax(StagedOptimizer):
    """Adam with a decaying maximum in place of the second moment (Kingma and Ba, 2015)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_inf"

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad = gradient_stages(group)
        beta1, beta2 = map(float, group["betas"])
        rate = number(group["lr"]) / (1 - beta1**step)
        return [
            *stages,
            (ops._weighted_sum, "exp_avg", "exp_avg", grad, beta1, 1 - beta1),
            (ops._adamax_norm, "exp_inf", "exp_inf", grad, beta2, group["eps"]),
            (ops._adamax_step, "param", "param", "exp_avg", "exp_inf", rate),
        ]


class NAdam(StagedOptimizer):
    """Adam with Nesterov's momentum, which warms up (Dozat, 2016)."""

    _counters = ("step", "mu_product")
    _shares_stages = False

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _start_state(self, group: Group, param: Tensor, state: State) -> None:
        super()._start_state(group, param, state)
        state.setdefault("mu_product", counter(1.0))

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, grad, keep = _moments(group)
        beta1, beta2 = map(float, group["betas"])
        mu = beta1 * (1 - 0.5 * 0.96 ** (step * group["momentum_decay"]))
        next_mu = beta1 * (1 - 0.5 * 0.96 ** ((step + 1) * group["momentum_decay"]))
        product = counters.multiply("mu_product", mu)
        weights = (1 - mu) / (1 - product), next_mu / (1 - product * next_mu)
        numbers = keep, number(group["lr"]), (1 - beta2**step) ** -0.5, group["eps"]
        return [
            *stages,
            (ops._weighted_sum, "update", grad, "exp_avg", *weights),
            (ops._adaptive_step, "param", "param", "update", "exp_avg_sq", *numbers),
        ]


class RAdam(StagedOptimizer):
    """Adam that adapts its rate only once the variance can be trusted (Liu et al., 2020)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, locals())

    def _buffers(self, group: Group) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _stages(self, group: Group, step: float, counters: Counters) -> Stages:
        stages, _, keep = _moments(group)
        beta1, beta2 = map(float, group["betas"])
        rate = number(group["lr"]) / (1 - beta1**step)
        # The length of the plain average that the second moment resembles, at last and now.
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * step * beta2**step / (1 - beta2**step)
        if length <= 5:
            return [*stages, (ops._weighted_sum, "param", "param", "exp_avg", keep, -rate)]
        trust = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        numbers = keep, rate * math.sqrt(trust * (1 - beta2**step)), 1.0, group["eps"]
        return [*stages, (ops._adaptive_step, "param", "param", "exp_avg", "exp_avg_sq", *numbers)]
