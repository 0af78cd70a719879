"""Matrix products agree with the CPU's, whichever of cuBLAS and our own kernel computes them."""

import numpy as np
import pytest

from .support import DTYPES, assert_agree, buffer_of, direct, sample

LAYOUTS = {
    "plain": lambda made, b, m, n: made((b, m, n)),
    "transposed": lambda made, b, m, n: made((b, n, m)).mT,
    "padded": lambda made, b, m, n: made((b, m + 1, n + 3))[:, 1:, 1 : n + 1],
    "gapped": lambda made, b, m, n: made((b, m, 2 * n))[..., ::2],
    "reversed": lambda made, b, m, n: made((b, m, n))[::-1, ::-1],
    "one matrix": lambda made, b, m, n: np.broadcast_to(made((m, n)), (b, m, n)),
    "one row": lambda made, b, m, n: np.broadcast_to(made((n,)), (b, m, n)),
    "batch inside": lambda made, b, m, n: made((m, b, n)).swapaxes(0, 1),
}
# Batch, rows, depth, columns. A depth of 70 goes to cuBLAS.
SHAPES = [(1, 5, 70, 9), (3, 6, 70, 4), (2, 1, 70, 5), (2, 5, 70, 1), (1, 1, 70, 1), (3, 4, 5, 6)]


def check(gpu, left, right):
    out = sample((*left.shape[:2], right.shape[2]), left.dtype)
    assert_agree(gpu, direct.matmul, out, left, right, slack=1 if left.dtype == "f2" else 16)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_layouts(gpu, dtype, shape):
    batch, rows, depth, columns = shape
    for first in LAYOUTS.values():
        for second in LAYOUTS.values():
            left = first(lambda size: sample(size, dtype, 1), batch, rows, depth)
            check(gpu, left, second(lambda size: sample(size, dtype, 2), batch, depth, columns))


@pytest.mark.parametrize("shape", [(2, 3, 0, 4), (0, 3, 70, 4), (1, 0, 70, 4), (1, 800, 1, 700)])
def test_degenerate_shapes(gpu, shape):
    batch, rows, depth, columns = shape
    check(gpu, sample((batch, rows, depth), "f4", 1), sample((batch, depth, columns), "f4", 2))


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind == "c"], ids=str)
def test_complex_numbers_aligned_only_to_their_parts(gpu, dtype):
    parts = sample(2 * 3 * 70, np.finfo(dtype).dtype, shift=1)
    left = parts.view(dtype).reshape(1, 3, 70)
    assert (left.ctypes.data - buffer_of(left).ctypes.data) % dtype.itemsize
    check(gpu, left, left.mT)
