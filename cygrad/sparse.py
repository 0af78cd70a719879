"""Functions of sparse tensors. A sparse tensor has a gradient only where it has entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cygrad._core.registry import ops
from cygrad._core.tensor import formats
from cygrad._core.tensor.conversion import tensor as tensor_from
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.sparse import construction, sparse_products, sparse_reductions, sparse_solvers
from cygrad._ops.sparse.headers import stored_in

__all__ = [
    "addmm", "from_scipy", "log_softmax", "mm", "sampled_addmm", "softmax", "spsolve", "sum",
    "to_scipy",
]  # fmt: skip
__dir__ = __all__.copy


def _check_tensors(name: str, *values: object) -> None:
    for each in values:
        if not isinstance(each, Tensor):
            advice = "; convert it with sparse.from_scipy" if hasattr(each, "tocoo") else ""
            raise TypeError(f"sparse.{name} takes tensors, but got {type(each).__name__}{advice}")


def mm(sparse: Tensor, dense: Tensor, reduce: str = "sum") -> Tensor:
    """The matrix product, which is sparse if both factors are.

    With `reduce` "mean", "amax" or "amin", that takes the place of the sum over a row's entries.
    """
    _check_tensors("mm", sparse, dense)
    if reduce == "sum":
        return ops.mm(sparse, dense)
    return sparse_products.reduced_mm(sparse, dense, reduce)


def addmm(
    mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: complex = 1, alpha: complex = 1
) -> Tensor:
    """`beta * mat + alpha * (mat1 @ mat2)`."""
    return ops.addmm(mat, mat1, mat2, beta=beta, alpha=alpha)


def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: complex = 1, alpha: complex = 1
) -> Tensor:
    """`addmm` of two dense factors, computed only where the sparse `input` has entries."""
    _check_tensors("sampled_addmm", input, mat1, mat2)
    return sparse_products.sampled_addmm(input, mat1, mat2, beta, alpha)


def sum(input: Tensor, dim: int | Sequence[int] | None = None, dtype: Any = None) -> Tensor:
    """The sum over some dims, or all. It is sparse as long as a sparse dim is left."""
    _check_tensors("sum", input)
    stored_in(input)
    return ops.sum(input, dim, dtype=dtype)


def softmax(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The softmax over the entries along a dim, as if all other elements were -inf."""
    _check_tensors("softmax", input)
    return sparse_reductions.softmax(input, dim, dtype, log=False)


def log_softmax(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The logarithm of `sparse.softmax`, at the entries."""
    _check_tensors("log_softmax", input)
    return sparse_reductions.softmax(input, dim, dtype, log=True)


def spsolve(input: Tensor, other: Tensor, *, left: bool = True) -> Tensor:
    """The dense `x` with `input @ x = other`, or if not `left` with `x @ input = other`.

    Every derivative reuses the one LU factorisation. A singular matrix raises `LinAlgError`.
    """
    _check_tensors("spsolve", input, other)
    if left:
        return sparse_solvers.spsolve(input, other)
    return sparse_solvers.spsolve(input.t(), other.t()).t()


def from_scipy(matrix: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """A copy of a sparse array or matrix of SciPy's: CSR and CSC as they are, any other as COO."""
    if not hasattr(matrix, "tocoo"):
        raise TypeError(f"from_scipy takes a sparse array or matrix, not {type(matrix).__name__}")
    if matrix.format in ("csr", "csc") and matrix.ndim == 2:
        matrix = matrix.copy()
        matrix.check_format()  # SciPy's own loops trust the indices.
        matrix.sum_duplicates()
        layout, indices = (
            getattr(formats, f"sparse_{matrix.format}"),
            (matrix.indptr, matrix.indices),
        )
    else:
        matrix = matrix.tocoo()
        layout, indices = formats.sparse_coo, (np.stack(matrix.coords),)  # type: ignore[assignment]
    values = tensor_from(matrix.data, dtype=dtype, device=device)
    return construction.from_parts(layout, (*indices, values, matrix.shape))


def to_scipy(input: Tensor) -> Any:
    """A copy as SciPy's sparse array of the same layout. It raises if that drops a gradient."""
    import scipy.sparse  # noqa: PLC0415

    _check_tensors("to_scipy", input)
    stored_in(input)
    if input.dense_dim():
        raise RuntimeError("SciPy has no sparse arrays with dense dims")
    input = input.coalesce() if input.is_sparse else input
    values = input.values().cpu().numpy()
    parts = [each.numpy(force=True) for each in construction.parts_of(input)[: 2 - input.is_sparse]]
    if input.is_sparse:
        return scipy.sparse.coo_array((values, tuple(parts[0])), tuple(input.shape), copy=True)
    kind = scipy.sparse.csr_array if input.is_sparse_csr else scipy.sparse.csc_array
    return kind((values, parts[1], parts[0]), tuple(input.shape), copy=True)
