"""Checks of arguments are launches: they read values only to report them."""

import pytest

import cygrad as torch
from cygrad import distributions
from cygrad._compile.record import Recording


def test_valid_values_are_not_read_and_a_replay_checks_again():
    scale, value = torch.ones(2), torch.full((2,), 0.5)
    with Recording() as recording:
        distributions.Normal(value, scale).log_prob(value)
        distributions.Uniform(-scale, scale).log_prob(value)
        distributions.Geometric(value)
    assert not recording.reads
    scale[1] = -3
    with pytest.raises(ValueError, match="invalid values"):
        recording.replay([])
    with pytest.raises(ValueError, match=r"(?s)parameter scale of Normal.*-3"):
        distributions.Normal(value, scale)
