"""Averaged weights in float16, buffers that are no weights, and a pass that fails."""

import math

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.optim import swa_utils as swa


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 1 + 0.125 * 300 / 301),
        ({"avg_fn": swa.get_ema_avg_fn()}, 1.125 - 0.125 * 0.999**300),
        ({"multi_avg_fn": swa.get_ema_multi_avg_fn()}, 1.125 - 0.125 * 0.999**300),
    ],
)
def test_a_float16_average_keeps_moving(options, expected):
    model = nn.Linear(1, 1, bias=False).half()
    average = swa.AveragedModel(model, **options)
    for value in [1] + [1.125] * 300:
        model.weight.data.fill_(value)
        average.update_parameters(model)
    assert average.module.weight.item() == pytest.approx(expected, abs=5e-4)
    average.module.weight.data.fill_(1.125)
    average.update_parameters(model)
    assert average.module.weight.item() == 1.125


@pytest.mark.parametrize("options", [{}, {"avg_fn": swa.get_ema_avg_fn(0.9)}])
def test_constant_buffers_stay_what_they_are(options):
    model, constants = nn.Module(), [[*range(99), 2**60 + 1], [True, False], [0.1, -math.inf]]
    for number, each in enumerate(constants):
        model.register_buffer(f"b{number}", torch.tensor(each))
    average = swa.AveragedModel(model, use_buffers=True, **options)
    for _ in range(3):
        average.update_parameters(model)
    assert all(map(torch.equal, average.module.buffers(), model.buffers()))


def test_float16_statistics_are_the_mean_of_many_batches():
    layer, pair = nn.BatchNorm1d(1).half(), torch.tensor([[-1.0], [1.0]]).half()
    swa.update_bn([pair + 16] * 300 + [pair + 18] * 300, layer)
    assert (layer.running_mean.item(), layer.running_var.item()) == (17, 2)
    assert (layer.momentum, len(layer._forward_hooks)) == (0.1, 0)


@pytest.mark.parametrize("loader", [[], [torch.ones(2, 1), torch.ones(2)]])
def test_a_pass_that_fails_keeps_the_statistics_and_the_modes(loader):
    model = nn.Sequential(nn.BatchNorm1d(1).eval())
    model[0].running_mean.fill_(7)
    with pytest.raises(ValueError, match="batch|input"):
        swa.update_bn(loader, model)
    assert (model[0].running_mean.item(), model.training, model[0].training) == (7, True, False)
