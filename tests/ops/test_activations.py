"""The activations against their definitions, and at their kinks and extremes."""

import numpy as np
import pytest
import scipy.special as sp

import cygrad
import cygrad.nn.functional as F
from tests.autograd.helpers import leaf

POINTS = np.array([-30, -6, -3, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 3, 6, 30.0])
DEFINITIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "hardtanh": lambda x: np.clip(x, -1, 1),
    "hardsigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "hardshrink": lambda x: x * (abs(x) > 0.5),
    "softshrink": lambda x: np.sign(x) * np.maximum(abs(x) - 0.5, 0),
    "tanhshrink": lambda x: x - np.tanh(x),
    "softsign": lambda x: x / (1 + abs(x)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "celu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "selu": lambda x: np.where(x > 0, 1.0507009873554805 * x, 1.7580993408473766 * np.expm1(x)),
    "gelu": lambda x: x * sp.ndtr(x),
    "silu": lambda x: x * sp.expit(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "logsigmoid": sp.log_expit,
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}
IN_PLACE = [
    "relu", "relu6", "leaky_relu", "hardtanh", "hardsigmoid", "hardswish", "elu",
    "celu", "selu", "silu", "mish",
]  # fmt: skip


def slope(output, x):
    return cygrad.autograd.grad(output.sum(), x, create_graph=True)[0]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_values(name):
    got = getattr(F, name)(cygrad.tensor(POINTS)).numpy()
    np.testing.assert_allclose(got, DEFINITIONS[name](POINTS), rtol=1e-12)


def test_gelu_approximation():
    expected = POINTS / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (POINTS + 0.044715 * POINTS**3)))
    got = F.gelu(cygrad.tensor(POINTS), approximate="tanh")
    np.testing.assert_allclose(got.numpy(), expected, atol=1e-14)


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place_agrees(name):
    x, function = leaf(POINTS), getattr(F, name)
    written = x.clone()
    assert function(written, inplace=True) is written
    assert written.equal(function(x))
    assert slope(written, x).equal(slope(function(x), x))


@pytest.mark.parametrize(
    ("name", "points", "slopes"),
    [
        ("leaky_relu", [0.0], [0.01]),
        ("relu6", [0.0, 6.0], [0, 0]),
        ("hardtanh", [-1.0, 1.0], [0, 0]),
        ("hardsigmoid", [-3.0, 3.0], [0, 0]),
        ("hardswish", [-3.0, 3.0], [0, 1]),
        ("softshrink", [-0.5, 0.5], [0, 0]),
        ("elu", [0.0], [1]),
        ("softsign", [0.0], [1]),
        ("softplus", [0.0], [0.5]),
        ("logsigmoid", [0.0], [0.5]),
    ],
)
def test_slopes_at_kinks(name, points, slopes):
    x = leaf(points)
    assert slope(getattr(F, name)(x), x).tolist() == slopes


@pytest.mark.parametrize("name", ["elu", "gelu", "silu", "softplus", "logsigmoid", "mish"])
def test_far_values_have_flat_slopes(name):
    x = leaf([-1e4, 1e4], cygrad.float32)
    first = slope(getattr(F, name)(x), x)
    assert sorted(first.tolist()) == [0, 1]
    assert slope(first, x).tolist() == [0, 0]


def test_prelu_has_a_slope_for_each_channel():
    x, weight = leaf([[[-1, 2], [-3, -4]]]), leaf([0.5, 0.25])
    output = F.prelu(x, weight)
    assert output.tolist() == [[[-0.5, 2], [-0.75, -1]]]
    assert slope(output, weight).tolist() == [-1, -7]


def test_glu_gates_the_first_half():
    assert F.glu(leaf([2, 6, 0, 1000])).tolist() == [1, 6]


def test_softmax_without_a_dim_warns():
    with pytest.warns(UserWarning, match="no dim"):
        assert F.softmin(leaf([[0, 1000]])).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: F.glu(x), RuntimeError, "even"),
        (lambda x: F.celu(x, 0), RuntimeError, "alpha"),
        (lambda x: F.gelu(x, approximate="fast"), RuntimeError, "approximate"),
        (lambda x: F.softshrink(x, -1), RuntimeError, "lambd"),
        (lambda x: F.hardtanh(x, 1, -1), ValueError, "min_val"),
        (lambda x: F.prelu(x, cygrad.ones(2)), RuntimeError, "3 channels"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(cygrad.ones(2, 3))
