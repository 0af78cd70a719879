"""`cygrad.numpy` in NumPy's place, as a namespace of the Array API, and under SciPy."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import cygrad as torch
import cygrad.numpy as cnp
from cygrad._numpy.special import SCIPY
from cygrad.numpy._remedies import WITH_ARRAY_API

ROOT = Path(__file__).parents[2]
POINT = np.array([0.3, 0.8, 0.5, 0.6])


@pytest.mark.parametrize(
    "text",
    [
        "np.array([[x[0], 1], [2.5, x[1] ** 2]])", "np.array([x, x], np.complex128).real",
        "np.asarray([x[:2], [1, 2]])", "np.sum([x[0], x[1]])", "np.zeros(4) + x",
        "np.c_[x, x]", "np.full(2, x[0])", "np.linspace(x[0], 2, 3)", "np.eye(4).dot(x)",
        "np.add.outer(x, x)", "np.maximum.reduce(x, 0)", "np.arange(4) / 2 * x", "np.acos(x)",
        "np.multiply(x, x, np.empty(4))", "np.fft.ifft(np.fft.fftfreq(4) * x).imag",
        "np.linalg.vector_norm(np.concat([x, x]))", "np.astype(x, np.float64, copy=False)",
        "np.apply_along_axis(lambda row: row.std() * x[0], 1, np.eye(2))",
        "np.piecewise(x, [x < 0.55], [lambda y: y.size * y, x[0]])",
        "np.permute_dims(x[None], (1, 0))", "x * np.finfo(float).eps", "np.r_[1, x, 0:2]",
        "linalg.expm(x.reshape(2, 2))", "linalg.block_diag(x, x[0], np.eye(2))",
        "linalg.solve_triangular(x.reshape(2, 2), x[:2], 'T', True)",
        "linalg.cho_solve(linalg.cho_factor(np.outer(x, x) + np.eye(4)), x)",
        "special.logsumexp(x)", "special.logsumexp(np.outer(x, x), 1, x - 0.2, True)",
        "special.softmax(np.outer(x, x))", "special.log_softmax(np.outer(x, x), 0)",
        "special.polygamma([[0], [2]], x)", "special.multigammaln(x + 2, 3)", "special.sinc(x)",
        "special.jn(2, x)", "special.lambertw(x).real", "special.zeta(2, x)",
    ],
)  # fmt: skip
def test_it_stands_in_for_numpy_and_scipy(text):
    def ours(x):
        found = eval(text, {"np": cnp, "linalg": cnp.linalg, "special": cnp.special, "x": x})
        assert isinstance(found, cnp.ndarray)
        assert found.dtype == theirs(POINT).dtype
        return found

    def theirs(x):
        return eval(text, {"np": np, "linalg": scipy.linalg, "special": scipy.special, "x": x})

    np.testing.assert_allclose(ours(cnp.array(POINT)), theirs(POINT), 1e-12, 1e-15)
    slopes = [(theirs(POINT + h) - theirs(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(cnp.jacobian(ours)(POINT), np.stack(slopes, -1), 1e-6, 1e-7)


def test_the_array_api():
    x = cnp.asarray([3, 1, 2])
    xp = x.__array_namespace__(api_version="2023.12")
    assert xp is cnp
    assert xp.sort(x, descending=True).tolist() == [3, 2, 1]
    assert xp.unique_counts(x).counts.tolist() == [1, 1, 1]
    assert xp.isdtype(x.dtype, "integral") and xp.iinfo(x).bits == 64
    assert xp.result_type(x, xp.float32) == xp.float64
    assert xp.zeros(2, device=x.device).dtype == xp.asarray(1.0).dtype == xp.float64
    assert xp.asarray(x, copy=False) is x
    assert np.from_dlpack(x).tolist() == xp.from_dlpack(np.array([3, 1, 2])).tolist()
    info = xp.__array_namespace_info__()
    assert info.default_dtypes()["real floating"] == info.dtypes(kind="real floating")["float64"]
    assert info.default_device() in info.devices()
    with pytest.raises(ValueError, match="version"):
        x.__array_namespace__(api_version="1999.12")
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(x, dtype=xp.float32, copy=False)
    with pytest.raises(TypeError, match="cannot hold"):
        xp.asarray(["text"])


def test_the_standard_names_that_not_every_numpy_has():
    x = cnp.array([[1.0, 2], [3, 4]], requires_grad=True)
    assert cnp.cumulative_sum(x[0]).detach().tolist() == [1, 3]
    products = cnp.cumulative_prod(x, axis=-1, include_initial=True)
    assert products.detach().tolist() == [[1, 1, 2], [1, 3, 12]]
    assert [each.detach().tolist() for each in cnp.unstack(x, axis=1)] == [[1, 3], [2, 4]]
    slope = cnp.grad(lambda y: cnp.cumulative_sum(y, include_initial=True).sum())(POINT)
    assert slope.tolist() == [4, 3, 2, 1]
    with pytest.raises(ValueError, match="axis"):
        cnp.cumulative_sum(x)


def test_the_default_dtype_of_tensors_plays_no_part():
    assert torch.get_default_dtype() == torch.float32
    assert ((cnp.array([1.0], requires_grad=True) > 0) * 0.1).tolist() == [0.1]
    assert (cnp.arange(1, 2) / 3).tolist() == [1 / 3]


def test_bfloat16_is_widened_and_unsigned_dtypes_stay():
    tensor = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    assert cnp.asarray(tensor).tensor.dtype == torch.float32
    (cnp.asarray(tensor) * 1.001).sum().backward()
    assert tensor.grad.tolist() == [1, 1]
    for dtype in (np.uint8, np.uint16, np.uint32, np.uint64):
        plain = np.array([2, 0, 1], dtype)
        for line in ("a.sum()", "np.sort(a)", "np.diff(a)", "a[a]", "a * 0.5", "-a", "a[::-1] + a"):
            ours, theirs = (eval(line, {"np": np, "a": a}) for a in (cnp.array(plain), plain))
            assert (ours.dtype, ours.tolist()) == (theirs.dtype, theirs.tolist())


@pytest.mark.parametrize("dtype", [float, "f8", np.float64, np.dtype(float)])
def test_float64_is_not_taken_for_no_dtype(dtype):
    whole = cnp.arange(2)
    made = (cnp.array([0, 1], dtype), cnp.asarray(whole, dtype), whole.astype(dtype))
    assert [each.dtype.name for each in made] == ["float64"] * 3


def test_a_star_import_does_not_hide_numpy():
    assert "numpy" not in torch.__all__


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="needs SciPy 1.17")
def test_scipys_own_functions_differentiate():
    environment = {**os.environ, "SCIPY_ARRAY_API": "1"}
    command = [sys.executable, "-m", "tests.arrays.scipy_calls"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_the_manual_lists_them():
    listed = set(re.findall(r"\w+", (ROOT / "docs/numpy.md").read_text("utf-8")))
    names = {*" ".join(WITH_ARRAY_API.values()).split(), *(name.lstrip("_") for name in SCIPY)}
    assert names - listed == set()
