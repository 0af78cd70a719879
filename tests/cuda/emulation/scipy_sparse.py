"""The stand-in for `cupyx.scipy.sparse`, which needs cuSPARSE."""

from types import ModuleType

import scipy.sparse

from .array import call


class csr_matrix:
    def __init__(self, parts, shape, copy=False):
        def make(parts):
            if parts[0].dtype.char not in "?fdFD":
                raise ValueError(f"CuPy's sparse matrices cannot hold {parts[0].dtype}")
            self._matrix = scipy.sparse.csr_matrix(parts, shape, copy=copy)

        call(make, (parts,), {})

    def __matmul__(self, other):
        if not isinstance(other, csr_matrix):
            return call(self._matrix.__matmul__, (other,), {})
        product = object.__new__(csr_matrix)
        product._matrix = self._matrix @ other._matrix
        return product

    def sort_indices(self):
        self._matrix.sort_indices()

    @property
    def indptr(self):
        return call(self._matrix.indptr.copy, (), {})

    @property
    def indices(self):
        return call(self._matrix.indices.copy, (), {})


def module():
    found = ModuleType("cupyx.scipy.sparse")
    found.csr_matrix = csr_matrix
    return found
