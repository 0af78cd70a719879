import itertools
import math

import numpy as np
import pytest
import scipy.linalg

import cygrad as torch

SPLITS = [
    lambda x: x.unsafe_split(2, 1),
    lambda x: torch.unsafe_chunk(x, 2, dim=1),
    lambda x: x.unsafe_split_with_sizes([2, 2], -1),
]

VALUES = np.arange(24.0).reshape(2, 3, 4)
# The same text runs on NumPy and on cygrad.
SHARED = [
    "lib.tril(x, -1)", "lib.triu(x, 2)", "lib.triu(x, -9)", "lib.roll(x, 5)",
    "lib.roll(x, (1, -1, 2), (0, 2, 2))", "lib.rot90(x, 1, (2, 1))", "lib.rot90(x, -1)",
    "lib.rot90(x, 2)", "lib.fliplr(x)", "lib.flipud(x)", "lib.tile(x, (2, 1))",
    "lib.diag(x[0], 1)", "lib.diag(x[0, 0], -2)", "lib.diagflat(x[0], 1)", "lib.hstack([x, x])",
    "lib.vstack([x[0], x[0, 0]])", "lib.dstack([x[0], x[1]])", "lib.atleast_3d(x[0, 0])",
    "lib.column_stack([x[0], x[0, :, 0]])", "lib.hsplit(x, [1, 2])[1]", "lib.dsplit(x, 2)[1]",
    "lib.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0], indexing='xy')[1]", "lib.ravel(x[:, ::2])",
]  # fmt: skip


@pytest.mark.parametrize("text", SHARED)
def test_follows_numpy(text):
    found = eval(text, {"lib": torch, "x": torch.tensor(VALUES)})
    np.testing.assert_array_equal(found.numpy(), eval(text, {"lib": np, "x": VALUES}), strict=True)


def test_triangles_drop_infinities_and_keep_the_dtype():
    assert torch.full((2, 2), -math.inf).triu(1).tolist() == [[0, -math.inf], [0, 0]]
    assert torch.ones(2, 2, dtype=torch.bool).tril().dtype is torch.bool
    np.testing.assert_array_equal(torch.tril_indices(4, 3, -1), np.tril_indices(4, -1, 3))
    np.testing.assert_array_equal(torch.triu_indices(2, 4, 1), np.triu_indices(2, 1, 4))


def test_fill_diagonal_wraps():
    expected = np.zeros((7, 3))
    np.fill_diagonal(expected, 5, wrap=True)
    np.testing.assert_array_equal(torch.zeros(7, 3).fill_diagonal_(5, True), expected)


def test_repeat_interleave():
    x, counts = torch.tensor(VALUES), torch.tensor([0, 2, 0, 1])
    np.testing.assert_array_equal(x.repeat_interleave(2, 1), VALUES.repeat(2, 1))
    np.testing.assert_array_equal(x.repeat_interleave(counts, -1), VALUES.repeat([0, 2, 0, 1], -1))
    assert torch.repeat_interleave(counts).tolist() == [1, 1, 3]


def test_products_and_choices_follow_itertools():
    x = torch.tensor([5, 6, 7, 8])
    assert [*map(tuple, torch.combinations(x, 3).tolist())] == [
        *itertools.combinations(x.tolist(), 3)
    ]
    assert torch.cartesian_prod(x[:2], x[2:]).tolist() == [[5, 7], [5, 8], [6, 7], [6, 8]]
    expected = scipy.linalg.block_diag(VALUES[0], [5, 6, 7, 8])
    np.testing.assert_array_equal(torch.block_diag(torch.tensor(VALUES[0]), x), expected)


def test_views_share_memory_and_copies_do_not():
    x = torch.zeros(6)
    for copy in (x.roll(0), x.tile(1), x.repeat_interleave(1), x.view(2, 3).rot90(0)):
        copy.add_(1)
    assert not x.any()
    x.unflatten(0, (-1, 2))[0].add_(1)
    x.tensor_split(4)[3].add_(2)
    assert x.tolist() == [1, 1, 0, 0, 0, 2]


