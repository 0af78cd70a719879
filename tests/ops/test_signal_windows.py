"""`signal.windows`."""

import pytest

import cygrad
from cygrad.signal import windows
from cygrad.testing import assert_close


def test_windows():
    assert_close(windows.hann(8, sym=False), cygrad.hann_window(8))
    assert_close(windows.kaiser(7, beta=3.0), cygrad.kaiser_window(7, False, 3.0))
    assert_close(windows.general_cosine(6, a=[0.54, 0.46]), windows.hamming(6))
    assert_close(windows.gaussian(3, std=2.0), cygrad.tensor([-1 / 8, 0, -1 / 8]).exp())
    assert_close(windows.exponential(3, center=0, sym=False), (-cygrad.arange(3.0)).exp())
    with pytest.raises(ValueError, match="std"):
        windows.gaussian(3, std=0)
