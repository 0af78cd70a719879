import numpy as np
import pytest
import threadpoolctl

import cygrad
from tests.cpu.layouts import DTYPES, LAYOUTS, assert_equal, make_pair

# (batch, m, k, n): vectors, outer products, ragged edges, and sizes that threads share.
SIZES = [
    (1, 1, 1, 1),
    (1, 3, 0, 4),
    (1, 1, 90, 1),
    (2, 70, 1, 90),
    (3, 5, 7, 3),
    (1, 9, 13, 21),
    (1, 1, 700, 801),
    (1, 801, 700, 1),
    (40, 17, 40, 33),
    (2, 131, 70, 150),
]


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_product_in_any_layout(sizes, dtype):
    batch, m, k, n = sizes
    wide = "float32" if dtype == "float16" else dtype
    for left, right in zip(LAYOUTS, LAYOUTS[:1] + LAYOUTS[:0:-1], strict=True):
        a, x = make_pair((batch, m, k), dtype, left)
        b, y = make_pair((batch, k, n), dtype, right, seed=1)
        assert_equal(x @ y, (a.astype(wide) @ b.astype(wide)).astype(dtype))


def integers(random, rows, columns, dtype, transposed):
    """Whole numbers, whose sums are exact, amid NaNs that show any read outside them."""
    shape = (columns, rows) if transposed else (rows, columns)
    memory = np.full((shape[0] + 2, shape[1] + random.choice([2, 3, 700])), np.nan, dtype)
    values = memory[1:-1, 1 : shape[1] + 1]
    values[...] = random.integers(-4, 5, shape)
    return values.T if transposed else values


@pytest.mark.usefixtures("either_multiplier")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_affine_map_at_every_edge_of_patches_and_blocks(dtype):
    random = np.random.default_rng(0)
    sizes = [(m, 41 + m, n) for m in range(2, 21) for n in (105 + m, 129)]
    sizes += [(57, 385, 141), (104, 803, 7), (49, 2, 811), (300, 1, 40), (401, 30, 533)]
    sizes += [(55, 2051, 23), (2, 70001, 17), (1, 5000, 450), (3, 0, 5), (3, 2, 5)]
    for m, k, n in sizes:
        for flips in np.ndindex(2, 2):
            a, b = integers(random, m, k, dtype, flips[0]), integers(random, n, k, dtype, flips[1])
            bias = integers(random, 1, n, dtype, m % 5 == 0)[0]
            x, y, shift = map(cygrad.from_numpy, (a, b, bias))
            assert_equal(x @ y.t(), a @ b.T)
            assert_equal(cygrad.nn.functional.linear(x, y, shift), a @ b.T + bias)


def test_a_very_large_affine_map():
    random = np.random.default_rng(0)
    shapes = (1025, 257), (1027, 257), (1, 1027)
    a, b, bias = (integers(random, *shape, "float32", False) for shape in shapes)
    found = cygrad.nn.functional.linear(*map(cygrad.from_numpy, (a, b, bias[0])))
    assert_equal(found, a @ b.T + bias)


@pytest.mark.parametrize("sizes", [(130, 500, 333), (37, 9000, 50), (25, 900, 17)])
def test_our_own_product_rounds_alike_on_any_number_of_threads(sizes, either_multiplier):
    if not either_multiplier:
        pytest.skip("BLAS rounds the edges of a piece in its own way")
    m, k, n = sizes
    x, y = cygrad.randn(m, k), cygrad.randn(k, n)
    shared = x @ y
    cygrad.set_num_threads(1)
    assert cygrad.equal(x @ y, shared)


@pytest.mark.parametrize("size", [5, 200])
def test_product_with_its_own_transpose(size):
    a, x = make_pair((size, 90), "float64")
    assert_equal(x @ x.t(), a @ a.T)
    assert_equal(x.t() @ x, a.T @ a)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [3, 100])
def test_overflow_is_silent_and_leaves_numpy_silent(size):
    x = cygrad.full((size, size), 1e30)
    with np.errstate(all="raise"):
        product = (x @ x).numpy()
        np.ones(3) + 1
    assert np.isposinf(product).all()


def test_numpy_keeps_its_blas_threads():
    x = cygrad.ones(300, 300)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        x @ x
        assert threadpoolctl.threadpool_info() == before
