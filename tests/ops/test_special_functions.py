"""The special functions against SciPy, and their derivatives against mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.special as sp

import cygrad
from cygrad import special

POINTS = np.array([0.02, 0.3, 0.5, 0.9])
SAME_NAME = [
    "entr", "erfinv", "erfcx", "ndtr", "ndtri", "log_ndtr", "gammaln",
    "psi", "logit", "i0", "i0e", "i1", "i1e", "sinc",
]  # fmt: skip
REFERENCES = {name: getattr(sp, name) for name in SAME_NAME} | {
    "bessel_j0": lambda x: sp.jv(0, x),
    "bessel_y1": lambda x: sp.yv(1, x),
    "modified_bessel_k0": lambda x: sp.kv(0, x),
    "scaled_modified_bessel_k1": lambda x: sp.kve(1, x),
    "spherical_bessel_j0": lambda x: sp.spherical_jn(0, x),
    "airy_ai": lambda x: sp.airy(x)[0],
}


def derivatives(function, point, count):
    x = cygrad.tensor(point, dtype=cygrad.float64, requires_grad=True)
    found = [function(x)]
    for _ in range(count):
        found += cygrad.autograd.grad(found[-1], x, create_graph=True)
    return [each.item() for each in found]


@pytest.mark.parametrize("name", REFERENCES)
def test_values(name):
    got = getattr(special, name)(cygrad.tensor(POINTS)).numpy()
    np.testing.assert_allclose(got, REFERENCES[name](POINTS), rtol=1e-13)
    assert getattr(special, name)(cygrad.tensor([1])).dtype is cygrad.float32


def test_values_with_two_arguments():
    x = cygrad.tensor(POINTS)
    for got, expected in [
        (special.polygamma(2, x), sp.polygamma(2, POINTS)),
        (x.clone().polygamma_(1), sp.polygamma(1, POINTS)),
        (special.zeta(2.5, x), sp.zeta(2.5, POINTS)),
        (special.gammainc(x + 1, x), sp.gammainc(POINTS + 1, POINTS)),
        (special.gammaincc(x + 1, x), sp.gammaincc(POINTS + 1, POINTS)),
        (special.multigammaln(x + 1, 3), sp.multigammaln(POINTS + 1, 3)),
        (special.xlog1py(0.1, x), sp.xlog1py(0.1, POINTS)),
    ]:
        np.testing.assert_allclose(got.numpy(), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (special.sinc, mpmath.sincpi, [0, 1e-9, 0.159, 0.16, 3]),
        (special.i0, lambda x: mpmath.besseli(0, x), [0, 1e-9, 0.029, 0.031, -3]),
        (special.log_ndtr, lambda x: mpmath.log(mpmath.ncdf(x)), [-20, 0, 5, 50]),
        (special.bessel_j1, lambda x: mpmath.besselj(1, x), [0, -2]),
        (special.scaled_modified_bessel_k0, lambda x: mpmath.besselk(0, x) * mpmath.exp(x), [2]),
        (special.airy_ai, mpmath.airyai, [0, -2]),
        (special.gammaln, mpmath.loggamma, [0.1, 30]),
    ],
)
def test_derivatives_up_to_the_fourth(function, exact, points):
    for point in points:
        with mpmath.workdps(30):
            expected = [float(each) for each in mpmath.diffs(exact, point, 4)]
        np.testing.assert_allclose(derivatives(function, point, 4), expected, rtol=1e-7, atol=1e-9)


def test_edges_of_domains():
    assert special.entr(cygrad.tensor([-1.0, 0.0])).tolist() == [-np.inf, 0]
    assert special.logit(cygrad.tensor([0.0, 1.0])).tolist() == [-np.inf, np.inf]
    assert derivatives(lambda x: special.logit(x, 0.25), 0.0, 2) == [np.log(1 / 3), 0, 0]
    assert derivatives(special.i1e, 0.0, 1) == [0, 0.5]
    assert special.airy_ai(cygrad.tensor(np.inf)).item() == 0


@pytest.mark.parametrize("function", [special.zeta, special.gammainc, special.gammaincc])
def test_an_unknown_derivative_is_an_error(function):
    first = cygrad.tensor(2.0, requires_grad=True)
    output = function(first, cygrad.tensor(1.0))
    with pytest.raises(NotImplementedError, match="first argument"):
        output.backward()


def test_bad_orders():
    with pytest.raises(RuntimeError, match="n >= 0"):
        cygrad.polygamma(-1, cygrad.ones(1))
    with pytest.raises(RuntimeError, match="p >= 1"):
        cygrad.mvlgamma(cygrad.ones(1), 0)


POLYNOMIALS = {
    "chebyshev_polynomial_t": sp.eval_chebyt,
    "chebyshev_polynomial_u": sp.eval_chebyu,
    "chebyshev_polynomial_v": lambda n, x: sp.eval_chebyu(n, x) - sp.eval_chebyu(n - 1, x),
    "chebyshev_polynomial_w": lambda n, x: sp.eval_chebyu(n, x) + sp.eval_chebyu(n - 1, x),
    "hermite_polynomial_h": sp.eval_hermite,
    "hermite_polynomial_he": sp.eval_hermitenorm,
    "laguerre_polynomial_l": sp.eval_laguerre,
    "legendre_polynomial_p": sp.eval_legendre,
}


@pytest.mark.parametrize("name", POLYNOMIALS)
def test_polynomials(name):
    degrees = np.arange(6)[:, None]
    x, n = cygrad.tensor(POINTS), cygrad.tensor(degrees)
    expected = POLYNOMIALS[name](degrees, POINTS)
    np.testing.assert_allclose(getattr(special, name)(x, n).numpy(), expected, atol=1e-12)
    if name.startswith("chebyshev"):
        shifted = getattr(special, f"shifted_{name}")((x + 1) / 2, n)
        np.testing.assert_allclose(shifted.numpy(), expected, atol=1e-12)


def test_polynomials_have_derivatives():
    assert derivatives(lambda x: special.chebyshev_polynomial_t(x, 3), 2.0, 3) == [26, 45, 48, 24]
    assert derivatives(lambda x: special.legendre_polynomial_p(x, -1), 2.0, 1) == [0, 0]


@pytest.mark.parametrize(
    ("name", "before", "reference", "points"),
    [
        ("jv", (2.5,), lambda x: mpmath.besselj(2.5, x), [1e-3, 0.7, 40, 2 - 3j]),
        ("jv", (1,), lambda x: mpmath.besselj(1, x), [-3, 1e-4]),
        ("yv", (-0.3,), lambda x: mpmath.bessely(-0.3, x), [1e-3, 0.7, 40]),
        ("iv", (7,), lambda x: mpmath.besseli(7, x), [-2, 0.1, 90]),
        ("kv", (1.5,), lambda x: mpmath.besselk(1.5, x), [1e-3, 90, 1 + 1j]),
        ("ive", (2,), lambda x: mpmath.besseli(2, x) * mpmath.exp(-abs(x)), [-5, 0.3, 20]),
        ("kve", (2,), lambda x: mpmath.besselk(2, x) * mpmath.exp(x), [0.3, 20]),
        ("betainc", (2.5, 40), lambda x: mpmath.betainc(2.5, 40, 0, x, True), [1e-5, 0.3]),
        ("betaincc", (2, 40), lambda x: mpmath.betainc(2, 40, x, 1, True), [0.1, 0.5]),
        ("exp1", (), mpmath.e1, [1e-4, 30, -1 + 2j]),
        ("expi", (), mpmath.ei, [-3, 30]),
        ("ellipk", (), mpmath.ellipk, [-1e4, -2, 0, 1e-9, 0.5, 0.9999]),
        ("ellipe", (), mpmath.ellipe, [-1e4, -2, 0, 1e-9, 0.5, 0.9999]),
        ("wofz", (), lambda z: mpmath.exp(-z * z) * mpmath.erfc(-1j * z),
         [0j, 3 - 1j, 31j, 1e5 + 1j]),
        ("lambertw", (), mpmath.lambertw, [0j, -0.3 + 0j, 1e9 + 0j, -2 + 1j]),
    ],
)  # fmt: skip
def test_scipys_functions_and_two_derivatives(name, before, reference, points):
    for point in points:
        dtype = cygrad.complex128 if isinstance(point, complex) else cygrad.float64
        x = cygrad.tensor(point, dtype=dtype, requires_grad=True)
        found = getattr(special, name)(*before, x)
        for order in range(3):
            with mpmath.workdps(40):
                expected = complex(mpmath.diff(reference, point, order))
            assert found.item() == pytest.approx(expected, rel=1e-8, abs=1e-300), (point, order)
            found = cygrad.autograd.grad(found.real, x, create_graph=True)[0].conj()
