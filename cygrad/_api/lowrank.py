"""Leading singular vectors from a random sketch, by subspace iteration."""

from cygrad._core.registry import ops
from cygrad._core.sampling import randn
from cygrad._core.tensor import Tensor
from cygrad._ops.matrices import checked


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
    probes = randn(matrix.shape[-1], q, dtype=matrix.dtype, device=matrix.device)
    basis = ops.linalg_qr(matrix @ probes).Q
    for _ in range(niter):
        basis = ops.linalg_qr(matrix @ ops.linalg_qr(matrix.mH @ basis).Q).Q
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
