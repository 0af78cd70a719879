"""Where CuPy's results differ from NumPy's, as its source shows."""

from contextlib import contextmanager

import numpy as np

# These only move elements, or are not compiled by CuPy, so they keep float32's denormals.
KEEPING = """
    copy flatten ravel reshape swapaxes transpose diagonal repeat squeeze view item tolist asarray
    ascontiguousarray broadcast_to concatenate stack take tile tril triu where moveaxis full_like
    sort argsort lexsort
""".split()  # noqa: SIM905


def _denormals(array):
    """The parts of an array that are float32, each with where it is denormal."""
    if getattr(array, "dtype", None) in (np.float32, np.complex64):
        for part in (array.real, array.imag) if array.dtype.kind == "c" else (array,):
            if (where := (abs(part) < 2.0**-126) & (part != 0)).any():
                yield part, where


def flushed(result):
    """What a kernel that was compiled with -ftz=true would have written."""
    if isinstance(result, tuple):
        return tuple(map(flushed, result))
    if isinstance(result, np.generic):
        result = np.array(result)
    for part, where in _denormals(result):
        part[where] *= 0
    return result


@contextmanager
def read_as_flushed(arrays):
    """Denormals are zeros inside the block, except in the arrays that it has listed as written."""
    kept = [(x, part, where, part[where]) for x in arrays for part, where in _denormals(x)]
    written = []
    for _, part, where, _ in kept:
        part[where] *= 0
    try:
        yield written
    finally:
        for array, part, where, values in kept:
            if not any(array is each for each in written):
                part[where] = values


def _rolled(result, axis):
    """CuPy works along the last axis, and hands back a view."""
    return np.moveaxis(np.moveaxis(result, axis, -1).copy(), -1, axis)


def argsort(a, axis=-1):
    keys = a
    if a.dtype.kind == "f" and a.ndim == 1:  # A radix sort, in which a negative NaN comes first.
        keys = np.where(np.isnan(a) & np.signbit(a), -np.inf, a)
    return _rolled(np.argsort(keys, axis, kind="stable"), axis)


def sort(a, axis=-1):
    return _rolled(np.take_along_axis(a, argsort(a, axis), axis), axis)


def argpartition(a, kth, axis=-1):
    """It compares with a bare `<`, so a NaN may land anywhere."""
    return _rolled(np.argpartition(np.where(a != a, 0, a), kth, axis), axis)


def scan(name):
    def running(a, axis=None, dtype=None):
        return _rolled(getattr(np, name)(a, axis, dtype), axis or 0)

    return running


def fourier(name):
    def transform(a, s=None, axes=None, norm=None):
        if a.dtype.kind == "f" and a.flags.c_contiguous and a.ctypes.data % (2 * a.itemsize):
            raise RuntimeError("CUFFT_INVALID_VALUE: a real input must be aligned as complex")
        result = getattr(np.fft, name)(a, s, axes, norm)
        is_scaled = norm == "ortho" or (norm == "forward") != name.startswith("i")
        return flushed(result) if is_scaled else result

    return transform


REFERENCES = {
    **{each.__name__: each for each in (sort, argsort, argpartition)},
    **{name: scan(name) for name in ("cumsum", "cumprod")},
    **{name: fourier(name) for name in ("fftn", "ifftn", "rfftn", "irfftn")},
}