def test_shapes():
    assert torch.broadcast_shapes((2, 1), 3, (0, 1, 1)) == (0, 2, 3)
    assert torch.stack(torch.unravel_index(torch.tensor([5, 1]), (2, 3))).tolist() == [
        [1, 0],
        [2, 1],
    ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: x.tril(), "at least 2"),
        (lambda x: x.unflatten(0, (2, -1)), "multiply"),
        (lambda x: x.roll((1, 2), 0), "align"),
        (lambda x: x.hsplit(2), "divisible"),
        (lambda x: x.repeat_interleave(torch.tensor([1, -1, 1])), "negative"),
        (lambda x: x.repeat_interleave(2, output_size=5), "output_size"),
        (lambda x: torch.broadcast_tensors(x, x[:2]), "broadcast"),
        (lambda x: torch.cat([x, x[:0]], out=x), "out cannot"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(RuntimeError, match=cause):
        call(torch.ones(3))


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize(
    ("shape", "form"),
    [((2, 3, 4, 5), torch.channels_last), ((2, 3, 2, 1, 4), torch.channels_last_3d)],
)
def test_cat_keeps_channels_last_if_all_have_it(shape, form, dim):
    plain = torch.arange(math.prod(shape)).view(shape)
    last = plain.contiguous(memory_format=form)
    joined = torch.cat([last, -last], dim)
    assert joined.is_contiguous(memory_format=form)
    assert joined.tolist() == np.concatenate([plain, -plain], dim).tolist()
    assert torch.cat([last, plain], dim).is_contiguous()


@pytest.mark.parametrize("name", ["tril_indices", "triu_indices"])
def test_the_indices_of_every_small_triangle(name):
    for rows, columns, offset in np.ndindex(5, 5, 13):
        expected = getattr(np, name)(rows, offset - 6, columns)
        np.testing.assert_array_equal(getattr(torch, name)(rows, columns, offset - 6), expected)


def test_the_indices_of_a_triangle_cost_only_their_number():
    assert torch.triu_indices(10**12, 2).tolist() == [[0, 0, 1], [0, 1, 1]]
    assert torch.tril_indices(2, 10**12, dtype=torch.int32).tolist() == [[0, 1, 1], [0, 0, 1]]


@pytest.mark.parametrize("split", SPLITS)
def test_unsafe_parts_can_each_be_written(split):
    x = torch.randn(3, 4, requires_grad=True)
    gates = x * 2
    first, second = split(gates)
    assert first._base is None and first.data_ptr() == gates.data_ptr()
    product = first.sigmoid_() * second.tanh_()
    assert (gates._version, first._version, second._version) == (0, 1, 1)
    assert torch.equal(gates[:, 2:], second)
    expected = (x[:, :2] * 2).sigmoid() * (x[:, 2:] * 2).tanh()
    torch.testing.assert_close(*[torch.autograd.grad(y.sum(), x) for y in (product, expected)])


@pytest.mark.parametrize(
    "call",
    [
        lambda x, count: x.tensor_split(count),
        lambda x, count: x.tensor_split(torch.tensor(min(count, 2**62))),
        lambda x, count: x[:0].hsplit(count),
        lambda x, count: x.histogram(count * 2**10),
        lambda x, count: torch.combinations(x, count, with_replacement=True),
        lambda x, count: torch.combinations(x.repeat(100), 150),
    ],
)
@pytest.mark.parametrize("count", [2**40, 2**70])
def test_absurd_counts_are_refused(call, count):
    with pytest.raises((RuntimeError, MemoryError, OverflowError, TypeError, ValueError)):
        call(torch.ones(3), count)


@pytest.mark.parametrize(("length", "r"), [(0, 2), (0, 3), (1, 3), (4, 1), (4, 2), (4, 3), (3, 5)])
def test_combinations_come_in_order(length, r):
    ways = {False: itertools.combinations, True: itertools.combinations_with_replacement}
    for replaces, way in ways.items():
        found = torch.combinations(torch.arange(length), r, replaces)
        assert found.shape[1] == r
        assert found.tolist() == [list(each) for each in way(range(length), r)]


def test_few_combinations_of_many_elements_take_little_work():
    assert torch.combinations(torch.arange(60), 59).shape == (60, 59)
    assert torch.combinations(torch.arange(3), 2**40).shape == (0, 2**40)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.complex128])
@pytest.mark.parametrize("diagonal", [-(2**62), -4, -1, 0, 2, 5, 2**62])
def test_triangles(dtype, diagonal):
    values = np.arange(1, 61).reshape(3, 4, 5).astype(dtype).swapaxes(0, 2)
    near = max(-9, min(diagonal, 9))
    x = torch.from_numpy(values)
    np.testing.assert_array_equal(x.tril(diagonal).numpy(), np.tril(values, near))
    np.testing.assert_array_equal(x.triu(diagonal).numpy(), np.triu(values, near))


@pytest.mark.parametrize("shift", [1, 3, -1, 70])
@pytest.mark.usefixtures("three_threads")
def test_rolling_rows_that_are_one_page_long(shift):
    values = np.arange(5 * 1024, dtype=np.float32).reshape(5, 1024)
    rolled = torch.tensor(values).roll(shift, 1)
    np.testing.assert_array_equal(rolled.numpy(), np.roll(values, shift, 1))
