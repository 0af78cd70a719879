"""Every forward and gradient kernel of the table agrees with the CPU's, in each of its lanes."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cygrad._backends.cuda import compiler
from cygrad._backends.interface import NUMPY_DTYPES
from cygrad._core.dispatch.operator import kernel_sources
from cygrad._core.registry import ops

from . import catalogue
from .support import EMULATED, cpu, direct, holding, mirror, sample

FORMULAS = {
    key: formula
    for function in vars(ops).values()
    for overload in getattr(function, "_overloads", ())
    for key, formula in direct.formulas_of(overload).items()
}
CASES = [
    pytest.param(name, source, count, NUMPY_DTYPES[code], id=f"{name}-{NUMPY_DTYPES[code]}")
    for name, source, count, lanes in kernel_sources()
    for code in (catalogue.LANE_DTYPES[lane] for lane in lanes)
]
# In roundings of the result or of 1. The two sides fuse different multiplications, and a GPU has
# other elementary functions. Formulas that cancel magnify that.
ROUNDINGS = 512


@pytest.fixture(scope="module", autouse=True)
def _compiled_in_parallel(gpu, request):
    if EMULATED and sum(item.path == request.path for item in request.session.items) == len(CASES):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            programs = [source.program() for source in catalogue.general_maps()]
            list(pool.map(compiler.image, programs, itertools.repeat(90)))


def arguments(count, dtype):
    """Columns of inputs: sixteenths, which keep clear of poles or hit them exactly."""
    rng = np.random.default_rng(0)
    if dtype.kind == "i":
        return rng.choice([-(2**63), -7, -2, -1, 0, 1, 2, 3, 64, 2**63 - 1], (count, 400))
    values = rng.integers(-40, 41, (count, 400)) / 16
    if dtype.kind == "c":
        return values + 1j * (rng.integers(-20, 20, values.shape) + 0.5) / 8
    special = rng.choice([0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan], (count, 100))
    return np.hstack([values, np.abs(values) / 3, special])


@pytest.mark.parametrize(("name", "source", "count", "dtype"), CASES)
def test_kernel(gpu, name, source, count, dtype):
    columns = arguments(count, dtype)
    inputs = [holding(column, dtype) for column in columns]
    results = []
    for backend in (gpu, cpu):
        out = mirror(backend, sample(columns.shape[1], dtype))
        FORMULAS[name, source](dtype, out, [mirror(backend, each) for each in inputs])
        results.append(out.fetch())
    if dtype.kind == "i":
        np.testing.assert_array_equal(*results)
    else:
        tolerance = ROUNDINGS * np.finfo(dtype).eps
        np.testing.assert_allclose(*results, rtol=tolerance, atol=tolerance)
