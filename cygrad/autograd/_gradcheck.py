"""Checks of backward formulas against central finite differences.

Every tensor is read as a vector of reals: a complex one as its real parts, then its imaginary
parts. Under the conjugate convention, backward is then the transpose of an ordinary Jacobian.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cygrad
from cygrad._core.tensor import Tensor
from cygrad.autograd.function import Function
from cygrad.autograd.grad_mode import enable_grad

_Reals = NDArray[np.float64]

# Scaling by it is exact, and unlike 1 it exposes a backward that is not linear in its gradient.
_SEED = -2.0
_LARGEST_JACOBIAN = 10**7  # Entries that fast mode will compute to settle a mismatch.


class GradcheckError(RuntimeError):
    """A gradient failed `gradcheck` or `gradgradcheck`."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _is_tracked(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _length(tensor: Tensor) -> int:
    return tensor.numel() * (2 if tensor.is_complex() else 1)


def _to_reals(tensor: Tensor) -> _Reals:
    flat = tensor.detach().cpu().clone().numpy().reshape(-1)
    parts = (flat.real, flat.imag) if tensor.is_complex() else (flat,)
    return np.concatenate(parts, dtype=np.float64)


def _from_reals(reals: _Reals, like: Tensor) -> Tensor:
    values: NDArray[Any] = reals
    if like.is_complex():
        values = np.empty(like.numel(), np.complex128)
        values.real, values.imag = reals[: like.numel()], reals[like.numel() :]
    return cygrad.tensor(values.reshape(tuple(like.shape)), dtype=like.dtype, device=like.device)


def _basis_vector(length: int, index: int) -> _Reals:
    vector = np.zeros(length)
    vector[index] = 1
    return vector


def _random_direction(generator: np.random.Generator, length: int) -> _Reals:
    """No entry is near zero, so that no part of the Jacobian can hide."""
    return generator.uniform(0.5, 1, length) * generator.choice([-1, 1], length)


def _name_entry(tensor: Tensor, index: int) -> str:
    part, flat = divmod(index, tensor.numel())
    where = [int(i) for i in np.unravel_index(flat, tuple(tensor.shape))]
    return f"{where}{('.real', '.imag')[part] if tensor.is_complex() else ''}"


