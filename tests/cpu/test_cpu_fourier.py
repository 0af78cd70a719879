"""The kernel for many lines, beside NumPy's transforms."""

import numpy as np
import pytest

import cygrad as torch

SHAPES = [(1, 1), (2, 2), (3, 5), (9, 12), (16, 64), (20, 75), (3, 40, 18), (8, 1024), (9, 14)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_transforms(name, shape, dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    values = real if name == "rfftn" else real + 1j * imaginary
    cases = ((-1,), "backward"), ((-2,), "forward"), ((-2, -1), "ortho"), ((-1, 0), "backward")
    for dims, norm in cases:
        lengths = [shape[dim] for dim in dims]
        found = getattr(torch.fft, name)(torch.tensor(values), lengths, dims, norm).numpy()
        wide = values.astype(np.promote_types(values.dtype, "float64"))
        expected = getattr(np.fft, name)(wide, lengths, dims, norm)
        assert abs(found - expected).max() <= 4 * np.finfo(dtype).eps * abs(expected).max()


def test_a_nan_stays_in_its_line():
    values = torch.ones(20, 16)
    values[3, 5] = np.nan
    assert torch.fft.rfft(values).isnan().any(1).nonzero().tolist() == [[3]]
