import numpy as np
import pytest
from scipy import stats

import cygrad


@pytest.mark.parametrize("size", [1000, 200_001])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "law"), [("rand", "uniform"), ("randn", "norm")])
def test_draws_follow_their_distribution(size, dtype, name, law):
    cygrad.manual_seed(0)
    values = getattr(cygrad, name)(size, dtype=getattr(cygrad, dtype)).numpy()
    assert stats.kstest(values, law).pvalue > 1e-4


def test_normals_are_uncorrelated_at_every_distance():
    cygrad.manual_seed(0)
    values = cygrad.randn(1 << 18).numpy().astype("float64")
    for series in (values, values**2):
        spectrum = np.fft.rfft((series - series.mean()) / series.std())
        correlations = np.fft.irfft(abs(spectrum) ** 2)[1:4096] / len(series)
        assert abs(correlations).max() < 6 / np.sqrt(len(series))


def test_draws_do_not_depend_on_the_number_of_threads():
    results = set()
    for threads in (1, 4):
        cygrad.set_num_threads(threads)
        cygrad.manual_seed(0)
        results.add(cygrad.randn(200_001).numpy().tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    "draw",
    [
        cygrad.rand,
        lambda n: cygrad.rand(n, dtype=cygrad.float64),
        lambda n: cygrad.randint(99, [n]),
    ],
)
def test_small_draws_continue_the_stream_of_large_ones(draw):
    cygrad.manual_seed(0)
    whole = draw(200_000)
    cygrad.manual_seed(0)
    assert cygrad.cat([draw(3), draw(4), draw(199_990), draw(3)]).equal(whole)


@pytest.mark.parametrize("n", [0, 1, 1024, 1025])
def test_a_permutation_has_every_integer(n):
    assert sorted(cygrad.randperm(n).tolist()) == list(range(n))
