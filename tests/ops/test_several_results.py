"""Operators with several results: their nodes, writes to them, and absurd counts of them."""

import itertools

import pytest

import cygrad
from cygrad._compile.record import Recording
from cygrad.nn import functional as F

SPLITS = [
    lambda x: x.unsafe_split(2, 1),
    lambda x: cygrad.unsafe_chunk(x, 2, dim=1),
    lambda x: x.unsafe_split_with_sizes([2, 2], -1),
]


@pytest.mark.parametrize(
    ("both", "alone", "name"),
    [
        (cygrad.var_mean, cygrad.var, "VarMeanBackward0"),
        (cygrad.std_mean, cygrad.std, "StdMeanBackward0"),
    ],
)
def test_spread_and_mean_are_one_node(both, alone, name):
    x = cygrad.randn(3, 4, requires_grad=True)
    results = both(x, 1)
    assert type(results) is tuple and results[0].grad_fn is results[1].grad_fn
    assert results[0].grad_fn.name() == name and results[1].output_nr == 1
    for found, expected in zip(results, (alone(x, 1), x.mean(1)), strict=True):
        grads = [cygrad.autograd.grad(y.sum(), x, retain_graph=True) for y in (found, expected)]
        cygrad.testing.assert_close((found, grads[0]), (expected, grads[1]))


@pytest.mark.parametrize("split", SPLITS)
def test_unsafe_parts_can_each_be_written(split):
    x = cygrad.randn(3, 4, requires_grad=True)
    gates = x * 2
    first, second = split(gates)
    assert first._base is None and first.data_ptr() == gates.data_ptr()
    product = first.sigmoid_() * second.tanh_()
    assert (gates._version, first._version, second._version) == (0, 1, 1)
    assert cygrad.equal(gates[:, 2:], second)
    expected = (x[:, :2] * 2).sigmoid() * (x[:, 2:] * 2).tanh()
    cygrad.testing.assert_close(*[cygrad.autograd.grad(y.sum(), x) for y in (product, expected)])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, count: x.tensor_split(count),
        lambda x, count: x.tensor_split(cygrad.tensor(min(count, 2**62))),
        lambda x, count: x[:0].hsplit(count),
        lambda x, count: x.histogram(count * 2**10),
        lambda x, count: cygrad.combinations(x, count, with_replacement=True),
        lambda x, count: cygrad.combinations(x.repeat(100), 150),
    ],
)
@pytest.mark.parametrize("count", [2**40, 2**70])
def test_absurd_counts_are_refused(call, count):
    with pytest.raises((RuntimeError, MemoryError, OverflowError, TypeError, ValueError)):
        call(cygrad.ones(3), count)


@pytest.mark.parametrize(("length", "r"), [(0, 2), (0, 3), (1, 3), (4, 1), (4, 2), (4, 3), (3, 5)])
def test_combinations_come_in_order(length, r):
    ways = {False: itertools.combinations, True: itertools.combinations_with_replacement}
    for replaces, way in ways.items():
        found = cygrad.combinations(cygrad.arange(length), r, replaces)
        assert found.shape[1] == r
        assert found.tolist() == [list(each) for each in way(range(length), r)]


def test_few_combinations_of_many_elements_take_little_work():
    assert cygrad.combinations(cygrad.arange(60), 59).shape == (60, 59)
    assert cygrad.combinations(cygrad.arange(3), 2**40).shape == (0, 2**40)


def test_none_stands_for_all_dims():
    x = cygrad.tensor([[1.0, 5.0], [3.0, 2.0]], requires_grad=True)
    assert x.amin(dim=None, keepdim=True).tolist() == [[1]]
    assert x.roll(1, None).tolist() == [[2, 1], [5, 3]]
    cygrad.amax(x, None).backward()
    assert x.grad.tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.float32])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 2)])
def test_logits_that_are_written_before_backward_are_noticed(dtype, shape):
    logits = cygrad.randn(shape, dtype=dtype, requires_grad=True) * 1
    loss = F.cross_entropy(logits, cygrad.zeros((2, *shape[2:]), dtype=cygrad.int64))
    logits.detach()[0].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_results_of_a_kernel_are_not_copied():
    x = cygrad.randn(50, 50)
    with Recording() as recording:
        F.layer_norm(x, (50,))
    assert recording.names == ["normalise"]
