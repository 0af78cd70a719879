"""Leading singular vectors from a random sketch, by subspace iteration."""

from cygrad._core.registry import ops
from cygrad._core.tensor.generators import randn
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import checked, diagonal, epsilon, has_derivative
from cygrad._ops.decompositions.qr_householder import from_first


def _orthonormal(sketch: Tensor) -> Tensor:
    """A basis of the columns. Those beyond the rank are rounding noise, and become constants."""
    basis, triangle = ops.linalg_qr(sketch)
    if not has_derivative(sketch):
        return basis
    sizes = diagonal(triangle.detach()).abs()
    noise = from_first(sizes <= sizes[..., :1] * epsilon(sketch.dtype) ** (2 / 3))
    return ops.linalg_qr(ops.where(noise.unsqueeze(-2), basis.detach(), sketch)).Q


def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` of rank `q`, so that `U @ diag(S) @ V.mH` is close to `A - M`.

    Each of the `niter` passes over the matrix brings it closer to the best such product.
    """
    matrix = checked("svd_lowrank", A if M is None else A - M)
    q, niter = 6 if q is None else q, 2 if niter is None else niter
    if q < 0 or niter < 0:
        raise ValueError(f"q and niter must not be negative, but are {q} and {niter}")
    if q >= min(matrix.shape[-2:]):  # A sketch would be no smaller than the matrix.
        left, values, right = ops.linalg_svd(matrix, False)
        return left, values, right.mH
    probes = randn(matrix.shape[-1], q, dtype=matrix.dtype, device=matrix.device)
    basis = _orthonormal(matrix @ probes)
    for _ in range(niter):
        basis = _orthonormal(matrix @ _orthonormal(matrix.mH @ basis))
    left, values, right = ops.linalg_svd(basis.mH @ matrix, False)
    return basis @ left, values, right.mH


def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean. `V` holds the principal directions."""
    most = min(checked("pca_lowrank", A).shape[-2:])
    if q is not None and q > most:
        raise ValueError(f"q must not be greater than the shorter side, {most}, but is {q}")
    return svd_lowrank(
        A, min(6, most) if q is None else q, niter, A.mean(-2, True) if center else None
    )
