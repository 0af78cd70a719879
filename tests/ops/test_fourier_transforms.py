"""Transforms, spectrograms and windows against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.fft
from scipy.signal import windows

import cygrad as torch
from cygrad import fft
from tests.ops.matrices import DEVICE, assert_close, put, random


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
@pytest.mark.parametrize("norm", [None, "forward", "ortho"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_transforms(name, norm, dtype):
    x = random(4, 3, 5, dtype=dtype)
    x = x.real if name in ("rfft", "ihfft") else x
    calls = [("", None, -1), ("", 7, 0), ("", 2, 2), ("2", (2, 6), (2, 0)), ("n", None, None)]
    for suffix, lengths, dims in calls:
        tensor = put(x)
        found = getattr(fft, name + suffix)(tensor, lengths, dims, norm)
        assert_close(found, getattr(scipy.fft, name + suffix)(x, lengths, dims, norm))
        assert_close(tensor, x)


def test_integers_and_empty_batches():
    assert_close(fft.fft(put([1, 1])), np.complex64([2, 0]))
    assert fft.rfft(put(np.ones((0, 4)))).shape == (0, 3)
    assert fft.irfft(put(np.ones((0, 3)))).shape == (0, 4)


@pytest.mark.parametrize("n", [1, 4, 5])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        expected = getattr(np.fft, name)(n, 0.5)
        assert_close(getattr(fft, name)(n, 0.5, device=DEVICE), expected.astype(np.float32))
        assert_close(getattr(fft, name)(n, 0.5, out=put(np.empty(0))), expected)
    assert_close(fft.fftshift(put(random(3, n))), np.fft.fftshift(random(3, n)))
    assert_close(fft.ifftshift(put(random(3, n)), 1), np.fft.ifftshift(random(3, n), 1))


@pytest.mark.parametrize("name", ["bartlett", "blackman", "hamming", "hann", "kaiser"])
@pytest.mark.parametrize("length", [0, 1, 2, 7])
@pytest.mark.parametrize("periodic", [False, True])
def test_windows(name, length, periodic):
    expected = getattr(windows, name)(length, *[12] * (name == "kaiser"), sym=not periodic)
    make = getattr(torch, f"{name}_window")
    assert_close(make(length, periodic, dtype=torch.float64, device=DEVICE), expected)


def test_stft_is_the_transform_of_each_frame():
    x, window = random(20), random(4)
    padded = np.pad(x, 4, "reflect")
    frames = [padded[start : start + 8] * np.pad(window, 2) for start in range(0, 21, 3)]
    assert_close(put(x).stft(8, 3, 4, put(window), return_complex=True), np.fft.rfft(frames).T)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("normalized", [False, True])
def test_istft_undoes_stft(dtype, normalized):
    x = random(2, 21, dtype=dtype)
    options = {"window": put(windows.hann(6, False)), "win_length": 6, "normalized": normalized}
    spectrum = torch.stft(put(x), 8, return_complex=True, **options)
    found = torch.istft(spectrum, 8, length=21, return_complex=x.dtype.kind == "c", **options)
    assert_close(found, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fft.fft(x, 0), "number of data points"),
        (lambda x: fft.irfft(x[:, :1]), "number of data points"),
        (lambda x: fft.fft(x, norm="both"), "normalization"),
        (lambda x: fft.fftn(x, dim=(0, -2)), "multiple times"),
        (lambda x: fft.fftn(x, (2,), (0, 1)), "same length"),
        (lambda x: fft.rfft(x * 1j), "real input"),
        (lambda x: fft.fft(x.half()), "dtype"),
        (lambda x: torch.stft(x, 4), "return_complex"),
        (lambda x: torch.istft(x * 1j, 4, window=x[0] * 0), "uncovered"),
        (lambda x: torch.hann_window(-1), "non-negative"),
        (lambda x: torch.hann_window(3, dtype=torch.int64), "floating point"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(put(np.ones((3, 4))))


def test_a_large_batch_is_transformed_in_blocks():
    x = np.random.default_rng(0).normal(size=(301, 5, 1000))
    half = fft.rfft(put(x))
    np.testing.assert_allclose(half.numpy(force=True), np.fft.rfft(x), atol=1e-10)
    np.testing.assert_allclose(fft.irfft(half).numpy(force=True), x, atol=1e-12)
