"""Norms, variances, distances and histograms, at sizes that cross tiles, blocks and threads."""

import numpy as np
import pytest
from scipy import special
from scipy.spatial import distance

import cygrad as torch
from cygrad._core.dispatch.native import prefer_decompositions
from tests.cpu.layouts import LAYOUTS, make_array

TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-12}
GROUPS = [
    ((7,), (0,)),
    ((300, 5), (1,)),
    ((5, 300), (0,)),
    ((70, 33), (1,)),
    ((3, 2100), (1,)),
    ((2100, 19), (0,)),
    ((4, 17, 6, 35), (0, 2)),
    ((4, 17, 6, 35), (1, 3)),
    ((3, 50_000), (0, 1)),
]


def norm_of_order(order):
    def expected(values, dims):
        rows = np.moveaxis(values, dims, range(len(dims)))
        return np.linalg.norm(rows.reshape(-1, *rows.shape[len(dims) :]), order, 0)

    return lambda x, dims: x.norm(order, dims), expected


REDUCTIONS = {
    "var": (torch.var, lambda values, dims: values.var(dims, ddof=1)),
    "std": (torch.std, lambda values, dims: values.std(dims, ddof=1)),
    "logsumexp": (torch.logsumexp, special.logsumexp),
    **{f"norm {order}": norm_of_order(order) for order in (2, 2.5, 3, np.inf, -np.inf)},
}


def with_gradients(function, *arrays):
    leaves = [torch.from_numpy(each).requires_grad_() for each in arrays]
    result = function(*leaves)
    weights = torch.tensor(np.random.default_rng(1).integers(1, 5, result.shape)).to(result.dtype)
    return [
        each.detach().numpy() for each in (result, *torch.autograd.grad(result, leaves, weights))
    ]


def check(function, expected, *arrays):
    """The result against `expected`, and the gradients against the decomposition in float64."""
    tolerance = TOLERANCES[arrays[0].dtype.name]
    before = prefer_decompositions(True)
    try:
        wanted = with_gradients(function, *(each.astype("float64") for each in arrays))
    finally:
        prefer_decompositions(before)
    for found, right in zip(
        with_gradients(function, *arrays), [expected, *wanted[1:]], strict=True
    ):
        margin = tolerance * np.abs(right).max() + np.finfo(found.dtype).smallest_subnormal
        np.testing.assert_allclose(found, right, tolerance, margin)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions_in_every_layout(name, layout, dtype):
    function, expected = REDUCTIONS[name]
    for shape, dims in GROUPS:
        values = make_array(shape, dtype, layout)
        check(lambda x, dims=dims: function(x, dims), expected(values.astype("f8"), dims), values)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("name", ["std", "norm 2", "norm 3"])
def test_only_the_result_has_to_fit(name, scale):
    function, expected = REDUCTIONS[name]
    values = make_array((40, 50), "float32")
    values[::3] *= scale
    found, grad = with_gradients(lambda x: function(x, (1,)), values)
    np.testing.assert_allclose(found, expected(values.astype("f8"), (1,)), 1e-5)
    unscaled = with_gradients(lambda x: function(x, (1,)), make_array((40, 50), "float32"))[1]
    np.testing.assert_allclose(grad, unscaled, 1e-4, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", [1, 2, 3, np.inf])
@pytest.mark.parametrize(
    ("rows", "others", "width"), [(2, 1, 1), (30, 300, 3), (40, 7, 17), (3, 4, 2100)]
)
def test_distances(rows, others, width, order, dtype):
    first = make_array((2, rows, width), dtype, "transposed")
    second = make_array((others, width), dtype, seed=1)
    expected = np.stack([distance.cdist(each, second, "minkowski", p=order) for each in first])
    for mode in ("use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"):
        check(lambda a, b, mode=mode: torch.cdist(a, b, order, mode), expected, first, second)
    points = np.concatenate([first[0], second])
    check(lambda x: torch.pdist(x, order), distance.pdist(points, "minkowski", p=order), points)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [5, 513, 100_003])
def test_histograms(count, dtype):
    values, weights = (make_array((count,), dtype, "every_other", seed) for seed in (0, 1))
    x, edges = torch.from_numpy(values), np.array([-3, -2.5, 0, 1, 3], dtype)
    found = torch.histogram(x, torch.tensor(edges), weight=torch.from_numpy(weights)).hist
    np.testing.assert_array_equal(found.numpy(), np.histogram(values, edges, weights=weights)[0])
    np.testing.assert_array_equal(x.histc(4, -2, 2).numpy(), np.histogram(values, 4, (-2, 2))[0])
    np.testing.assert_array_equal(x.histc(2).numpy(), np.histogram(values, 2)[0])
