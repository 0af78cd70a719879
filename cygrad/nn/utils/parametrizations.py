"""Ready-made constraints on weights."""

import cygrad
from cygrad import Tensor
from cygrad.nn.modules.module import Module
from cygrad.nn.utils import _weight_norms as norms
from cygrad.nn.utils._orthogonal import MAPS, Orthogonal
from cygrad.nn.utils.parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]
__dir__ = __all__.copy


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / norms.slice_norms(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norms.slice_norms(weight, self.dim), weight


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.iteration = norms.PowerIteration(n_power_iterations, dim, eps)
        if weight.ndim > 1:
            u, v = self.iteration.start(weight)
            self.iteration.refine(weight, u, v, steps=15)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return norms.unit(weight, self.iteration.eps)
        return self.iteration.divide(weight, self._u, self._v, self.training)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Train the length and the direction of each slice along `dim` apart."""

    def rename_older_keys(_: Module, state: dict[str, Tensor], prefix: str, *rest: object) -> None:
        for position, ending in enumerate("gv"):
            if (older := f"{prefix}{name}_{ending}") in state:
                state[f"{prefix}parametrizations.{name}.original{position}"] = state.pop(older)

    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(rename_older_keys)
    return module


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divide a weight by its largest singular value, whose estimate improves in training."""
    weight = getattr(module, name, None)
    if not isinstance(weight, cygrad.Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer '{name}'")
    norm = _SpectralNorm(weight, n_power_iterations, norms.output_dim(module, dim), eps)
    return register_parametrization(module, name, norm)


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keep a matrix's columns orthonormal, or its rows if it is wide.

    The map is "matrix_exp", "cayley" or "householder"; by default the last for a real matrix that
    is not square. `use_trivialization` stores a base to start from, so that any value can be set.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, cygrad.Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer '{name}'")
    if weight.ndim < 2:
        raise ValueError(f"expected a matrix or a batch of them, but got {weight.ndim} dims")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in MAPS:
        raise ValueError(f"orthogonal_map must be one of {MAPS}, but got {orthogonal_map!r}")
    if orthogonal_map == "householder" and weight.is_complex():
        raise ValueError("the householder map takes only real matrices")
    constraint = Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, constraint, unsafe=True)
