"""Arrays in awkward layouts, and running one call on both back ends."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from codegen.builder.extensions import Extension
from codegen.builder.plan import Planner
from codegen.builder.schedule import run_plans
from codegen.builder.toolchain import Toolchain
from cygrad._backends.cpu.backend import backend as cpu

ROOT = Path(__file__).resolve().parents[2]
EMULATED = os.environ.get("CYGRAD_TEST_EMULATE") != "0"
SUM, PRODUCT, MAXIMUM, MINIMUM = range(4)
UNIFORM, NORMAL, BITS = range(3)
MARGIN = 64  # Elements on each side of an array, which no kernel may change.


def _build_direct():
    planner = Planner(ROOT, Toolchain.detect(), (Path("cygrad/_backends/include"),))
    run_plans([planner.plan(Extension(Path("tests/cuda/direct.pyx")))])
    importlib.invalidate_caches()
    return importlib.import_module("tests.cuda.direct")


direct = _build_direct()
DTYPES = list(direct.CODES)  # Arrays lack bfloat16, so it is tested on tensors.
FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]


def sample(shape, dtype, seed=0, shift=0):
    """A contiguous array between margins, `shift` elements past an aligned address."""
    dtype, rng, size = np.dtype(dtype), np.random.default_rng(seed), int(np.prod(shape))
    count = size + 2 * MARGIN + shift
    if dtype.kind in "fc":
        values = rng.normal(size=count) + (1j * rng.normal(size=count) if dtype.kind == "c" else 0)
    else:
        values = rng.integers(0, 2, count) if dtype.kind == "b" else rng.integers(-99, 100, count)
    return values.astype(dtype)[MARGIN + shift :][:size].reshape(shape)


def holding(values, dtype):
    array = sample(np.shape(values), dtype)
    array[...] = values
    return array


def buffer_of(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def mirror(backend, array):
    """A copy of the array and its buffer in a back end. A NumPy scalar stays on the host."""
    if isinstance(array, np.generic):
        return direct.Mirror(backend, np.array(array), True)
    buffer = buffer_of(array)
    offset = array.ctypes.data - buffer.ctypes.data if array.size else 0
    view = np.ndarray(array.shape, array.dtype, buffer.copy(), offset, array.strides)
    return direct.Mirror(backend, view, backend is cpu)


def run_tests(*arguments, **environment):
    """Run pytest on the emulation, in a process of its own."""
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    emulated = {"CYGRAD_TEST_DEVICE": "cuda", "CYGRAD_TEST_EMULATE": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-pno:cacheprovider", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=inherited | emulated | environment, capture_output=True, text=True
    )


def assert_agree(gpu, run, *arrays, slack=1):
    """Call `run` on copies of the arrays in each back end, and compare every buffer afterwards.

    Floats may differ by `slack` times a few roundings, of their own size or of 1.
    """
    results = []
    for backend in (gpu, cpu):
        mirrors = [mirror(backend, array) for array in arrays]
        run(*mirrors)
        results.append([buffer_of(each.fetch()) for each in mirrors])
    for got, want in zip(*results, strict=True):
        tolerance = 4 * slack * float(np.finfo(want.dtype).eps) if want.dtype.kind in "fc" else 0
        if tolerance:
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, want)
