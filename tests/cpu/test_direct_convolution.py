"""Convolution on padded lines, against products with columns, which BLAS always gets."""

import numpy as np
import pytest

import cygrad
import cygrad.nn.functional as F
from cygrad._backends.cpu import backend

pytestmark = pytest.mark.skipif(
    backend.instruction_set() == "baseline", reason="direct convolution needs AVX2"
)


def draw(seed, dtype):
    """A layer, its inputs and its gradient. Filters are few, which suits the lines."""
    rng = np.random.default_rng(seed)
    rank, transposed = 1 + seed % 3, seed % 2

    def each_dim(low, high):
        return rng.integers(low, high + 1, rank)

    kernel, stride, dilation = each_dim(1, 4), each_dim(1, 3), each_dim(1, 2)
    reach = (kernel - 1) * dilation
    padding, groups = each_dim(0, reach + 2), int(rng.integers(1, 3))
    size = each_dim(*[(100, 3000), (15, 60), (7, 14)][rank - 1]) + reach
    wide, narrow = (int(rng.integers(2, 14)) for _ in range(2))
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    if transposed:
        options["output_padding"] = each_dim(0, stride - 1)
        size = size // stride + padding
    options = {name: value.tolist() for name, value in options.items()}
    function = getattr(F, f"conv{'_transpose' * transposed}{rank}d")
    channels = (narrow, wide) if transposed else (wide, narrow)
    shapes = [
        (rng.integers(1, 4), groups * channels[0], *size),
        (groups * narrow, wide, *kernel),
        (groups * channels[1],),
    ]
    # Small whole numbers make every sum exact, in any order.
    inputs = [rng.integers(-2, 3, shape).astype(dtype) for shape in shapes]

    def layer(*tensors):
        return function(*tensors, groups=groups, **options)

    shape = layer(*map(cygrad.tensor, inputs)).shape
    return layer, inputs, rng.integers(-2, 3, shape).astype(dtype)


def assert_both_ways_agree(layer, inputs, grad):
    def outcome(on_lines):
        before = backend.multiply_in_blocks(on_lines)
        try:
            leaves = [cygrad.tensor(each, requires_grad=True) for each in inputs]
            output = layer(*leaves)
            return output, *cygrad.autograd.grad(output, leaves[:2], cygrad.tensor(grad))
        finally:
            backend.multiply_in_blocks(before)

    for found, expected in zip(outcome(True), outcome(False), strict=True):
        np.testing.assert_array_equal(found.numpy(force=True), expected.numpy(force=True))


@pytest.mark.parametrize("seed", range(90))
def test_values_and_gradients(seed):
    assert_both_ways_agree(*draw(seed, [np.float32, np.float64, np.float16][seed // 6 % 3]))


@pytest.mark.parametrize("spoilt", range(3), ids=["input", "weight", "gradient"])
@pytest.mark.parametrize("seed", range(12))
def test_an_infinity_does_not_meet_the_gaps(seed, spoilt):
    layer, inputs, grad = draw(seed, np.float32)
    values = [*inputs[:2], grad][spoilt]
    values.flat[0] = values.flat[-1] = np.inf
    assert_both_ways_agree(layer, inputs, grad)
