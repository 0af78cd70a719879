import numpy as np
import pytest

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
    threadpoolctl = pytest.importorskip("threadpoolctl")
    x = cygrad.ones(300, 300)
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        x @ x
        assert threadpoolctl.threadpool_info() == before
