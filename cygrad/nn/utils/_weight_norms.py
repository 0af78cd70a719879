"""Weight and spectral normalisation: the arithmetic, and the older form that uses hooks."""

from dataclasses import dataclass
from typing import Any

import cygrad
from cygrad import Tensor, no_grad
from cygrad.nn.modules._shared import check_repeats
from cygrad.nn.modules.module import Module
from cygrad.nn.parameter import Parameter


def slice_norms(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 means the whole, like None."""
    if dim is None or dim == -1:
        return weight.norm()
    others = [each for each in range(weight.ndim) if each != range(weight.ndim)[dim]]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


def unit(vector: Tensor, eps: float) -> Tensor:
    return vector / vector.norm().clamp_min(eps)


def output_dim(module: Module, dim: int | None) -> int:
    return int(getattr(module, "transposed", False)) if dim is None else dim


@dataclass
class PowerIteration:
    """Tracks the leading singular vectors of a weight, as a matrix with `dim` for its rows."""

    steps: int
    dim: int
    eps: float

    def __post_init__(self) -> None:
        if self.steps <= 0:
            raise ValueError(f"Expected n_power_iterations to be positive, but got {self.steps}")
        check_repeats("n_power_iterations", self.steps)

    def _matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)

    def start(self, weight: Tensor) -> list[Tensor]:
        return [unit(weight.new_empty(n).normal_(), self.eps) for n in self._matrix(weight).shape]

    @no_grad()
    def refine(self, weight: Tensor, u: Tensor, v: Tensor, steps: int) -> None:
        matrix = self._matrix(weight)
        for _ in range(steps):
            u.copy_(unit(matrix.mv(v), self.eps))
            v.copy_(unit(matrix.H.mv(u), self.eps))

    def divide(self, weight: Tensor, u: Tensor, v: Tensor, training: bool) -> Tensor:
        if training:
            self.refine(weight, u, v, self.steps)
        # Copies, because another call may refine them before this one's backward pass.
        return weight / cygrad.dot(u.conj().clone(), self._matrix(weight).mv(v.clone()))


class _OlderPowerIteration(PowerIteration):
    @no_grad()
    def refine(self, weight: Tensor, u: Tensor, v: Tensor, steps: int) -> None:
        matrix = self._matrix(weight)
        for _ in range(steps):
            v.copy_(unit(matrix.H.mv(u), self.eps))
            u.copy_(unit(matrix.mv(v), self.eps))


class _Recompute:
    """A forward pre-hook that sets a weight from the members that have these endings."""

    endings: tuple[str, ...]

    def __init__(self, name: str, option: Any) -> None:
        self.name, self.option = name, option

    def members(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + ending) for ending in self.endings]

    def compute(self, module: Module, training: bool) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, args: Any) -> None:
        setattr(module, self.name, self.compute(module, module.training))

    def install(self, module: Module, *members: Tensor) -> None:
        delattr(module, self.name)
        for ending, member in zip(self.endings, members, strict=True):
            add = (
                module.register_parameter
                if isinstance(member, Parameter)
                else module.register_buffer
            )
            add(self.name + ending, member)  # type: ignore[arg-type]
        module.register_forward_pre_hook(self)

    @classmethod
    def remove(cls, module: Module, name: str) -> None:
        for key, hook in module._forward_pre_hooks.items():
            if isinstance(hook, cls) and hook.name == name:
                weight = Parameter(hook.compute(module, False))
                for ending in cls.endings:
                    delattr(module, name + ending)
                del module._forward_pre_hooks[key]
                setattr(module, name, weight)
                return
        raise ValueError(f"'{name}' of {type(module).__name__} has no such normalisation")


class _WeightNormHook(_Recompute):
    endings = ("_g", "_v")

    def compute(self, module: Module, training: bool) -> Tensor:
        length, direction = self.members(module)
        return direction * (length / slice_norms(direction, self.option))


class _SpectralNormHook(_Recompute):
    endings = ("_orig", "_u", "_v")

    def compute(self, module: Module, training: bool) -> Tensor:
        return self.option.divide(*self.members(module), training)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """The older `parametrizations.weight_norm`, which keeps `name_g` and `name_v`."""
    weight, hook = module.get_parameter(name), _WeightNormHook(name, dim)
    hook.install(module, Parameter(slice_norms(weight, dim)), Parameter(weight))
    hook(module, ())
    return module


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """The older `parametrizations.spectral_norm`, with `name_orig`, `name_u` and `name_v`."""
    weight = module.get_parameter(name)
    iteration = _OlderPowerIteration(n_power_iterations, output_dim(module, dim), eps)
    _SpectralNormHook(name, iteration).install(module, weight, *iteration.start(weight))
    setattr(module, name, weight.data)  # So that initialising it still reaches the original.
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    """Undo `weight_norm`, and keep the present weight."""
    _WeightNormHook.remove(module, name)
    return module


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    """Undo `spectral_norm`, and keep the present weight."""
    _SpectralNormHook.remove(module, name)
    return module
