"""A line that would drop a gradient raises, and names what to write instead."""

import functools
import math
import os

import numpy as np
import pytest
import scipy

import cygrad as torch
import cygrad.numpy as cnp

NAMES = {
    "np": np, "scipy": scipy, "math": math, "torch": torch, "functools": functools, "cnp": cnp,
}  # fmt: skip


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("float(x[0])", "np.sin(x) for math.sin(x)"),
        ("math.exp(x[0])", "np.sin(x) for math.sin(x)"),
        ("complex(x[0])", "detach()"),
        ("np.float64(x[0])", "would drop"),
        ("x[0].item()", "detach()"),
        ("x.tolist()", "list(x)"),
        ("x.tobytes()", "cache"),
        ("functools.cache(np.sin)(x[0])", "without its cache"),
        ("np.zeros(3)[0] = x[0]", "np.zeros_like(x)"),
        ("np.zeros(3)[:] = x", "np.zeros_like(x)"),
        ("np.zeros(3).fill(x[0])", "np.zeros_like(x)"),
        ("a = np.zeros(3); a += x", "`a = a + x`"),
        ("np.cumsum(x, out=np.zeros(3))", "np.zeros_like(x)"),
        ("np.add.at(np.zeros(3), [0], x[0])", "np.zeros_like(x)"),
        ("np.fill_diagonal(np.eye(3), x)", "np.zeros_like(x)"),
        ("np.array([x[0], x[1]])", "np.stack([a, b])"),
        ("np.asarray(x)", "cygrad.numpy.asarray"),
        ("np.fromiter(x, float)", "would drop"),
        ("np.eye(3).dot(x)", "plain @ x"),
        ("np.r_[x, 1]", "np.append"),
        ("torch.tensor(x)", "x.tensor"),
        ("scipy.linalg.solve(np.eye(3), x)", "use np.linalg.solve"),
        ("scipy.linalg.expm(np.diag(x))", "use cygrad.numpy.linalg.expm"),
        ("scipy.linalg.cho_factor(np.diag(x))", "use cygrad.numpy.linalg.cho_factor"),
        ("scipy.linalg.toeplitz(x)", "x[scipy.linalg.toeplitz(range(n))]"),
        ("scipy.optimize.brentq(lambda s: s - x[0], 0, 1)", "cygrad.func.implicit"),
        ("scipy.integrate.solve_ivp(lambda t, y: -y, (0, 1), x)", "steps of the method"),
        ("scipy.integrate.quad(lambda t: t * x[0], 0, 1)", "roots_legendre"),
        ("scipy.interpolate.CubicSpline([0, 1, 2], x)", "np.interp"),
        ("scipy.stats.norm.logpdf(x)", "cygrad.distributions"),
        ("scipy.special.spence(x)", "cygrad.numpy.special"),
        ("scipy.spatial.distance.pdist(x[:, None])", "np.linalg.norm"),
        ("scipy.sparse.eye_array(3).tocsr() @ x", "cygrad.sparse"),
        *[
            ("scipy.special.logsumexp(x)", "cygrad.numpy.special.logsumexp"),
            ("scipy.stats.skew(x)", "SCIPY_ARRAY_API=1"),
            ("scipy.fft.fft(x)", "np.fft"),
        ] * ("SCIPY_ARRAY_API" not in os.environ),
    ],
)  # fmt: skip
def test_the_error_names_the_remedy(line, remedy):
    with pytest.raises(TypeError) as caught:
        exec(line, {**NAMES, "x": cnp.array([0.2, 0.5, 0.7], requires_grad=True)})
    assert remedy in str(caught.value)
    if "scipy" in line and "brentq" not in line:
        assert "detach" not in str(caught.value)


def test_what_has_no_derivative_is_allowed():
    x = cnp.array([0.25, 2.5], requires_grad=True)
    assert (int(x[1]), math.floor(x[1]), round(x[1]), bool(x[0]), 2.5 in x) == (2, 2, 2, True, True)
    assert (f"{x[0]:.1e}", str(x), str(x[0])) == ("2.5e-01", "[0.25 2.5 ]", "0.25")
    assert repr(x) == "array([0.25, 2.5 ], requires_grad=True)"
    assert ["a", "b"][x.argmax()] == "b"
    assert np.arange(2)[x > 1].tolist() == [1]
    assert {x.argmin(): 1}[0] == 1
    assert np.isscalar(x[0]) and not np.isscalar(x) and not np.iterable(x[0])
    assert (x == None).tolist() == [False, False]  # noqa: E711
    assert x != "auto"
    with torch.no_grad():
        assert (float(x[0]), x.tolist()) == (0.25, [0.25, 2.5])


def test_an_order_or_a_shape_has_no_gradient():
    for function in (
        lambda v: scipy.special.jv(v, 1.0),
        lambda a: scipy.special.betainc(a, 2, 0.5),
    ):
        with pytest.raises(NotImplementedError, match="derivative in the"):
            cnp.grad(function)(1.5)
