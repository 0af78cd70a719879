"""The rarer optimisers, written in plain operators."""

import math
from collections.abc import Callable
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.registry import ops
from cygrad.optim._counters import Counters
from cygrad.optim._operands import Scratch, real_operands, write
from cygrad.optim._staged import (
    Rate,
    as_real,
    checked_options,
    counter,
    counters_of,
    evaluate,
    number,
)
from cygrad.optim.optimizer import Closure, Group, Optimizer, ParamsT, State, _state_dtype

Move = Callable[[], object]


class _OneByOne(Optimizer):
    def step(self, closure: Closure | None = None) -> Any:
        """Update each parameter that has a gradient, and return what `closure` does."""
        loss = evaluate(closure)
        states: dict[Tensor, State] = {}
        counters = counters_of(self)
        with cygrad.no_grad():
            try:
                moves = self._plan_all(states, counters)
            except BaseException:
                counters.undo()
                raise
            counters.finish()
            for move in moves:
                move()
        for param, state in states.items():
            self.state[param].update(state)
        return loss

    def _plan_all(self, states: dict[Tensor, State], counters: Counters) -> list[Move]:
        """The writes. The new states go to `states`."""
        moves, scratch = [], Scratch()
        listed = ((group, param) for group in self.param_groups for param in group["params"])
        for position, (group, param) in enumerate(listed):
            if param.grad is None:
                continue
            if param not in states:
                old = dict(self.state.get(param, {}))
                states[param] = old or {"step": counter(), **self._start(group, param)}
            state = states[param]
            step = counters.count_step(position, state)
            operands = _operands(param, state, self._shapes(param))
            scratch.expect_writes(operands)
            moves.append(self._plan(group, step, state, operands, scratch))
        scratch.secure()
        return moves

    def _shapes(self, param: Tensor) -> dict[str, tuple[int, ...]]:
        """The tensors of the state."""
        raise NotImplementedError

    def _start(self, group: Group, param: Tensor) -> State:
        raise NotImplementedError

    def _plan(
        self, group: Group, step: float, state: State, operands: list[Tensor], scratch: Scratch
    ) -> Move:
        """Do all that can fail, and return the writes. Entries of `state` may be replaced."""
        raise NotImplementedError


def _operands(param: Any, state: State, shapes: dict[str, tuple[int, ...]]) -> list[Tensor]:
    operands = real_operands(param, param.grad, {name: state[name] for name in shapes})
    for name, shape in {"grad": param.shape, **shapes}.items():
        if (found := (param.grad if name == "grad" else state[name]).shape) != shape:
            raise RuntimeError(
                f"a parameter has shape {list(param.shape)}, but its {name} has shape {list(found)}"
            )
    return operands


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

    def _shapes(self, param: Tensor) -> dict[str, tuple[int, ...]]:
        return {"prev": param.shape, "step_size": param.shape}

    def _start(self, group: Group, param: Tensor) -> State:
        sizes = cygrad.empty_like(param, dtype=_state_dtype(param))
        as_real(sizes)[...] = number(group["lr"])
        return {"prev": cygrad.zeros_like(sizes), "step_size": sizes}

    def _plan(
        self, group: Group, step: float, state: State, operands: list[Tensor], scratch: Scratch
    ) -> Move:
        param, grad, previous, sizes = operands
        shrink, grow = map(float, group["etas"])
        least, most = map(float, group["step_sizes"])
        sign = -1.0 if group["maximize"] else 1.0
        temporaries = {"spare": _state_dtype(param), "turns": cygrad.bool, "holds": cygrad.bool}
        for name, dtype in temporaries.items():
            scratch.reserve(name, param, dtype)

        def move() -> None:
            spare, turns, holds = (scratch.like(k, param, v) for k, v in temporaries.items())
            write(spare, ops.sign, previous).mul_(write(previous, ops.mul, grad, sign))
            write(turns, ops.lt, spare, 0.0)
            write(holds, ops.gt, spare, 0.0)
            write(spare, ops.where, turns, shrink, spare.fill_(1))
            sizes.mul_(write(spare, ops.where, holds, grow, spare)).clamp_(least, most)
            write(previous, ops.where, turns, 0.0, previous)
            param.sub_(write(spare, ops.sign, previous).mul_(sizes))

        return move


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

    def _shapes(self, param: Tensor) -> dict[str, tuple[int, ...]]:
        if param.is_complex():
            raise RuntimeError("Adafactor does not support complex parameters")
        if param.ndim < 2:
            return {"variance": param.shape}
        *leading, rows, columns = param.shape
        return {"row_var": (*leading, rows, 1), "col_var": (*leading, 1, columns)}

    def _start(self, group: Group, param: Tensor) -> State:
        shapes, dtype = self._shapes(param), _state_dtype(param)
        return {name: param.new_zeros(shape, dtype=dtype) for name, shape in shapes.items()}

    def _plan(
        self, group: Group, step: float, state: State, operands: list[Tensor], scratch: Scratch
    ) -> Move:
        param, grad, *moments = operands
        if not param.numel():
            return lambda: None
        lr, dtype = number(group["lr"]), _state_dtype(param)
        least_root, least_scale = group["eps"]
        least_root = cygrad.finfo(dtype).eps if least_root is None else float(least_root)
        spare = scratch.like("spare", param, dtype)
        scale = _root_mean_square(param if param.dtype is dtype else spare.copy_(param))
        take, square = step ** group["beta2_decay"], spare.copy_(grad).mul_(spare)
        moments = [each.to(dtype) for each in moments]
        if param.ndim < 2:
            state["variance"] = moments[0].lerp(square, take)
            factors: tuple[Any, Any] = state["variance"], 1.0
        else:
            rows = state["row_var"] = moments[0].lerp(square.mean(-1, keepdim=True), take)
            state["col_var"] = moments[1].lerp(square.mean(-2, keepdim=True), take)
            factors = rows / rows.mean(-2, keepdim=True).clamp(min=least_root), state["col_var"]

        def variance() -> Tensor:
            """Made twice, since keeping it for every parameter would undo the factoring."""
            room = scratch.like("spare", param, dtype)
            return write(room, ops.mul, *factors).clamp_(min=least_root**2)

        excess = _root_mean_square(variance().rsqrt_().mul_(grad)) / group["d"]
        if isinstance(lr, Tensor):
            lr = lr.to(param.device)
            length = lr.clamp_max(step**-0.5)
        else:
            length = min(lr, step**-0.5)
        rate = scale.clamp_min(least_scale) / excess.clamp_min(1)
        rate = rate * (-length if group["maximize"] else length)
        numbers = 1 - lr * float(group["weight_decay"]), rate, 1.0, 0.0
        return lambda: write(param, ops._adaptive_step, param, grad, variance(), *numbers)


def _root_mean_square(tensor: Tensor) -> Tensor:
    return tensor.norm().double() / math.sqrt(tensor.numel())
