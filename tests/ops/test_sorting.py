import math

import numpy as np
import pytest

import cygrad as torch
from cygrad._ops.sorting import scans, searching
from cygrad.autograd import gradcheck, gradgradcheck
from tests.autograd.helpers import leaf

nan, inf = math.nan, math.inf
RANDOM = np.random.default_rng(0)


def same(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(force=True), np.asarray(expected), 1e-12, 1e-12)


@pytest.mark.parametrize("levels", [5, 2**40])
@pytest.mark.parametrize("dim", [0, 1])
def test_sort_is_stable_in_both_directions(levels, dim):
    values = RANDOM.integers(levels, size=(40, 300)).astype(float)
    x = torch.tensor(values)
    same(x.argsort(dim), np.argsort(values, dim, kind="stable"))
    same(x.sort(dim, True).indices, np.argsort(-values, dim, kind="stable"))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "bool"])
def test_long_sorts_agree_with_numpy_at_special_values(dtype):
    special = (
        [0.0, -0.0, nan, -nan, inf, -inf, 1e-7, -1e-7, -2.5] if "float" in dtype else [0, -9, 7]
    )
    values = RANDOM.choice(special, 600).astype(dtype)
    same(torch.tensor(values).argsort(), np.argsort(values, kind="stable"))
    if dtype == "int64":
        same(torch.tensor(values << 40).argsort(), np.argsort(values, kind="stable"))


def test_nan_sorts_as_largest():
    x = torch.tensor([1, nan, inf, -inf, nan])
    assert x.argsort().tolist() == [3, 0, 2, 1, 4]
    assert x.argsort(descending=True).tolist() == [1, 4, 2, 0, 3]
    assert x.topk(1).indices.tolist() == [1]
    assert x.topk(1, largest=False).indices.tolist() == [3]


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("k", [0, 1, 7, 200])
def test_topk_of_long_rows(k, largest):
    values = RANDOM.standard_normal((400, 3))
    found = torch.tensor(values).topk(k, 0, largest)
    order = np.argsort(-values if largest else values, 0)[:k]
    same(found.indices, order)
    same(found.values, np.take_along_axis(values, order, 0))


def test_median_takes_the_lower_middle_and_ties_share_its_gradient():
    x = leaf([4, 2, 2, 9])
    x.median().backward()
    same(x.grad, [0, 0.5, 0.5, 0])
    rows = torch.tensor([[3, nan, 1, 2], [4, 1, 3, 2]])
    same(rows.median(1).values, [nan, 2])
    same(rows.nanmedian(1).indices, [3, 3])
    assert rows.median().isnan() and rows.nanmedian() == 2 and torch.empty(0).median().isnan()


def test_mode_is_the_smallest_of_the_commonest():
    found = torch.tensor([[3, 1, 3, 1, 0], [2, 2, 2, 2, 2]]).mode()
    assert (found.values.tolist(), found.indices.tolist()) == ([1, 2], [3, 4])


@pytest.mark.parametrize("how", ["linear", "lower", "higher", "midpoint", "nearest"])
def test_quantiles_follow_numpy(how):
    values, q = RANDOM.standard_normal((3, 8)), np.array([0, 0.3, 0.5, 1])
    values[1, 2] = nan
    x = torch.tensor(values)
    for name in ("quantile", "nanquantile"):
        found = getattr(x, name)(torch.tensor(q), 1, True, interpolation=how)
        same(found, getattr(np, name)(values, q, 1, method=how, keepdims=True))


def test_quantile_has_a_gradient_in_q():
    gradcheck(lambda x, q: x.quantile(q), (leaf([1, 5, 2]), leaf([0.2, 0.7])))


def test_running_extremes_point_at_the_last_tie_and_keep_nan():
    x = torch.tensor([1, 1, 0, 2, nan, 3])
    same(x.cummax(0).values, [1, 1, 1, 2, nan, nan])
    assert x.cummax(0).indices.tolist() == [0, 1, 1, 3, 4, 4]
    assert x.cummin(0).indices.tolist() == [0, 1, 2, 2, 4, 4]


@pytest.mark.parametrize("length", [1, 2, 5, 8, 9])
def test_the_scan_for_other_devices_agrees(length):
    x = torch.tensor(RANDOM.standard_normal((length, 2)))
    same(scans.by_doubling(x, 0, torch.maximum), np.maximum.accumulate(x.numpy()))


