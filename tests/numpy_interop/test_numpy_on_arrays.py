"""Every sample call of NumPy on `cygrad.numpy`'s arrays, whose dtypes must be NumPy's exactly."""

import warnings

import numpy as np
import pytest
from numpy_samples import SAMPLES, as_function

import cygrad.numpy as cnp


def assert_same(found, expected, tolerance):
    if isinstance(expected, (tuple, list)):
        assert isinstance(found, type(expected))
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs, tolerance)
    elif isinstance(found, cnp.ndarray):
        assert (found.shape, found.dtype) == (np.shape(expected), np.asarray(expected).dtype)
        np.testing.assert_allclose(np.array(found.detach()), expected, tolerance, tolerance)
    else:
        np.testing.assert_equal(found, expected)


def narrowed(array):
    return array.astype({"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype))


@pytest.mark.parametrize("sample", SAMPLES)
def test_against_numpy(sample):
    function, doubles = as_function(sample)
    singles = [narrowed(each) for each in doubles]
    cases = [(doubles, 1e-9), (singles, 1e-3)]
    if "polydiv" not in sample:  # NumPy's remainder would keep errors of rounding as terms.
        cases.append((singles[:1] + doubles[1:], 1e-3))
    for arrays, tolerance in cases:
        with warnings.catch_warnings(action="ignore"):
            expected = function(*(each.copy() for each in arrays))
            for tracks in (True, False):
                ours = [cnp.array(x, requires_grad=tracks and x.dtype.kind in "fc") for x in arrays]
                assert_same(function(*ours), expected, tolerance)
                assert [x.detach().tobytes() for x in ours] == [x.tobytes() for x in arrays]
