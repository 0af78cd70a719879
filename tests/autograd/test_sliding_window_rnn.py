"""The sliding-window example learns, and holds no more as it goes."""

import itertools
import weakref

import numpy as np
import pytest

import cygrad as torch
from examples import sliding_window_rnn
from tests.autograd.helpers import no_collector

pytestmark = pytest.mark.beyond_torch


def test_it_learns():
    torch.manual_seed(0)
    losses = list(itertools.islice(sliding_window_rnn.losses(), 1500))
    assert np.mean(losses[10:30]) > 0.5
    assert np.mean(losses[-20:]) < 0.1


def test_only_the_inputs_of_one_window_stay_alive(monkeypatch):
    memories = []

    def watched_randn(*shape):
        array = np.random.default_rng(len(memories)).normal(size=np.ravel(shape)).astype("float32")
        memories.append(weakref.ref(array))
        return torch.from_numpy(array)

    monkeypatch.setattr(torch, "randn", watched_randn)
    with no_collector():
        training = sliding_window_rnn.losses()
        for _ in range(100):
            next(training)
        assert sum(memory() is not None for memory in memories) == sliding_window_rnn.WINDOW
