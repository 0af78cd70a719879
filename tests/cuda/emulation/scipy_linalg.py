"""The stand-in for `cupyx.scipy.linalg`, which cannot be imported without cuBLAS."""

import ast
from pathlib import Path
from types import ModuleType

import cupyx
import numpy as np
import scipy.linalg

from .array import call, refuse_keywords


def _solve_triangular(a, b, lower=False, unit_diagonal=False):
    if a.shape[:-1] != b.shape[:-1] or a.dtype != b.dtype or not b.size:
        raise ValueError("CuPy's solve_triangular neither broadcasts nor takes empty arrays")
    solution = np.empty_like(b)
    for index in np.ndindex(a.shape[:-2]):
        # BLAS, unlike SciPy's function, divides by a zero on the diagonal as cuBLAS does.
        trsm = scipy.linalg.get_blas_funcs("trsm", (a,))
        solution[index] = trsm(1, a[index], b[index], lower=lower, diag=unit_diagonal)
    return solution


def _lu_factor(a, check_finite=True):
    if a.ndim != 2:
        raise np.linalg.LinAlgError("CuPy's lu_factor takes one matrix")
    return scipy.linalg.lu_factor(a, check_finite=check_finite)


def _checked(name, file, reference):
    """`reference` on device arrays, with only the keywords that CuPy's source has."""
    source = ast.parse((Path(cupyx.__file__).parent / "scipy" / "linalg" / file).read_text())
    (original,) = [node for node in source.body if getattr(node, "name", None) == name]
    keywords = " ".join(each.arg for each in original.args.args)

    def function(*args, **kwargs):
        refuse_keywords(name, kwargs, keywords)
        return call(reference, args, kwargs)

    return function


def module():
    found = ModuleType("cupyx.scipy.linalg")
    found.solve_triangular = _checked("solve_triangular", "_solve_triangular.py", _solve_triangular)
    found.lu_factor = _checked("lu_factor", "_decomp_lu.py", _lu_factor)
    return found
