"""`FlopCounterMode`."""

import pytest

import cygrad
from cygrad import nn
from cygrad.utils.flop_counter import FlopCounterMode


def test_flops_by_module():
    model = nn.Sequential(nn.Conv2d(4, 6, 3, 2, 1, groups=2), nn.Flatten(), nn.Linear(150, 2))
    with FlopCounterMode(display=False) as counter:
        result = model(cygrad.ones(2, 4, 9, 9))
        with pytest.raises(NotImplementedError, match="backward"):
            result.sum().backward()
    assert counter.get_flop_counts()["Sequential.2"] == {"linear": 2 * 2 * 150 * 2}
    assert counter.get_total_flops() == 1200 + 2 * 2 * 25 * 6 * 2 * 9
