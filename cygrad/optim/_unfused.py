"""The rarer optimisers, written in plain operators."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.optim._staged import Rate, as_real, checked_options, counter, evaluate
from cygrad.optim.optimizer import Closure, Group, Optimizer, ParamsT, State


class _OneByOne(Optimizer):
    def step(self, closure: Closure | None = None) -> Any:
        """Update each parameter that has a gradient, and return what `closure` does."""
        loss = evaluate(closure)
        with cygrad.no_grad():
            for group in self.param_groups:
                for param in group["params"]:
                    if param.grad is None:
                        continue
                    state = self.state[param]
                    if not state:
                        state.update(step=counter(), **self._new_state(group, param))
                    state["step"] += 1
                    grad = -param.grad if group["maximize"] else param.grad
                    self._update(group, state, as_real(param), as_real(grad))
        return loss

    def _new_state(self, group: Group, param: Tensor) -> State:
        raise NotImplementedError

    def _update(self, group: Group, state: State, param: Tensor, grad: Tensor) -> None:
        raise NotImplementedError


class ASGD(_OneByOne):
    """SGD whose state "ax" averages the iterates from step `t0` on (Polyak and Juditsky, 1992)."""

    _counters = ("step", "eta", "mu")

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
        super().__init__(params, checked_options(locals()))

    def _new_state(self, group: Group, param: Tensor) -> State:
        eta = counter(float(group["lr"]))
        return {"eta": eta, "mu": counter(1.0), "ax": cygrad.zeros_like(param)}

    def _update(self, group: Group, state: State, param: Tensor, grad: Tensor) -> None:
        step, eta, mu = (float(state[key]) for key in self._counters)
        if group["weight_decay"]:
            grad = grad.add(param, alpha=group["weight_decay"])
        param.mul_(1 - group["lambd"] * eta).add_(grad, alpha=-eta)
        average = as_real(state["ax"])
        average.copy_(param if mu == 1 else average + (param - average) * mu)
        lr = float(group["lr"])
        state["eta"].fill_(lr / (1 + group["lambd"] * lr * step) ** group["alpha"])
        state["mu"].fill_(1 / max(1, step - group["t0"]))


class Rprop(_OneByOne):
    """Steps by the gradient's sign, further while that holds (Riedmiller and Braun, 1993)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas[0]}, {etas[1]}")
        super().__init__(params, checked_options(locals()))

    def _new_state(self, group: Group, param: Tensor) -> State:
        sizes = cygrad.empty_like(param)
        as_real(sizes).fill_(float(group["lr"]))
        return {"prev": cygrad.zeros_like(param), "step_size": sizes}

    def _update(self, group: Group, state: State, param: Tensor, grad: Tensor) -> None:
        previous, sizes = as_real(state["prev"]), as_real(state["step_size"])
        agreement = grad * previous
        shrink, grow = group["etas"]
        grown = cygrad.where(agreement > 0, sizes * grow, sizes)
        sizes.copy_(cygrad.where(agreement < 0, sizes * shrink, grown).clamp(*group["step_sizes"]))
        previous.copy_(grad.masked_fill(agreement < 0, 0))
        param.sub_(previous.sign() * sizes)


class Adafactor(_OneByOne):
    """Keeps a matrix's second moment as one row and one column (Shazeer and Stern, 2018)."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        if not (beta2_decay <= 0 and d >= 1):
            raise ValueError(f"expected beta2_decay <= 0 and d >= 1, but got {beta2_decay} and {d}")
        super().__init__(params, checked_options(locals()))

    def _new_state(self, group: Group, param: Tensor) -> State:
        if param.is_complex():
            raise RuntimeError("Adafactor does not support complex parameters")
        if param.ndim < 2:
            return {"variance": cygrad.zeros_like(param)}
        *leading, rows, columns = param.shape
        return {
            "row_var": param.new_zeros((*leading, rows, 1)),
            "col_var": param.new_zeros((*leading, 1, columns)),
        }

    def _update(self, group: Group, state: State, param: Tensor, grad: Tensor) -> None:
        step, lr = float(state["step"]), float(group["lr"])
        least_root, least_scale = group["eps"]
        if least_root is None:
            least_root = cygrad.finfo(param.dtype).eps
        rate = _root_mean_square(param).clamp(min=least_scale) * min(lr, step**-0.5)
        param.mul_(1 - lr * group["weight_decay"])
        take, square = step ** group["beta2_decay"], grad * grad
        if param.ndim < 2:
            variance = state["variance"].lerp_(square, take)
        else:
            rows = state["row_var"].lerp_(square.mean(-1, keepdim=True), take)
            columns = state["col_var"].lerp_(square.mean(-2, keepdim=True), take)
            variance = rows * columns / rows.mean(-2, keepdim=True).clamp(min=least_root)
        update = grad * variance.clamp(min=least_root**2).rsqrt()
        param.sub_(update * (rate / (_root_mean_square(update) / group["d"]).clamp(min=1)))


def _root_mean_square(tensor: Tensor) -> Tensor:
    return tensor.norm() / tensor.numel() ** 0.5
