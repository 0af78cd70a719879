"""Limited-memory BFGS."""

from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.optim._line_search import Point, strong_wolfe
from cygrad.optim._operands import real_operands
from cygrad.optim._staged import Rate, as_real, checked_options, evaluate
from cygrad.optim.optimizer import Closure, Group, Optimizer, ParamsT, State, _state_dtype

__all__ = ["LBFGS"]

# A pair with less curvature than this would spoil the estimate of the inverse Hessian.
_LEAST_CURVATURE = 1e-10


class LBFGS(Optimizer):
    """A quasi-Newton method for full batches (Liu and Nocedal, 1989).

    Each `step` takes up to `max_iter` iterations. `line_search_fn` is None or "strong_wolfe".
    An iteration that fails is undone, and those before it stand.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, checked_options(locals()))

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")
        super().add_param_group(param_group)

    @cygrad.no_grad()
    def step(self, closure: Closure) -> Any:  # type: ignore[override]
        """Iterate, calling `closure` for the loss and its gradients; return the first loss."""
        if not callable(closure):
            raise TypeError("LBFGS.step() needs a closure that computes the loss")
        group = self.param_groups[0]
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported as line_search_fn")
        # The optimiser's own state only ever describes where the parameters are.
        owner = group["params"][0]
        state = _copy_of({"n_iter": 0, "func_evals": 0, **self.state.get(owner, {})})
        last_evaluation = state["func_evals"] + group["max_eval"]
        first_loss, grad = self._evaluate(closure, state)
        loss = float(first_loss)
        for remaining in reversed(range(group["max_iter"])):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            state["n_iter"] += 1
            direction = _direction(state, grad, group["history_size"])
            t = float(group["lr"])
            if state["n_iter"] == 1:
                t *= min(1.0, 1 / float(grad.abs().sum()))
            state.update(d=direction, t=t, prev_flat_grad=grad, prev_loss=loss)
            slope = float(grad.dot(direction))
            if slope > -group["tolerance_change"]:
                break
            if group["line_search_fn"] is not None:
                budget = last_evaluation - state["func_evals"]
                start = Point(0.0, loss, grad, slope)
                t, loss, grad, _ = self._search(closure, state, start, budget)
                state["t"] = t
            self._move(direction, t)
            self.state[owner].update(_copy_of(state))
            if group["line_search_fn"] is None and remaining:
                result, grad = self._evaluate(closure, state)
                loss = float(result)
            if (
                state["func_evals"] >= last_evaluation
                or _largest(direction) * t <= group["tolerance_change"]
                or abs(loss - state["prev_loss"]) < group["tolerance_change"]
            ):
                break
        self.state[owner].update(state)
        return first_loss

    def _evaluate(self, closure: Closure, state: State) -> tuple[Any, Tensor]:
        loss = evaluate(closure)
        state["func_evals"] += 1
        params = self.param_groups[0]["params"]
        grads = [cygrad.zeros_like(each) if each.grad is None else each.grad for each in params]
        flat = cygrad.cat([as_real(grad).reshape(-1) for grad in grads])
        return loss, flat.to(_state_dtype(flat))

    def _move(self, direction: Tensor, t: float) -> None:
        params = [as_real(each) for each in self.param_groups[0]["params"]]
        parts = zip(params, direction.split([each.numel() for each in params]), strict=True)
        for param, part in [real_operands(p, part.view_as(p), {}) for p, part in parts]:
            param.add_(part, alpha=t)

    def _search(self, closure: Closure, state: State, start: Point, budget: int) -> Point:
        params, direction = self.param_groups[0]["params"], state["d"]
        origins = [param.clone() for param in params]

        def probe(t: float) -> Point:
            self._move(direction, t)
            try:
                loss, grad = self._evaluate(closure, state)
                return Point(t, float(loss), grad, float(grad.dot(direction)))
            finally:
                for param, origin in zip(params, origins, strict=True):
                    param.copy_(origin)

        return strong_wolfe(probe, start, state["t"], _largest(direction), budget)


def _copy_of(state: State) -> State:
    return {key: list(value) if isinstance(value, list) else value for key, value in state.items()}


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max()) if vector.numel() else 0.0


def _direction(state: State, grad: Tensor, history_size: int) -> Tensor:
    """Remember the last move, and apply the inverse Hessian by the two-loop recursion."""
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1.0)
        return -grad
    changes, moves, weights = state["old_dirs"], state["old_stps"], state["ro"]
    change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
    curvature = change.dot(move)
    if curvature > _LEAST_CURVATURE:
        for history, newest in (changes, change), (moves, move), (weights, 1 / curvature):
            history.append(newest)
            del history[: max(len(history) - history_size, 0)]
        state["H_diag"] = curvature / change.dot(change)
    direction, shares = -grad, []
    pairs = list(zip(changes, moves, weights, strict=True))
    for change, move, weight in reversed(pairs):
        shares.append(float(move.dot(direction) * weight))
        direction.add_(change, alpha=-shares[-1])
    direction *= state["H_diag"]
    for change, move, weight in pairs:
        direction.add_(move, alpha=shares.pop() - float(change.dot(direction) * weight))
    return direction
