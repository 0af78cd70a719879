"""Arrays of small whole numbers, so that results are exact, in every kind of layout."""

import numpy as np

import cygrad

REAL_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
DTYPES = (*REAL_DTYPES, "complex64", "complex128")
LAYOUTS = ("contiguous", "transposed", "reversed", "every_other", "padded", "broadcast")


def make_array(shape, dtype, layout="contiguous", seed=0):
    rng = np.random.default_rng(seed)

    def draw(*size):
        values = rng.integers(-4, 5, size)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * rng.integers(-4, 5, size)
        return values.astype(dtype)

    *outer, inner = shape
    if layout == "transposed":
        return draw(*reversed(shape)).T
    if layout == "reversed":
        return np.flip(draw(*shape))
    if layout == "every_other":
        return draw(*outer, 2 * inner)[..., ::2]
    if layout == "padded":
        return draw(*outer, inner + 3)[..., 1 : inner + 1]
    if layout == "broadcast":
        row = draw(inner)
        return np.lib.stride_tricks.as_strided(row, shape, (0,) * len(outer) + row.strides)
    return draw(*shape)


def make_pair(shape, dtype, layout="contiguous", seed=0):
    """An array, and a tensor on the same memory."""
    array = make_array(shape, dtype, layout, seed)
    return array, cygrad.from_numpy(array)


def assert_equal(tensor, expected):
    np.testing.assert_array_equal(tensor.detach().numpy(), expected, strict=True)
