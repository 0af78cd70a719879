"""The stand-in refuses what CuPy refuses, and is silent where CuPy is."""

import numpy as np
import pytest

REFUSED = {
    "a name that only NumPy has": lambda xp, x: xp.vecdot(x, x),
    "a keyword that only NumPy has": lambda xp, x: xp.sum(x, where=True),
    "a method's keyword": lambda xp, x: x.max(initial=0),
    "a ufunc's keyword": lambda xp, x: xp.add(x, x, where=True),
    "a ufunc's method": lambda xp, x: xp.maximum.accumulate(x),
    "a list for a ufunc": lambda xp, x: xp.add(x, [1, 2, 3]),
    "a host operand": lambda xp, x: x + np.ones(3),
    "a host operand first": lambda xp, x: np.ones(3) + x,
    "NumPy's function": lambda xp, x: np.sort(x),
    "a kind of sort": lambda xp, x: xp.argsort(x, kind="quicksort"),
    "a scatter of bytes": lambda xp, x: xp.add.at(x.astype("i1"), xp.arange(2), 1),
    "a read-only flag": lambda xp, x: x.flags.writeable,
    "an overlapping copy": lambda xp, x: x.__setitem__(np.s_[1:], x[:-1]),
    "errstate": lambda xp, x: xp.errstate(all="ignore"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refuses(gpu, case):
    xp = gpu.array_module()
    x = xp.asarray([3.0, 1.0, 2.0])
    with pytest.raises((TypeError, AttributeError, ValueError)):
        REFUSED[case](xp, x)


def test_results_are_arrays_and_indices_wrap(gpu):
    xp = gpu.array_module()
    x = xp.asarray([3.0, 1.0, 2.0])
    assert isinstance(x.sum(), xp.ndarray)
    assert xp.argsort(x).tolist() == [1, 2, 0]
    assert x[xp.asarray([4, -1])].tolist() == xp.take(x, xp.asarray([4, -1])).tolist() == [1, 2]
    element = x[1]
    element += 5
    assert x.tolist() == [3, 6, 2]


def test_a_singular_matrix_raises_only_on_request(gpu):
    import cupyx

    xp = gpu.array_module()
    assert np.isnan(xp.linalg.inv(xp.zeros((2, 2))).get()).all()
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        xp.linalg.inv(xp.zeros((2, 2)))


def test_results_differ_from_numpys_as_cupys_do(gpu):
    xp = gpu.array_module()
    tiny, matrix = xp.asarray(np.float32([1e-40, 1])), xp.ones((2, 3))
    assert (tiny * 1).tolist() == tiny.astype("f8").tolist() == (tiny != 0).tolist() == [0, 1]
    assert tiny.copy().tolist()[0] > 0
    assert xp.argsort(xp.asarray([1.0, -np.nan, np.nan])).tolist() == [1, 0, 2]
    assert not xp.cumsum(matrix, 0).flags.c_contiguous
    assert not xp.argsort(matrix, 0).flags.c_contiguous
    with pytest.raises(RuntimeError, match="aligned"):
        xp.fft.rfftn(xp.ones(5)[1:])
