"""The generator is Philox4x32-10, and its distributions are the ones asked for."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

from .support import BITS, NORMAL, UNIFORM, buffer_of, direct, mirror, sample


def draw(gpu, kind, count, dtype, state):
    blank = sample(count, dtype)
    out = mirror(gpu, blank)
    direct.random(kind, out, state)
    values = out.fetch()
    blank[...] = values
    np.testing.assert_array_equal(buffer_of(values), buffer_of(blank))
    return values


def test_the_published_answer_for_zeros(gpu):
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # From the authors' test vectors.
    expected = [(words[1] << 32 | words[0]) >> 1, (words[3] << 32 | words[2]) >> 1]
    assert draw(gpu, BITS, 2, "i8", gpu.random_state(0)).tolist() == expected


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("kind", "law"), [(UNIFORM, stats.uniform), (NORMAL, stats.norm)])
def test_distribution(gpu, kind, law, dtype):
    values = draw(gpu, kind, 100_001, dtype, gpu.random_state(2**64 - 1)).astype("f8")
    assert stats.kstest(values, law.cdf).pvalue > 1e-3
    for lag in range(1, 5):
        assert abs(np.corrcoef(values[lag:], values[:-lag])[0, 1]) < 0.015


def test_the_state_advances_and_can_be_copied(gpu):
    state = gpu.random_state(7)
    first = draw(gpu, BITS, 5, "i8", state)
    copies = copy.deepcopy(state), pickle.loads(pickle.dumps(state))
    second = draw(gpu, BITS, 5, "i8", state)
    other_seed = draw(gpu, BITS, 5, "i8", gpu.random_state(7 + 2**32))
    assert len({*first, *second, *other_seed}) == 15
    for saved in copies:
        np.testing.assert_array_equal(draw(gpu, BITS, 5, "i8", saved), second)


def test_a_state_of_the_cpu_is_refused(gpu):
    with pytest.raises(RuntimeError, match="generator for a CUDA device"):
        draw(gpu, BITS, 5, "i8", np.random.default_rng(0))
