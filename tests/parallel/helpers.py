"""Comparing a model that is split over devices with the same model whole."""

import numpy as np

import cygrad as torch
from cygrad import nn

TWO, THREE = ["cpu"] * 2, ["cpu"] * 3


class Calls(nn.Module):
    """A module whose `forward` is `function(self, ...)`."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def mlp():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))


def assert_close(got, want):
    if isinstance(want, torch.Tensor):
        assert got.shape == want.shape
        np.testing.assert_allclose(got.tolist(), want.tolist(), rtol=1e-4, atol=1e-5)
    elif want is None:
        assert got is None
    else:
        for each, expected in zip(got, want, strict=True):
            assert_close(each, expected)


def outcome(model, x):
    """The result, and the gradients of the input and of every parameter."""
    model.zero_grad()
    x = x.detach().requires_grad_(x.is_floating_point())
    y = model(x)
    y.sin().sum().backward()
    return y, x.grad, [each.grad for each in model.parameters()]


def assert_same_when_split(model, x, devices=THREE, **options):
    assert_close(outcome(nn.DataParallel(model, devices, **options), x), outcome(model, x))
