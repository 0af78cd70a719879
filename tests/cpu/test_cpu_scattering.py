"""The kernels that visit the places of an index or a mask, and what writes and draws allocate."""

import numpy as np
import pytest

import cygrad
from cygrad._backends.cpu import backend as cpu
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._core.registry import ops

SHAPE = (37, 9, 301)


def decomposed(function):
    before = prefer_decompositions(True)
    try:
        return function()
    finally:
        prefer_decompositions(before)


def launched(name, function):
    with Recording() as recording:
        result = function()
    assert name in recording.names
    return result


def operands(dim, dtype, layout):
    """A table, an index that reaches only a corner of it, and values."""
    cygrad.manual_seed(0)
    shape = [length + 3 if i == dim else length - 1 for i, length in enumerate(SHAPE)]
    drawn = [length if i == dim or layout != "expanded" else 1 for i, length in enumerate(shape)]
    index = cygrad.randint(SHAPE[dim], drawn).expand(shape)
    table, values = (cygrad.randint(-3, 4, each).to(dtype) for each in (SHAPE, shape))
    if layout == "turned":
        table, index = table.mT.contiguous().mT, index.transpose(0, 2).contiguous().transpose(0, 2)
    return table, index, values


layouts = pytest.mark.parametrize(
    ("dim", "layout"),
    [(0, "dense"), (2, "dense"), (1, "turned"), (2, "turned"), (0, "expanded"), (2, "expanded")],
)


@layouts
@pytest.mark.parametrize("dtype", [cygrad.bool, cygrad.float16, cygrad.float32, cygrad.complex128])
def test_moves_equal_their_decompositions(dim, layout, dtype):
    table, index, values = operands(dim, dtype, layout)
    for name, function in {
        "gather": lambda: table.gather(dim, index),
        "gather_last": lambda: ops._gather_last(table, dim, index),
        "scatter": lambda: table.scatter(dim, index, values),
    }.items():
        assert launched(name, function).equal(decomposed(function))


@layouts
@pytest.mark.parametrize("dtype", [cygrad.int8, cygrad.int64, cygrad.float16, cygrad.float64])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_reductions_equal_their_decompositions(dim, layout, dtype, reduce):
    table, index, values = operands(dim, dtype, layout)
    include_self = dim == 0

    def function():
        return table.clone().scatter_reduce_(dim, index, values, reduce, include_self=include_self)

    name = "scatter_add" if reduce == "sum" and include_self else "scatter_reduce"
    assert launched(name, function).equal(decomposed(function))


@layouts
@pytest.mark.parametrize("include_self", [True, False])
def test_the_gradients_of_products_equal_their_decomposition(dim, layout, include_self):
    table, index, values = operands(dim, cygrad.float64, layout)
    inputs, grad = (table.requires_grad_(), values.requires_grad_()), table.detach() + 1

    def gradients():
        result = table.scatter_reduce(dim, index, values, "prod", include_self=include_self)
        return cygrad.autograd.grad(result, inputs, grad)

    assert all(
        map(cygrad.equal, launched("scatter_product_backward", gradients), decomposed(gradients))
    )


def test_one_long_line_is_gathered_in_pieces():
    index = cygrad.randint(1000, (100_003,))
    assert cygrad.arange(1000).gather(0, index).equal(index)
    index[[77_777, 99_999]] = cygrad.tensor([1000, -1])
    with pytest.raises(RuntimeError, match="index 1000 is out"):
        cygrad.arange(1000).gather(0, index)


def test_masked_scatter_on_a_turned_tensor():
    random = np.random.default_rng(0)
    values, mask = random.random(SHAPE).T, random.random((301, 1, 37)) < 0.4
    chosen = np.broadcast_to(mask, values.shape)
    source = cygrad.rand(chosen.sum() + 2, dtype=cygrad.float64, requires_grad=True)
    x = cygrad.from_numpy(values.copy("K")).masked_scatter_(cygrad.tensor(mask), source)
    x.backward(cygrad.from_numpy(values))
    assert source.grad.tolist() == [*values[chosen], 0, 0]
    values[chosen] = source.detach().numpy()[:-2]
    np.testing.assert_array_equal(x.detach(), values)


