"""Data as users have it: unsigned arrays, pandas, and lists of results."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest

import cygrad as torch

MAKERS = [torch.tensor, torch.as_tensor, torch.from_numpy, torch.asarray]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("kind", "largest"), [("u2", 2**16 - 1), ("u4", 2**32 - 1), ("u8", 2**64 - 1)]
)
def test_unsigned_arrays_keep_their_values(make, kind, largest):
    assert make(np.array([[0, largest]], kind)).tolist() == [[0, largest]]


@pytest.mark.parametrize("kind", [np.uint16, np.uint32, np.uint64])
def test_unsigned_numbers_index_and_compute(kind):
    x, index = torch.arange(4.0), np.array([3, 1], kind)
    assert x[index].tolist() == x[list(index)].tolist() == [3, 1]
    assert x[kind(2)] == torch.tensor(kind(2)) == 2
    assert (x[:2] * index).tolist() == [0, 1]
    x[index] = index * 2
    assert x.tolist() == [0, 2, 2, 6]


def test_unsigned_arrays_are_shared():
    array = np.ones(2, np.uint16)
    torch.from_numpy(array).add_(1)
    assert array.tolist() == [2, 2]
    assert torch.tensor(np.array([2**63], np.uint64), dtype=torch.float64).item() == 2.0**63


@pytest.mark.parametrize("make", [torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor])
def test_pandas_converts_by_position(make):
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}, index=[7, 5])
    assert make(frame).tolist() == [[1, 3], [2, 4]]
    assert make([frame.a, frame.b]).tolist() == [[1, 2], [3, 4]]
    assert make(frame.a).add_(1).tolist() == [2, 3]
    assert frame.a.tolist() == [1, 2]
    assert make(pd.Series([[1, 2], np.array([3, 4])])).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(TypeError, match="str"):
        make(frame.assign(b="text"))


def test_pandas_indexes():
    x, series = torch.arange(3.0), pd.Series([2, 0, 1], index=[9, 8, 7])
    assert x[series].tolist() == [2, 0, 1]
    assert x[series > 0].tolist() == [0, 2]
    x[:] = series
    assert x.tolist() == [2, 0, 1]


@pytest.mark.parametrize("make", [torch.as_tensor, torch.asarray])
def test_a_list_of_results_keeps_its_graph(make):
    def rotation(t):
        return make([[t.cos(), -t.sin()], [0, t.reshape(1) * 2]])

    t = torch.tensor(0.3, dtype=torch.float64, requires_grad=True)
    assert rotation(t).requires_grad
    assert torch.autograd.gradcheck(rotation, t, check_forward_ad=True)
    assert torch.vmap(rotation)(torch.ones(3))[:, 1, 1].tolist() == [2] * 3
    assert make([t, 1], dtype=torch.float32).dtype is torch.float32


@pytest.mark.parametrize("make", [torch.tensor, torch.Tensor, torch.ones(1).new_tensor])
def test_a_copy_warns_that_it_drops_the_graph(make):
    results = list(torch.ones(2, requires_grad=True) * 2)
    with pytest.warns(UserWarning, match="drops its gradient"):
        assert not make(results).requires_grad
    with warnings.catch_warnings(action="error"), torch.no_grad():
        assert make(results).tolist() == [2, 2]


def test_copying_a_tensor_warns():
    with pytest.warns(UserWarning, match="copy construct"):
        torch.tensor(torch.ones(1))


def test_a_nest_that_stands_for_too_much_is_refused():
    with pytest.raises(MemoryError):
        torch.tensor(functools.reduce(lambda inner, _: [inner] * 8, range(15), 1.0))


def test_a_size_hashes_like_a_tuple():
    shape = torch.ones(2, 3).shape
    for size in (shape, shape[:], torch.Size([2, 3]), shape[:1] + (3,)):  # noqa: RUF005
        assert {(2, 3): 1}.get(size) == 1
