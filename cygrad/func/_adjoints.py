"""Solving `J.T @ x = goal` for the Jacobian J of a recorded residual, by backward passes alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import cygrad
from cygrad import Tensor
from cygrad._core.transforms.levels import levels_in, lift, lower
from cygrad._ops.checks import everywhere
from cygrad.autograd import grad as run_grad
from cygrad.linalg import LinAlgError

_SMALL = 128  # Up to this many unknowns, the Jacobian is formed.
_DIRECTIONS = 40  # How many the iteration keeps at first. If that stalls, it takes all that fit.
_BASIS_ELEMENTS = 1 << 21
_PATIENCE, _LEAST_PROGRESS = 10, 1e-3  # It has stalled if so many restarts gain less than this.
_SINGULAR = "implicit: the Jacobian of the residual with respect to the solution is singular"


class Preconditioner(NamedTuple):
    """The factors of a matrix near the Jacobian. A complex one acts on pairs of numbers."""

    factors: Any
    dtype: Any
    adjoint: bool = True

    @classmethod
    def of(cls, matrix: Any, size: int) -> "Preconditioner":
        import scipy.sparse.linalg  # noqa: PLC0415

        if isinstance(matrix, Tensor):
            matrix = cygrad.sparse.to_scipy(matrix.detach().to_sparse_coo())
        dtype = np.dtype(complex if np.iscomplexobj(matrix) else float)
        matrix = scipy.sparse.csc_array(matrix, dtype=dtype)
        if matrix.shape != (8 * size // dtype.itemsize,) * 2:
            raise RuntimeError(f"implicit: a jacobian of shape {matrix.shape} does not fit")
        try:
            return cls(scipy.sparse.linalg.splu(matrix), dtype)
        except RuntimeError:
            raise LinAlgError("implicit: the given jacobian is singular") from None

    def transposed(self) -> "Preconditioner":
        return self._replace(adjoint=not self.adjoint)

    def apply(self, vectors: Any) -> Any:
        """To the members of a batch, which lie one after another."""
        rows = (
            np.ascontiguousarray(vectors, float).view(self.dtype).reshape(-1, self.factors.shape[0])
        )
        return self.factors.solve(rows.T, "H" if self.adjoint else "N").T.ravel().view(float)


def pull_back(
    residual: Tensor, point: Tensor, weight: Tensor, create_graph: bool = False
) -> Tensor:
    if residual.requires_grad:
        (found,) = run_grad(residual, point, weight, True, create_graph, allow_unused=True)
        if found is not None:
            return found
    raise LinAlgError(f"{_SINGULAR}: the residual has no history that leads to its argument")


def solve_adjoint(
    residual: Tensor, point: Tensor, goal: Tensor, preconditioner: Preconditioner | None
) -> Tensor:
    """All are real vectors, and may be batched. The result has no history."""
    if not len(goal):
        return goal
    with cygrad.no_grad():
        if len(goal) <= _SMALL and preconditioner is None:
            return _directly(residual, point, goal)
        return _by_iteration(residual, point, goal, preconditioner)


def _directly(residual: Tensor, point: Tensor, goal: Tensor) -> Tensor:
    units = cygrad.eye(len(goal), dtype=goal.dtype, device=goal.device)
    matrix = cygrad.stack([pull_back(residual, point, unit) for unit in units], 1).double()
    if not everywhere(matrix.isfinite()):
        raise LinAlgError("implicit: the Jacobian of the residual is not finite")
    # The units of the equations and of the unknowns must not decide what counts as singular.
    tiny = cygrad.finfo(cygrad.float64).tiny
    columns = matrix.abs().amax(0).clamp_min(tiny)
    rows = (matrix / columns).abs().amax(1).clamp_min(tiny)
    matrix = matrix / columns / rows[:, None]
    spread = cygrad.linalg.svdvals(matrix)
    if not everywhere(spread[-1] > 4 * cygrad.finfo(goal.dtype).eps * spread[0]):
        raise LinAlgError(_SINGULAR)
    return (cygrad.linalg.solve(matrix, goal / rows) / columns).to(goal.dtype)


def _by_iteration(
    residual: Tensor, point: Tensor, goal: Tensor, preconditioner: Preconditioner | None
) -> Tensor:
    """A batch is one system with its members on the diagonal, each scaled to count alike."""
    levels = levels_in((residual, goal))
    goals = lower(goal, levels).double().numpy(force=True)
    scales = abs(goals).max(-1, keepdims=True)
    with np.errstate(all="ignore"):
        scaled = np.where(np.isfinite(scales) & (scales > 0), goals / scales, 0)

    def as_tensor(array: Any) -> Tensor:
        whole = cygrad.tensor(array.reshape(goals.shape), dtype=goal.dtype, device=goal.device)
        return lift(whole, levels)

    def multiply(vector: Any) -> Any:
        product = lower(pull_back(residual, point, as_tensor(vector)), levels)
        return product.numpy(force=True).astype(float).ravel()

    found = scaled.ravel()
    if found.any():
        found = _Iteration(multiply, found, cygrad.finfo(goal.dtype).eps).run(preconditioner)
    with np.errstate(all="ignore"):
        return as_tensor(found.reshape(goals.shape) * scales)


class _Stop(Exception):
    pass


class _Iteration:
    """SciPy's GCROT, until the error is that of rounding, or falls no further."""

    def __init__(self, multiply: Callable[[Any], Any], goal: Any, eps: float) -> None:
        self._multiply, self._goal, self._eps = multiply, goal, eps
        self._length = float(np.linalg.norm(goal))
        self._gain = 0.0  # The most that the matrix has stretched a vector.
        self._best, self._least = np.zeros_like(goal), 1.0
        self._errors: list[float] = []

    def _product(self, vector: Any) -> Any:
        product = self._multiply(vector)
        if not np.isfinite(product).all():
            raise LinAlgError(f"{_SINGULAR}, or not finite")
        if length := np.linalg.norm(vector):
            self._gain = max(self._gain, float(np.linalg.norm(product) / length))
        return product

    def _is_exact(self) -> bool:
        rounding = self._eps * (self._gain * np.linalg.norm(self._best) / self._length + 1)
        return bool(self._least <= min(4 * rounding, self._eps ** (1 / 3)))

    def _note(self, trial: Any) -> None:
        error = float(np.linalg.norm(self._goal - self._product(trial))) / self._length
        if error < self._least:
            self._best, self._least = trial.copy(), error
        self._errors.append(self._least)

    def _watch(self, trial: Any, patience: int) -> None:
        self._note(trial)
        earlier = self._errors[-1 - patience] if len(self._errors) > patience else np.inf
        if self._is_exact() or self._least > earlier * (1 - _LEAST_PROGRESS):
            raise _Stop

    def run(self, preconditioner: Preconditioner | None) -> Any:
        from scipy.sparse.linalg import LinearOperator, gcrotmk  # noqa: PLC0415
        from threadpoolctl import threadpool_limits  # noqa: PLC0415

        size = len(self._goal)
        matrix = LinearOperator((size, size), self._product, dtype=float)
        near = preconditioner and LinearOperator((size, size), preconditioner.apply, dtype=float)
        self._product(np.random.default_rng(0).normal(size=size))  # Smooth ones show less gain.
        rounds = [(min(_DIRECTIONS // 4 if preconditioner else _DIRECTIONS, size), _PATIENCE)]
        if (most := min(size, _BASIS_ELEMENTS // size)) > _DIRECTIONS:
            rounds.append((most, 1))
        for directions, patience in rounds:
            self._errors = []
            try:
                # BLAS's threads would spin between these short calls, against those of backward.
                with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
                    trial, _ = gcrotmk(
                        matrix, self._goal, self._best.copy(), rtol=self._eps, maxiter=100 + size,
                        M=near, m=directions, k=20,
                        callback=lambda x, n=patience: self._watch(x, n),
                    )  # fmt: skip
                self._note(trial)
            except _Stop:
                pass
            if self._is_exact() or self._least <= self._eps ** (2 / 3):
                return self._best
        raise LinAlgError(
            f"{_SINGULAR}, or too stiff to solve by iteration: the relative error stays at "
            f"{self._least:.1e}. For a stiff system, pass a matrix near it as jacobian=."
        )
