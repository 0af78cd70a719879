"""The parametrization of matrices with orthonormal rows or columns."""

import cygrad
from cygrad import Tensor, linalg, no_grad
from cygrad.nn.modules.module import Module

MAPS = ("matrix_exp", "cayley", "householder")


def _identity_like(square: Tensor) -> Tensor:
    return cygrad.eye(square.size(-1), dtype=square.dtype, device=square.device)


def _orthonormalised(tall: Tensor) -> Tensor:
    q, r = linalg.qr(tall)
    diagonal = r.diagonal(dim1=-2, dim2=-1)
    return q * diagonal.sgn().masked_fill(diagonal == 0, 1).unsqueeze(-2)


class Orthogonal(Module):
    """Reads the lower triangle of a tall matrix. With a `base`, the result turns away from that."""

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        self.is_wide = weight.size(-2) < weight.size(-1)
        if use_trivialization:
            self.register_buffer("base", None)

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.is_wide else matrix

    def forward(self, X: Tensor) -> Tensor:
        tall = self._upright(X)
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map == "householder":
            vectors = tall.tril(-1)
            result = linalg.householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
            # The diagonal holds signs, which training must leave alone.
            result = result * tall.diagonal(dim1=-2, dim2=-1).detach().sign().unsqueeze(-2)
        else:
            lower = cygrad.nn.functional.pad(tall.tril(), (0, rows - columns))
            skew = lower - lower.mH
            if self.orthogonal_map == "matrix_exp":
                result = linalg.matrix_exp(skew)
            else:
                identity = _identity_like(skew)
                result = linalg.solve(identity - skew / 2, identity + skew / 2)
            result = result[..., :columns]
        return self._upright(self.base @ result if "base" in self._buffers else result)

    @no_grad()
    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected a matrix or batch of shape {self.shape}, but got {Q.shape}")
        tall = self._upright(Q)
        *batch, rows, columns = tall.shape
        if "base" in self._buffers:
            if rows > columns:
                rest = cygrad.randn(*batch, rows, rows - columns, dtype=Q.dtype, device=Q.device)
                tall = cygrad.cat([tall, rest], -1)
            self.base = _orthonormalised(tall)
            start = cygrad.zeros_like(Q)
            start.diagonal(dim1=-2, dim2=-1).fill_(-1)  # Each map takes this to the identity.
            return start
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"{self.orthogonal_map} cannot be assigned to without use_trivialization"
            )
        reflections, tau = cygrad.geqrf(tall)
        signs = reflections.diagonal(dim1=-2, dim2=-1)
        # Where LAPACK has left a column alone, `forward` reflects it.
        signs.copy_(cygrad.where((signs < 0) == (tau == 0), 1, -1))
        return self._upright(reflections)