def test_picks_equal_their_decomposition():
    weights = cygrad.rand(301, 203).half().T * (cygrad.rand(301) < 0.5)
    draws = cygrad.rand(203, 7, dtype=cygrad.float64)

    def function():
        return ops._pick_categories(weights, draws)

    assert launched("pick_categories", function).equal(decomposed(function))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: ops._gather_last(x, 2, i),
        lambda x, i: ops._gather_last(x[:1], 1, i),
        lambda x, i: ops._scatter_reduce_(x, 0, i, x[:1], "amax", True),
        lambda x, i: ops._scatter_reduce_(x, 0, i, x.double(), "amax", True),
        lambda x, i: ops._scatter_reduce_(x, 0, i, x, "median", True),
        lambda x, i: ops._scatter_product_backward(x[:1], x, 0, i, x, True, True),
        lambda x, i: ops._scatter_product_backward(x, x, 0, i + 9, x, True, True),
        lambda x, i: ops._masked_scatter_(x, i[0] == 0, x),
        lambda x, i: ops._masked_gather(x, i[:1] == 0, (4,)),
        lambda x, i: ops._pick_categories(x, x),
        lambda x, i: ops._pick_categories(x, x[:1].double()),
        lambda x, i: ops._rehashed_into(i, 1, 2),
    ],
)
def test_misfit_arguments_are_refused(call):
    with pytest.raises((RuntimeError, IndexError)):
        call(cygrad.ones(2, 3), cygrad.zeros(2, 3, dtype=cygrad.int64))


def bytes_taken_by(function):
    """Freed blocks stay in the cache, so temporaries count too."""
    cpu.empty_cache()
    before = cpu.allocated_bytes()
    function()
    return cpu.allocated_bytes() + cpu.cached_bytes() - before


WRITES = {
    "index_add_": lambda x, i, v: x.index_add_(0, i, v, alpha=2),
    "index_copy_": lambda x, i, v: x.index_copy_(0, i, v),
    "index_fill_": lambda x, i, v: x.index_fill_(0, i, v[0, 0]),
    "index_put_": lambda x, i, v: x.index_put_((i,), v, True),
    "index_reduce_": lambda x, i, v: x.index_reduce_(0, i, v, "mean"),
    "masked_scatter_": lambda x, i, v: x.masked_scatter_(i < 0, v),
    "put_": lambda x, i, v: x.put_(i, v[0, :1], True),
    "scatter_": lambda x, i, v: x.scatter_(0, i[None], v),
    "scatter_add_": lambda x, i, v: x.scatter_add_(0, i[None], v),
    "multiply": lambda x, i, v: x.scatter_(0, i[None], v, reduce="multiply"),
    "amax": lambda x, i, v: x.scatter_reduce_(0, i[None], v, "amax"),
    "sum": lambda x, i, v: x.scatter_reduce_(0, i[None], v, "sum", include_self=False),
}


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.float32])
@pytest.mark.parametrize("name", WRITES)
def test_a_small_write_copies_nothing_large(name, dtype, tracked):
    index, values = cygrad.tensor([3]), cygrad.ones(1, 4, dtype=dtype, requires_grad=tracked)
    for x in (cygrad.zeros(250_000, 4, dtype=dtype), cygrad.zeros(4, 250_000, dtype=dtype).T):
        assert bytes_taken_by(lambda x=x: WRITES[name](x, index, values)) < 50_000
        assert x.requires_grad == tracked


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: x.bernoulli_(0.3),
        lambda x: x.bernoulli_(x.new_full((), 0.3)),
        lambda x: x.random_(9),
        lambda x: x.uniform_(),
        lambda x: x.normal_(),
        lambda x: x.exponential_(),
        lambda x: x.log_normal_(),
        lambda x: cygrad.randint(9, x.shape, dtype=cygrad.uint8),
    ],
)
def test_large_draws_need_little_memory(draw):
    x = cygrad.empty(5_000_000, dtype=cygrad.float16)
    eagerly = cygrad.compiler.disable(draw)  # The queue may hold 16 MB of dead pieces.
    assert bytes_taken_by(lambda: eagerly(x)) < 12_000_000


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_a_scatter_that_threads_share_keeps_the_order_of_its_writes(dim, index_dtype):
    random = np.random.default_rng(0)
    shape = (37, 9, 301)
    index, values = random.integers(0, shape[dim], shape, index_dtype), random.random(shape)
    places = [*np.indices(shape)]
    places[dim] = index
    last, total = np.zeros(shape), np.zeros(shape)
    last[tuple(places)] = values
    np.add.at(total, tuple(places), values)
    zeros, arguments = cygrad.tensor(0 * last), (dim, cygrad.tensor(index), cygrad.tensor(values))
    np.testing.assert_array_equal(zeros.scatter(*arguments).numpy(), last)
    np.testing.assert_array_equal(zeros.scatter_add(*arguments).numpy(), total)


@pytest.mark.parametrize("bad", [-1, 3, 2**63 - 1, -(2**63)])
def test_a_bad_index_is_named_and_nothing_is_scattered(bad):
    x, index = cygrad.zeros(3), cygrad.tensor([0, bad])
    with pytest.raises(RuntimeError, match=f"index {bad} is out of bounds"):
        x.gather(0, index)
    with pytest.raises(RuntimeError, match=f"index {bad} is out of bounds"):
        x.scatter_(0, index, cygrad.ones(2))
    assert not x.any()
