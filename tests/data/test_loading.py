from collections import namedtuple

import numpy as np
import pytest

import cygrad as torch
from cygrad.utils import data
from cygrad.utils.data import _collate, default_collate

Pair = namedtuple("Pair", "left right")


def lists(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"batch_size": 2}, [[0, 1], [2, 3], [4]]),
        ({"batch_size": 2, "drop_last": True}, [[0, 1], [2, 3]]),
        ({"sampler": [4, 0]}, [[4], [0]]),
        ({"batch_sampler": [[3, 1], [2]]}, [[3, 1], [2]]),
        ({"batch_size": None}, [0, 1, 2, 3, 4]),
        ({"batch_size": 3, "collate_fn": np.sum}, [3, 7]),
    ],
)
def test_batches(options, expected):
    loader = data.DataLoader(np.arange(5), **options)
    assert lists(loader) == expected
    assert len(loader) == len(iter(loader)) == len(expected)


def test_shuffling_differs_by_epoch_and_repeats_by_seed():
    loader = data.DataLoader(range(30), 30, shuffle=True)
    torch.manual_seed(1)
    first, second = lists(loader), lists(loader)
    torch.manual_seed(1)
    assert first == lists(loader) != second
    assert sorted(first[0]) == list(range(30))


def test_tensor_datasets_batch_as_their_samples_do():
    whole = data.TensorDataset(torch.randn(3, 9).t(), torch.arange(9))
    for dataset in (whole, data.Subset(data.Subset(whole, [8, 6, 4, 2]), [3, -2, 0])):
        for fast, slow in zip(
            *(data.DataLoader(d, 2) for d in (dataset, list(dataset))), strict=True
        ):
            assert [each.tolist() for each in fast] == [each.tolist() for each in slow]
            assert fast[0].is_contiguous()


def test_collation_keeps_the_structure():
    sample = {"a": Pair(1, 0.5), "b": (np.ones(2, "float32"), "text"), "c": [True, np.int8(3)]}
    batch = data.default_collate([sample, sample])
    assert (batch["a"].left.dtype, batch["a"].right.dtype) == (torch.int64, torch.float64)
    assert (batch["b"][0].shape, batch["b"][0].dtype) == ((2, 2), torch.float32)
    assert batch["b"][1] == ("text", "text")
    assert [each.dtype for each in batch["c"]] == [torch.bool, torch.int8]


@pytest.mark.parametrize(
    ("batch", "error"),
    [
        ([[1], [1, 2]], RuntimeError),
        ([np.ones(1), np.ones(2)], RuntimeError),
        ([None], TypeError),
        ([np.array(["a"])], TypeError),
    ],
)
def test_collation_refuses(batch, error):
    with pytest.raises(error):
        data.default_collate(batch)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"shuffle": True, "sampler": [0]},
        {"batch_size": 2, "batch_sampler": [[0]]},
        {"batch_size": None, "drop_last": True},
        {"num_workers": -1},
        {"persistent_workers": True},
    ],
)
def test_contradictory_options(options):
    with pytest.raises(ValueError, match=next(reversed(options))):
        data.DataLoader(range(3), **options)


def test_stop_iteration_in_a_dataset_does_not_end_the_epoch():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data.DataLoader(range(3), collate_fn=lambda _: next(iter(()))))


def test_combined_datasets():
    joined = data.ConcatDataset([[0, 1], [], [2]]) + range(3, 5)
    assert (list(joined), joined[-3], len(joined)) == ([0, 1, 2, 3, 4], 2, 5)
    (batch,) = data.DataLoader(data.StackDataset(x=[1, 2], y=[3, 4]), 2)
    assert (batch["x"].tolist(), batch["y"].tolist()) == ([1, 2], [3, 4])


@pytest.mark.parametrize("lengths", [[4, 3, 3], [1 / 3] * 3])
def test_random_split_deals_each_sample_once(lengths):
    parts = data.random_split(range(10), lengths)
    assert [len(part) for part in parts] == [4, 3, 3]
    assert sorted(sample for part in parts for sample in part) == list(range(10))
    with pytest.raises(ValueError, match="add up"):
        data.random_split(range(10), lengths[1:])


def test_samplers():
    assert sorted(data.RandomSampler(range(3), num_samples=6)) == [0, 0, 1, 1, 2, 2]
    assert set(data.RandomSampler(range(3), True, 5000)) == {0, 1, 2}
    assert sorted(data.SubsetRandomSampler([7, 5])) == [5, 7]
    assert list(data.WeightedRandomSampler([0, 2, 0], 3)) == [1, 1, 1]


def test_distributed_shares():
    def shares(**options):
        return [list(data.DistributedSampler(range(5), 2, rank, **options)) for rank in (0, 1)]

    assert shares(shuffle=False) == [[0, 2, 4], [1, 3, 0]]
    assert shares(shuffle=False, drop_last=True) == [[0, 2], [1, 3]]
    assert {index for share in shares() for index in share} == set(range(5))


def test_a_class_can_join_the_default_collation(monkeypatch):
    rule = lambda batch, collate_fn_map: sum(batch)  # noqa: E731
    monkeypatch.setitem(_collate.default_collate_fn_map, complex, rule)
    assert default_collate([{"z": 1j}, {"z": 2j}]) == {"z": 3j}