class _DropGradient(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        return None


@dataclass
class _Check:
    """One function at one point. Inputs and outputs go by their positions in its signature."""

    func: Callable[..., Any]
    arguments: tuple[Any, ...]
    eps: float
    atol: float
    rtol: float
    nondet_tol: float
    check_grad_dtypes: bool
    # An output without history is normally taken to be non-differentiable on purpose.
    check_constant_outputs: bool

    def __post_init__(self) -> None:
        self.inputs = {i: x for i, x in enumerate(self.arguments) if _is_tracked(x)}
        returned = _as_tuple(self.func(*self.arguments))
        everything = self.check_constant_outputs or not any(map(_is_tracked, returned))
        wanted = _is_inexact if everything else _is_tracked
        self.outputs = {i: y for i, y in enumerate(returned) if wanted(y)}

    def _evaluate(self) -> dict[int, _Reals]:
        returned = _as_tuple(self.func(*self.arguments))
        return {i: _to_reals(returned[i]) for i in self.outputs}

    def slopes(self, position: int, direction: _Reals) -> dict[int, _Reals]:
        """The numerical derivative of each output as one input moves along `direction`."""
        # Writing through `.data` also reaches closures, and leaves saved versions valid.
        data = self.inputs[position].data
        original = data.clone()
        centre = _to_reals(original)
        try:
            data.copy_(_from_reals(centre + self.eps * direction, data))
            above = self._evaluate()
            data.copy_(_from_reals(centre - self.eps * direction, data))
            below = self._evaluate()
        finally:
            data.copy_(original)
        with np.errstate(all="ignore"):
            return {i: (above[i] - below[i]) / (2 * self.eps) for i in above}

    def _backward(self, roots: Sequence[Tensor], seeds: Sequence[Tensor]) -> dict[int, _Reals]:
        inputs = list(self.inputs.values())
        grads = cygrad.autograd.grad(roots, inputs, seeds, retain_graph=True, allow_unused=True)
        found = {}
        for (position, x), grad in zip(self.inputs.items(), grads, strict=True):
            if grad is not None and self.check_grad_dtypes and grad.dtype != x.dtype:
                raise GradcheckError(f"input {position} is {x.dtype}, its gradient {grad.dtype}")
            found[position] = np.zeros(_length(x)) if grad is None else _to_reals(grad)
        return found

    def pull_back(self, position: int, seed: _Reals) -> dict[int, _Reals]:
        """The analytical gradient of each input, given that of one output."""
        output = self.outputs[position]
        if not output.requires_grad:
            return {i: np.zeros(_length(x)) for i, x in self.inputs.items()}
        return self._backward([output], [_from_reals(seed, output)])

    def _agree(self, analytical: Any, numerical: Any) -> Any:
        return np.isclose(analytical, numerical, rtol=self.rtol, atol=self.atol)

    def compare_jacobians(self) -> None:
        numerical = {
            (o, i): np.empty((_length(y), _length(x)))
            for o, y in self.outputs.items()
            for i, x in self.inputs.items()
        }
        analytical = {key: np.empty_like(block) for key, block in numerical.items()}
        for o, y in self.outputs.items():
            for row in range(_length(y)):
                for i, grad in self.pull_back(o, _SEED * _basis_vector(_length(y), row)).items():
                    analytical[o, i][row] = grad / _SEED
        for i, x in self.inputs.items():
            for column in range(_length(x)):
                for o, slope in self.slopes(i, _basis_vector(_length(x), column)).items():
                    numerical[o, i][:, column] = slope
        for key, block in numerical.items():
            self._compare_block(*key, analytical[key], block)

    def _compare_block(self, o: int, i: int, analytical: _Reals, numerical: _Reals) -> None:
        wrong = np.argwhere(~self._agree(analytical, numerical))
        if not len(wrong):
            return
        row, column = wrong[0]
        cause = "" if self.outputs[o].requires_grad else " (the output does not require gradients)"
        raise GradcheckError(
            f"Jacobian mismatch for output {o} with respect to input {i}{cause}: {len(wrong)} of "
            f"{numerical.size} entries differ, first d output{_name_entry(self.outputs[o], row)}"
            f" / d input{_name_entry(self.inputs[i], column)}.\n"
            f"With a row for each output element,\nnumerical:\n{numerical}\n"
            f"analytical:\n{analytical + 0.0}"
        )

    def compare_projections(self) -> None:
        """Compare `v @ J @ u` for random `u` and `v`: one backward pass for each output."""
        generator = np.random.default_rng(0)
        us = {i: _random_direction(generator, _length(x)) for i, x in self.inputs.items()}
        vs = {o: _random_direction(generator, _length(y)) for o, y in self.outputs.items()}
        pulled = {o: self.pull_back(o, v) for o, v in vs.items()}
        entries = sum(map(len, us.values())) * sum(map(len, vs.values()))
        for i, u in us.items():
            for o, slope in self.slopes(i, u).items():
                analytical, numerical = pulled[o][i] @ u, vs[o] @ slope
                if self._agree(analytical, numerical):
                    continue
                if entries <= _LARGEST_JACOBIAN:  # Errors within tolerance may have added up.
                    self.compare_jacobians()
                    return
                raise GradcheckError(
                    f"Jacobian mismatch for output {o} with respect to input {i}, along random "
                    f"directions: numerical {numerical}, analytical {analytical}"
                )

    def check_repeatable(self) -> None:
        generator = np.random.default_rng(0)
        for o, y in self.outputs.items():
            seed = _random_direction(generator, _length(y))
            first, second = self.pull_back(o, seed), self.pull_back(o, seed)
            for i in self.inputs:
                if not np.allclose(first[i], second[i], 0, self.nondet_tol, equal_nan=True):
                    raise GradcheckError(
                        f"Backward is not reentrant: two runs from output {o} gave input {i} "
                        f"gradients that differ by more than nondet_tol={self.nondet_tol}"
                    )

    def check_zero_seed(self) -> None:
        for o, y in self.outputs.items():
            for i, grad in self.pull_back(o, np.zeros(_length(y))).items():
                if grad.any():
                    raise GradcheckError(
                        f"backward not multiplied by grad_output: a zero gradient for output {o} "
                        f"gave input {i} one that is not zero"
                    )

    def check_undefined_seed(self) -> None:
        roots = [_DropGradient.apply(y) for y in self.outputs.values() if y.requires_grad]
        if not roots:
            return
        try:
            grads = self._backward(roots, [cygrad.zeros_like(root) for root in roots])
        except RuntimeError as error:
            raise GradcheckError(f"backward failed on undefined output grads: {error}") from error
        for i, grad in grads.items():
            if grad.any():
                raise GradcheckError(
                    f"undefined output grads gave input {i} a gradient that is not None or zero"
                )


def _refuse(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise NotImplementedError(f"{name}=True is not available")


def _check_arguments(arguments: Sequence[Any], eps: float) -> None:
    if not eps > 0:
        raise ValueError(f"eps must be positive, but got {eps}")
    if not any(map(_is_tracked, arguments)):
        raise ValueError("gradcheck needs at least one input tensor with requires_grad=True")
    for position, x in enumerate(arguments):
        if not _is_tracked(x):
            continue
        if x.dtype not in (cygrad.float64, cygrad.complex128):
            warnings.warn(
                f"Input #{position} is {x.dtype}: finite differences need double precision",
                UserWarning,
                stacklevel=4,
            )
        dims = zip(x.shape, x.stride(), strict=True)
        if x.numel() and any(step == 0 and size > 1 for size, step in dims):
            raise RuntimeError(
                f"input {position} has a dimension with stride 0, so its elements cannot be "
                "moved one at a time: pass a contiguous copy"
            )


def _run(check: _Check, fast_mode: bool, check_undefined_grad: bool, raise_exception: bool) -> bool:
    try:
        if fast_mode:
            check.compare_projections()
        else:
            check.compare_jacobians()
        check.check_repeatable()
        check.check_zero_seed()
        if check_undefined_grad:
            check.check_undefined_seed()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Check the gradients of `func(*inputs)` for each input that requires one.

    Each entry of the Jacobian must be within `atol + rtol * abs(numerical)` of a central
    difference with step `eps`; `fast_mode` compares one random projection instead. Backward must
    also repeat within `nondet_tol`, and give zeros for a zero or undefined gradient.

    Returns True, or else raises `GradcheckError`, or returns False if not `raise_exception`.
    """
    _refuse(
        check_forward_ad=check_forward_ad,
        check_batched_grad=check_batched_grad,
        check_batched_forward_grad=check_batched_forward_grad,
        masked=masked,
    )
    if not check_backward_ad:
        raise AssertionError("one of check_forward_ad and check_backward_ad must be True")
    arguments = _as_tuple(inputs)
    _check_arguments(arguments, eps)
    check = _Check(
        func,
        arguments,
        eps,
        atol,
        rtol,
        nondet_tol,
        check_grad_dtypes,
        check_constant_outputs=False,
    )
    return _run(check, fast_mode, check_undefined_grad, raise_exception)


def _random_seed(generator: np.random.Generator, like: Tensor, strided: bool) -> Tensor:
    seed = _from_reals(_random_direction(generator, _length(like)), like)
    if strided:
        seed = cygrad.stack([seed, seed], -1)[..., 0].detach()
    return seed.requires_grad_()


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the backward pass of `func`, as a function of `inputs` and `grad_outputs`.

    `grad_outputs` has one tensor for each output that requires a gradient, and is random by
    default. In a report, these follow the inputs in numbering.
    """
    _refuse(
        check_fwd_over_rev=check_fwd_over_rev, check_batched_grad=check_batched_grad, masked=masked
    )
    if not check_rev_over_rev:
        raise AssertionError("one of check_fwd_over_rev and check_rev_over_rev must be True")
    arguments = _as_tuple(inputs)
    _check_arguments(arguments, eps)

    def tracked_outputs(values: Sequence[Any]) -> list[Tensor]:
        return [y for y in _as_tuple(func(*values)) if _is_tracked(y)]

    def backward(*values: Any) -> list[Tensor]:
        point, given = values[: len(arguments)], values[len(arguments) :]
        outputs, variables = tracked_outputs(point), [x for x in point if _is_tracked(x)]
        if not outputs:
            return []
        grads = cygrad.autograd.grad(
            outputs, variables, given, create_graph=True, allow_unused=True
        )
        pairs = zip(grads, variables, strict=True)
        return [cygrad.zeros_like(x) if grad is None else grad for grad, x in pairs]

    if grad_outputs is None:
        generator = np.random.default_rng(1)
        grad_outputs = [
            _random_seed(generator, y, gen_non_contig_grad_outputs)
            for y in tracked_outputs(arguments)
        ]
    point = (*arguments, *_as_tuple(grad_outputs))
    check = _Check(
        backward, point, eps, atol, rtol, nondet_tol, check_grad_dtypes, check_constant_outputs=True
    )
    return _run(check, fast_mode, check_undefined_grad, raise_exception)