@pytest.mark.parametrize("values", [[0, 2], [2, 0, 3], [2, 0, 3, 0, 4, 5], [1, 2, 3, 4, 5, 6, 0]])
def test_cumprod_derivatives_are_exact_with_zeros(values):
    gradcheck(lambda x: x.cumprod(0), (leaf(values),))
    gradgradcheck(lambda x: x.cumprod(0), (leaf(values),))


def test_logcumsumexp_neither_overflows_nor_gives_minus_infinity_a_gradient():
    x = leaf([-inf, -inf, -1000, 1000, 1000])
    y = x.logcumsumexp(0)
    same(y, [-inf, -inf, -1000, 1000, 1000 + math.log(2)])
    (grad,) = torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)
    same(grad, [0, 0, 1, 1.5, 0.5])
    same(torch.autograd.grad(grad[3], x)[0], [0, 0, 0, 0.25, -0.25])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [0, 1, 4, 7])
def test_searchsorted_follows_numpy(side, length):
    rows, values = np.sort(RANDOM.integers(5, size=(2, length))), RANDOM.integers(-1, 6, (2, 9))
    expected = [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
    rows, values = torch.tensor(rows), torch.tensor(values)
    same(torch.searchsorted(rows, values, side=side), expected)
    same(torch.bucketize(values[0], rows[0], right=side == "right"), expected[0])
    same(searching.bisect(rows[0], values[0], side == "right"), expected[0])


def test_a_number_is_not_rounded_to_the_dtype_of_the_sequence():
    assert torch.searchsorted(torch.tensor([1, 2, 3]), 2.5) == 2


@pytest.mark.parametrize("dim", [None, 0, -1])
def test_unique_follows_numpy(dim):
    values = RANDOM.integers(2, size=(6, 2, 5))[:, :1]
    found = torch.tensor(values).unique(return_inverse=True, return_counts=True, dim=dim)
    unique, inverse, counts = np.unique(values, return_inverse=True, return_counts=True, axis=dim)
    inverse = inverse if dim is None else inverse.ravel()  # NumPy 2.0.0 alone keeps the other dims.
    for ours, theirs in zip(found, (unique, inverse, counts), strict=True):
        same(ours, theirs)


def test_unique_consecutive_and_empty_inputs():
    found = torch.tensor([1, 1, 2, 1]).unique_consecutive(True, True)
    assert [each.tolist() for each in found] == [[1, 2, 1], [0, 0, 1, 2], [2, 1, 1]]
    assert [each.shape for each in torch.empty(0, 2).unique(True, True, True)] == [
        (0,),
        (0, 2),
        (0,),
    ]


@pytest.mark.parametrize("padding", [0, 20])
def test_isin_never_finds_nan(padding):
    tests = torch.tensor([nan, inf, 2.0, *range(10, 10 + padding)])
    assert torch.isin(torch.tensor([2, nan, inf, 3]), tests).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: x.topk(4), RuntimeError, "out of range"),
        (lambda x: x.kthvalue(0), RuntimeError, "out of range"),
        (lambda x: x[:0].median(0), IndexError, "non-zero size"),
        (lambda x: x.sort(1), IndexError, "out of range"),
        (lambda x: x.quantile(1.5), RuntimeError, "range"),
        (lambda x: x.quantile(0.5, interpolation="cubic"), RuntimeError, "cubic"),
        (lambda x: torch.searchsorted(x, x, side="up"), RuntimeError, "up"),
    ],
)
def test_bad_arguments(call, error, cause):
    with pytest.raises(error, match=cause):
        call(torch.ones(3))


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int64", "float16", "float32", "float64"]
)
@pytest.mark.parametrize("padding", [0, 300])
def test_unique_orders_rows_of_any_length(padding, dtype):
    random = np.random.default_rng(0)
    floats = [-inf, -2, -0.5, -0.0, 0.0, 1, 300, inf]
    choices = np.array(floats if "float" in dtype else [-300, -2, 0, 1, 127, 256]).astype(dtype)
    rows = np.pad(random.choice(choices, (200, 2)), ((0, 0), (padding, 0)))
    found = torch.from_numpy(np.asfortranarray(rows)).unique(dim=0, return_counts=True)
    for each, expected in zip(found, np.unique(rows, axis=0, return_counts=True), strict=True):
        np.testing.assert_array_equal(each.numpy(), expected)


@pytest.mark.parametrize("width", [1, 300])
def test_unique_puts_rows_of_nan_last(width):
    rows = torch.tensor([[-nan], [inf], [nan], [-1]]).expand(4, width)
    np.testing.assert_array_equal(rows.unique(dim=0)[:, 0].numpy(), [-1, inf, nan, nan])
