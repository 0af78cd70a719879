"""Subscripts, for reading and writing, against NumPy."""

import numpy as np
import pandas as pd
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf

VALUES = np.arange(24.0).reshape(2, 3, 4)
s = np.s_
VIEWS = [s[1], s[-1, 2, -4], s[()], s[...], s[None, ..., None, 1], s[:, 1:9, ::2], s[2:1]]
VIEWS += [s[::-1, :, 3:0:-2], s[np.int8(1)], s[: 2**70]]
COPIES = [s[[1, 0]], s[:, [0, -1], [1, 3]], s[[0, 1], :, [3, 0]], s[..., [[0], [2]], [1, 2]]]
COPIES += [s[:, [2], None, [1, 2]], s[[]], s[True], s[False], s[:, [True, False, True]]]
COPIES += [s[VALUES % 5 == 0], s[VALUES[..., 0] > 6, 1:], s[np.array([1, 0], np.int32)]]
keys = pytest.mark.parametrize("key", VIEWS + COPIES, ids=range(len(VIEWS + COPIES)))


@keys
def test_reading(key):
    x = torch.tensor(VALUES)
    np.testing.assert_array_equal(x[key].numpy(), VALUES[key], strict=True)
    assert (x[key]._base is x) == any(key is each for each in VIEWS)


@keys
def test_writing_and_its_gradients(key):
    old = torch.tensor(VALUES, requires_grad=True)
    new = torch.tensor(np.array(-VALUES[key]), requires_grad=True)
    x, expected, kept = old.clone(), VALUES.copy(), VALUES.copy()
    x[key] = new
    expected[key], kept[key] = -VALUES[key], 0
    x.backward(torch.tensor(VALUES))
    assert x.tolist() == expected.tolist()
    assert (old.grad.tolist(), new.grad.tolist()) == (kept.tolist(), VALUES[key].tolist())


@keys
def test_writing_a_number(key):
    x, expected = torch.tensor(VALUES), VALUES.copy()
    x[key] = expected[key] = -1
    assert x.tolist() == expected.tolist()


def test_an_integer_is_applied_before_the_index_tensors():
    assert torch.tensor(VALUES)[1, :, [0, 2]].tolist() == VALUES[1][:, [0, 2]].tolist()


def test_a_short_list_of_tensors_is_a_tuple():
    assert torch.tensor(VALUES)[[torch.tensor(1), torch.tensor(2)]].tolist() == [20, 21, 22, 23]


def test_one_value_under_a_mask_is_converted():
    x, value = torch.zeros(3), torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    x[torch.tensor([True, False, True])] = value
    x.sum().backward()
    assert (x.tolist(), value.grad.item()) == ([2, 0, 2], 2)


def test_an_overlapping_source_is_read_before_it_is_written():
    x = torch.arange(4)
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2]
    x[[3, 2, 1, 0]] = x
    assert x.tolist() == [2, 1, 0, 0]


@pytest.mark.parametrize(
    "key",
    [2, -3, 2**70, 1.0, "a", s[0, 0, 0, 0], [0, 2], [0.0], [True] * 3, s[[0, 1], [0, 1, 2]]],
    ids=str,
)
def test_a_bad_key_is_refused_before_anything_is_written(key):
    x = torch.tensor(VALUES)
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = -1
    assert x.tolist() == VALUES.tolist()


def test_element_read_several_times_collects_every_gradient():
    x = leaf([5, 6, 7])
    x[[2, 0, -1, 2]].backward(const([1, 10, 100, 1000]))
    check(x.grad, [10, 0, 1101])


@pytest.mark.beyond_torch
def test_value_overwritten_by_a_repeated_index_gets_no_gradient():
    values = leaf([3, 4, 5])
    out = const([0, 0])
    out[[1, 0, 1]] = values
    out.backward(const([10, 100]))
    check(values.grad, {3: [100, 10, 0], 5: [0, 10, 100]}[out[1].item()])


@pytest.mark.beyond_torch
def test_slice_with_a_negative_step_is_differentiable():
    x = leaf([1, 2, 3, 4])
    y = x[::-2]
    y.backward(const([10, 100]))
    check(y, [4, 2])
    check(x.grad, [0, 100, 0, 10])


def test_nonzero_static_pads_and_cuts():
    x = torch.tensor([[0, 2], [3, 0]])
    assert x.nonzero_static(size=3).tolist() == [[0, 1], [1, 0], [-1, -1]]
    assert x.nonzero_static(size=1).tolist() == [[0, 1]]


@pytest.mark.parametrize("kind", [np.uint16, np.uint32, np.uint64])
def test_unsigned_numbers_index_and_compute(kind):
    x, index = torch.arange(4.0), np.array([3, 1], kind)
    assert x[index].tolist() == x[list(index)].tolist() == [3, 1]
    assert x[kind(2)] == torch.tensor(kind(2)) == 2
    assert (x[:2] * index).tolist() == [0, 1]
    x[index] = index * 2
    assert x.tolist() == [0, 2, 2, 6]


def test_pandas_indexes():
    x, series = torch.arange(3.0), pd.Series([2, 0, 1], index=[9, 8, 7])
    assert x[series].tolist() == [2, 0, 1]
    assert x[series > 0].tolist() == [0, 2]
    x[:] = series
    assert x.tolist() == [2, 0, 1]
