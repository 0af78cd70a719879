"""Sources that are chosen by a ratio, against whole-number arithmetic."""

import itertools

import numpy as np
import pytest

import cygrad as torch
import cygrad.nn.functional as F

MODES = {"nearest": 0, "nearest-exact": 1}
each_dtype = pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.float16, torch.float32, torch.float64], ids=str
)


def sources(old, new, mode, count):
    return ((2 * np.arange(count) + MODES[mode]) * old // (2 * new)).tolist()


@pytest.mark.parametrize("mode", MODES)
def test_every_pair_of_sizes(mode):
    for old, new in itertools.product(range(1, 30), range(1, 100)):
        found = F.interpolate(torch.arange(old).double().view(1, 1, -1), new, mode=mode)
        assert found.view(-1).tolist() == sources(old, new, mode, new)


@each_dtype
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_sizes_and_decimal_factors_in_every_dtype(dtype, mode, dims):
    ones = (1,) * (dims - 1)
    x = torch.arange(60).to(dtype).view(1, 1, *ones, -1)
    found = F.interpolate(x[..., :6], (*ones, 74), mode=mode)
    assert found.view(-1).tolist() == sources(6, 74, mode, 74)
    for tenths in range(1, 60):
        found = F.interpolate(x, None, (*ones, tenths / 10), mode).view(-1).tolist()
        assert found == sources(10, tenths, mode, len(found))


def test_a_signal_too_long_for_single_precision():
    old, new = 100_003, 30_011
    found = F.interpolate(torch.arange(old).float().view(1, 1, -1), new)
    assert found.view(-1).tolist() == sources(old, new, "nearest", new)


def test_areas_and_adaptive_windows():
    for old, new in itertools.product((6, 14, 49), (21, 49, 74)):
        x, edges = torch.arange(old).double().view(1, 1, -1), np.arange(new + 1) * old
        first, last = edges[:-1] // new, -(-edges[1:] // new) - 1
        assert F.adaptive_max_pool1d(x, new).view(-1).tolist() == last.tolist()
        np.testing.assert_allclose(F.interpolate(x, new, mode="area")[0, 0], (first + last) / 2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_a_grid_between_two_pixels_takes_the_even_one(dtype):
    x = torch.arange(24).to(dtype).view(1, 1, 1, -1)
    across = torch.arange(-3, 4).to(dtype) / 4
    grid = torch.stack([across, across * 0], -1).view(1, 1, -1, 2)
    found = F.grid_sample(x, grid, "nearest", align_corners=False)
    assert found.view(-1).tolist() == [2, 6, 8, 12, 14, 18, 20]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_fractional_windows_that_start_on_whole_numbers(dtype):
    for length, count in [*((n, k) for n in range(4, 60) for k in range(2, n, 3)), (3000, 2500)]:
        x, offsets = torch.zeros(1, 1, 2, length, dtype=dtype), torch.zeros(1, 1, 2, dtype=dtype)
        found = F.fractional_max_pool2d(x, (1, 2), (1, count), None, True, offsets)[1] - length
        assert found.view(-1).tolist() == [i * (length - 2) // (count - 1) for i in range(count)]
