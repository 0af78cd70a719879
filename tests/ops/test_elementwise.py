"""Combinations, floating-point operators and complex numbers, above all at special points."""

from math import inf, log, nan, pi

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cygrad

EDGES = np.array([-inf, -2.5, -0.0, 0.0, 1e-3, 3.0, inf, nan])


def leaf(values):
    return cygrad.tensor(np.array(values), requires_grad=True)


def gradients(function, *values):
    inputs = [leaf(each) for each in values]
    return [each.tolist() for each in cygrad.autograd.grad(function(*inputs).sum(), inputs)]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["copysign", "nextafter", "fmax", "fmin"])
def test_exact_pairs(name, dtype):
    x = EDGES.astype(dtype)
    got = getattr(cygrad, name)(cygrad.tensor(x[:, None]), cygrad.tensor(x)).numpy()
    with np.errstate(all="ignore"):
        assert_array_equal(got, getattr(np, name)(x[:, None], x), strict=True)


@pytest.mark.parametrize("name", ["logaddexp", "logaddexp2", "float_power"])
def test_rounded_pairs(name):
    got = getattr(cygrad, name)(cygrad.tensor(EDGES[:, None]), cygrad.tensor(EDGES)).numpy()
    with np.errstate(all="ignore"):
        assert_allclose(got, getattr(np, name)(EDGES[:, None], EDGES), rtol=1e-15)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("name", ["signbit", "isposinf", "isneginf", "nan_to_num", "isreal"])
def test_single_values(name, dtype):
    x = EDGES.astype(dtype)
    assert_array_equal(getattr(cygrad, name)(cygrad.tensor(x)).numpy(), getattr(np, name)(x))


def test_gradients_at_special_points():
    assert gradients(cygrad.logaddexp, [-inf, -inf, inf, 1e300], [-inf, 0.0, inf, 1e300]) == [
        [0, 0, 0.5, 0.5],
        [0, 1, 0.5, 0.5],
    ]
    assert gradients(cygrad.xlogy, [0.0, 0.0], [0.0, 2.0]) == [[0, log(2)], [0, 0]]
    assert gradients(cygrad.fmax, [1.0, nan, 1.0], [1.0, 0.0, nan]) == [[1, 0, 1], [0, 1, 0]]
    assert gradients(cygrad.nan_to_num, [nan, inf, 1.0]) == [[0, 0, 1]]
    assert gradients(cygrad.copysign, [0.0, 2.0], [1.0, -0.0]) == [[0, -1], [0, 0]]
    assert gradients(cygrad.angle, [0j, 2 + 0j]) == [[0, 0.5j]]


def test_logaddexp_is_curved_at_a_tie():
    x, y = leaf(1.0), leaf(1.0)
    (slope,) = cygrad.autograd.grad(cygrad.logaddexp(x, y), x, create_graph=True)
    assert [each.item() for each in cygrad.autograd.grad(slope, (x, y))] == [0.25, -0.25]


def test_lerp_is_exact_at_its_ends():
    start, end = cygrad.tensor([1e20, 1.0]), cygrad.tensor([1.0, 1e20])
    assert start.lerp(end, 0).equal(start)
    assert start.lerp(end, 1).equal(end)


def test_ldexp_undoes_frexp():
    x = cygrad.tensor([5e-324, -3.0, 0.0, 1.7e308], dtype=cygrad.float64)
    parts = x.frexp()
    assert parts.exponent.tolist() == [-1073, 2, 0, 1024]
    assert cygrad.ldexp(*parts).equal(x)
    assert cygrad.ldexp(x, cygrad.tensor(1 << 40)).tolist() == [inf, -inf, 0, inf]


def test_rounding_to_decimals():
    x = cygrad.tensor([0.125, 250.0, 1e308], dtype=cygrad.float64)
    assert x.round(decimals=2).tolist() == [0.12, 250, 1e308]
    assert x[:2].round_(decimals=-2).tolist() == [0, 200]


def test_integers():
    first, second = cygrad.tensor([-12, 0, 7]), cygrad.tensor([18], dtype=cygrad.int32)
    assert first.gcd(second).tolist() == [6, 18, 1]
    assert first.lcm(second).tolist() == [36, 0, 126]
    assert first.heaviside(cygrad.tensor(5)).tolist() == [0, 5, 1]
    with pytest.raises(NotImplementedError, match="float32"):
        first.gcd(cygrad.ones(1))


def test_a_number_on_the_left_does_not_widen():
    assert (7.5 % cygrad.tensor(2.0)).dtype is cygrad.float32
    assert (7.5 % cygrad.tensor([2])).tolist() == [1.5]
    with pytest.raises(TypeError):
        cygrad.xlogy(2, 3)


def test_complex_numbers_from_parts():
    assert cygrad.complex(leaf([1.0, inf]), leaf(2.0)).tolist() == [1 + 2j, complex(inf, 2)]
    assert cygrad.polar(leaf(2.0), leaf(pi / 2)).item() == pytest.approx(2j)
    assert cygrad.tensor([complex(nan, inf)]).nan_to_num(1, 2).tolist() == [1 + 2j]
    with pytest.raises(RuntimeError, match="float32"):
        cygrad.complex(cygrad.ones(1), leaf(1.0))
    with pytest.raises(RuntimeError, match="out has"):
        cygrad.complex(cygrad.ones(1), cygrad.ones(1), out=cygrad.ones(1, dtype=cygrad.cdouble))


def test_python_functions_of_elements():
    x = cygrad.tensor([[1, 2], [3, 4]]).t()
    assert x.apply_(lambda a: a * a).map_(cygrad.tensor([5, 10]), max).tolist() == [
        [5, 10],
        [5, 16],
    ]
    with pytest.raises(RuntimeError, match="no gradient"):
        cygrad.ones(1, requires_grad=True).apply_(abs)
