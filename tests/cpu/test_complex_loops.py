"""The vectorised complex functions, and the scalar ones that take over at the extremes."""

import itertools

import numpy as np
import pytest

import cygrad

each_dtype = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
NAMES = ["abs", "angle", "sqrt", "exp", "log", "log2", "log10", "reciprocal"]
NAMES += ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
FUNCTIONS = {name: getattr(np, name) for name in NAMES}
FUNCTIONS |= {"sgn": lambda z: z / abs(z), "sigmoid": lambda z: 1 / (1 + np.exp(-z))}


def numbers(dtype, seed=0):
    """Ordinary ones, mixed with some that are tiny, huge or beside the unit circle."""
    rng, decades = np.random.default_rng(seed), np.log10(np.finfo(dtype).max)
    exponents = [rng.uniform(-3, 2, 3000), rng.uniform(-decades, decades - 0.2, 1000)]
    sizes = np.append(10 ** np.concatenate(exponents), 1 + rng.normal(0, 1e-3, 500))
    angles = rng.uniform(-np.pi, np.pi, sizes.size)
    return rng.permutation(sizes * np.exp(1j * angles)).astype(dtype)


def assert_near(found, expected, ulps):
    """By the size of each number, wherever that is a normal one."""
    info = np.finfo(found.dtype)
    normal = (abs(expected) > info.tiny / info.eps) & (abs(expected) < info.max)
    assert normal.mean() > 0.7
    error = abs(found - expected)[normal] / abs(expected[normal])
    assert error.max() <= ulps * info.eps


@each_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate(name, dtype):
    z = numbers(dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](z.astype(np.clongdouble))
        if name == "sigmoid":  # Its poles magnify the rounding of the exponential.
            expected[abs(expected) > 2] = np.nan
        if name.startswith("log"):  # So does the unit circle that of the squares.
            expected[abs(expected) < 0.25] = np.nan
        assert_near(getattr(cygrad, name)(cygrad.tensor(z)).numpy(), expected, 6)


@each_dtype
def test_quotients_are_accurate_also_in_place(dtype):
    a, b = numbers(dtype), numbers(dtype, seed=1)
    found = (cygrad.tensor(a) / cygrad.tensor(b)).numpy()
    with np.errstate(all="ignore"):
        assert_near(found, a.astype(np.clongdouble) / b, 3)
    np.testing.assert_array_equal(cygrad.tensor(a).div_(cygrad.tensor(b)).numpy(), found)


@each_dtype
def test_products_commute_and_squared_lengths_are_real(dtype):
    a, b = (cygrad.tensor(z[abs(z) < 1e9][:3001]) for z in (numbers(dtype), numbers(dtype, 1)))
    assert cygrad.equal(a * b, b * a)
    assert not (a * a.conj()).imag.any()


@each_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    parts = [0.0, -0.0, 1, -2.5, 100, 1e30, 1e-40, np.inf, -np.inf, np.nan]
    edges = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    z, function = cygrad.tensor(edges), getattr(cygrad, name)
    alone = cygrad.stack([function(each) for each in z]).numpy()
    together = function(z).numpy()
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(together), part(alone), rtol=4 * np.finfo(dtype).eps)


@each_dtype
@pytest.mark.parametrize("name", ["sqrt", "log", "angle", "exp", "sinh", "tanh", "sin"])
def test_the_sign_of_a_zero_is_kept(name, dtype):
    parts = [0.0, -0.0, 0.5, -1.25]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)] * 3, dtype)
    found = getattr(cygrad, name)(cygrad.tensor(z)).numpy()
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](z)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(np.signbit(part(found)), np.signbit(part(expected)))
