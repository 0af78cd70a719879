import math

import numpy as np
import pytest

import cygrad as torch
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad.autograd import gradcheck, gradgradcheck
from tests.autograd.helpers import leaf

RANDOM = np.random.default_rng(0)
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "mean": np.mean, "amax": np.max, "amin": np.min}


@pytest.fixture(params=["primitives", "decompositions"])
def both_ways(request):
    before = prefer_decompositions(request.param == "decompositions")
    yield
    prefer_decompositions(before)


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter_reduce_follows_a_loop(reduce, include_self):
    base, src = RANDOM.standard_normal((5, 3)), RANDOM.standard_normal((9, 3))
    src[0, 0] = math.nan
    index = RANDOM.integers(4, size=(7, 2))
    expected = base.copy()
    for row, column in np.ndindex(5, 2):
        sent = src[:7, column][index[:, column] == row].tolist()
        if sent:
            expected[row, column] = REDUCTIONS[reduce](sent + [base[row, column]] * include_self)
    base, index, src = map(torch.tensor, (base, index, src))
    found = base.scatter_reduce(0, index, src, reduce, include_self=include_self)
    np.testing.assert_allclose(found, expected, 1e-12)
    assert base.scatter_reduce_(0, index, src, reduce, include_self=include_self) is base
    np.testing.assert_array_equal(base, found)


@pytest.mark.parametrize("rows", [3, 90])
@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_reducing_in_place_has_the_derivatives_of_a_copy(reduce, include_self, rows):
    index = torch.tensor([[2, 0], [0, 0], [2, 1], [2, 0]])

    def in_place(base, src):
        whole = base * 1
        whole[:, 1:].scatter_reduce_(0, index, src, reduce, include_self=include_self)
        return whole[:4]

    base, src = leaf(RANDOM.standard_normal((rows, 3))), leaf(RANDOM.standard_normal((4, 2)))
    expected = base[:, 1:].scatter_reduce(0, index, src, reduce, include_self=include_self)
    assert in_place(base, src)[:, 1:].equal(expected[:4])
    gradcheck(in_place, (base, src), check_forward_ad=True, fast_mode=True)
    gradgradcheck(in_place, (base, src), fast_mode=True)


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_a_tensor_can_be_reduced_into_itself(reduce, tracked):
    given, index = leaf([2, 3, 5]).requires_grad_(tracked), torch.tensor([1, 2, 1])
    x, expected = given * 1, given.scatter_reduce(0, index, given, reduce, include_self=False)
    assert x.scatter_reduce_(0, index, x, reduce, include_self=False).equal(expected)
    if tracked:
        assert torch.equal(*(torch.autograd.grad(each.sum(), given)[0] for each in (x, expected)))


@pytest.mark.parametrize("count", [2, 60])
def test_put_and_take_count_in_row_major_order_on_any_layout(count):
    values = RANDOM.standard_normal((5, 4, 6)).transpose(2, 0, 1)
    x, index = torch.from_numpy(values.copy("K")), RANDOM.permutation(120)[:count] - 60
    np.testing.assert_array_equal(x.take(torch.tensor(index)), values.take(index))
    values.put(index, range(count))
    np.testing.assert_array_equal(x.put_(torch.tensor(index), torch.arange(count).double()), values)
    for bad in (120, -121):
        with pytest.raises(IndexError, match=str(bad)):
            x.put_(torch.tensor([*index[1:], bad]), x.new_zeros(count))
    np.testing.assert_array_equal(x, values)


def test_repeats_with_a_known_total_are_not_read():
    x, repeats = torch.arange(3.0), torch.tensor([2, 0, 1])
    with Recording() as recording:
        repeated = x.repeat_interleave(repeats, output_size=3)
    assert not recording.reads
    repeats.copy_(torch.tensor([0, 2, 1]))
    assert recording.replay([repeated])[0].tolist() == [1, 1, 2]
    repeats[0] = 1
    with pytest.raises(RuntimeError, match="add up to 4"):
        recording.replay([repeated])


@pytest.mark.parametrize(("include_self", "shares"), [(True, [2, 2, 2]), (False, [0, 3, 3])])
def test_ties_share_the_gradient_only_with_those_that_take_part(include_self, shares):
    base, src = leaf([1]), leaf([1, 1, 0])
    found = base.scatter_reduce(0, torch.tensor([0, 0, 0]), src, "amax", include_self=include_self)
    (6 * found).backward()
    assert [*base.grad.tolist(), *src.grad.tolist()] == [*shares, 0]


@pytest.mark.usefixtures("both_ways")
def test_scattered_products_have_exact_derivatives_with_zeros():
    def product(base, src):
        return base.scatter_reduce(0, torch.tensor([0, 1, 0, 1, 0]), src, "prod")

    inputs = leaf([2, 0, 5]), leaf([0, 3, 0, 4, 5])
    gradcheck(product, inputs)
    gradgradcheck(product, inputs)


@pytest.mark.usefixtures("both_ways")
def test_scattered_means_of_integers_and_float16():
    index = torch.zeros(2, dtype=torch.long)
    assert torch.tensor([0]).scatter_reduce(0, index, torch.tensor([-2, -2]), "mean") == -2
    large = torch.full((2,), 60000, dtype=torch.float16)
    assert large[:1].scatter_reduce(0, index, large, "mean") == 60000


def test_repeated_indices():
    index, source = torch.tensor([1, 1, 0]), leaf([1, 2, 3])
    zeros = torch.zeros(3, dtype=torch.float64)
    assert zeros.index_add(0, index, source, alpha=2).tolist() == [6, 6, 0]
    assert zeros.put(index - 3, source, True).tolist() == [3, 3, 0]
    copied = zeros.index_copy(0, index, source)
    copied.sum().backward()
    assert (copied.tolist(), source.grad.tolist()) == ([3, 2, 0], [0, 1, 1])


@pytest.mark.usefixtures("both_ways")
def test_masks():
    x, mask = torch.zeros(2, 2), torch.tensor([False, True])
    assert x.masked_scatter(mask, torch.tensor([1.0, 2, 3])).tolist() == [[0, 1], [0, 2]]
    assert not x.masked_scatter(mask & False, torch.empty(0)).any()
    assert torch.tensor(2).masked_select(mask).tolist() == [2]


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x, i: x.index_add_(0, i - 1, x[:2] + 1), IndexError, "-1"),
        (lambda x, i: x.index_copy_(0, i + 2, x[:2] + 1), IndexError, "3"),
        (lambda x, i: x.index_add_(0, i, x[:1]), RuntimeError, "source must have shape"),
        (lambda x, i: x.index_fill_(0, i.bool(), 2), RuntimeError, "int64"),
        (lambda x, i: x.masked_scatter_(x > 0, x[:2] + 1), RuntimeError, "number of ones"),
        (lambda x, i: x.scatter_reduce_(0, i, x, "max"), RuntimeError, "'max'"),
        (lambda x, i: x.scatter_reduce_(0, i + 2, x + 1, "amax"), RuntimeError, "index 3"),
        (lambda x, i: x.scatter_reduce_(0, i + 2, x + 1, "mean"), RuntimeError, "index 3"),
        (lambda x, i: torch.take(x, i, out=x), RuntimeError, "also an input"),
        (lambda x, i: torch.gather(x, 0, i, out=x[:2].double()), RuntimeError, "dtype"),
    ],
)
def test_bad_arguments_write_nothing(call, error, cause):
    x = torch.ones(3)
    with pytest.raises(error, match=cause):
        call(x, torch.tensor([0, 1]))
    assert x.tolist() == [1, 1, 1]
