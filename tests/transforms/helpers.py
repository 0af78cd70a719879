"""References for the transforms that use no transform: loops and finite differences."""

import numpy as np

import cygrad as torch


def values(*shape, seed=0):
    return torch.tensor(np.asarray(np.random.default_rng(seed).uniform(-1, 1, shape)))


def close(got, expected, tolerance=1e-10):
    if isinstance(expected, dict):
        assert got.keys() == expected.keys()
        got, expected = list(got.values()), [expected[key] for key in got]
    if isinstance(got, (tuple, list)):
        for each, other in zip(got, expected, strict=True):
            close(each, other, tolerance)
        return
    if isinstance(expected, torch.Tensor):
        assert got.shape == expected.shape
        expected = expected.tolist()
    else:
        assert tuple(got.shape) == np.shape(expected)
    np.testing.assert_allclose(got.tolist(), expected, tolerance, tolerance, equal_nan=False)


def near(got, expected):
    """As close as finite differences come."""
    close(got, expected, 1e-6)


def looped(function):
    return lambda *batches: torch.stack([function(*row) for row in zip(*batches, strict=True)])


def slope(function, x, direction, step=1e-5):
    x = x.detach()
    return (function(x + step * direction) - function(x - step * direction)).detach() / (2 * step)


def differences(function, x):
    """The Jacobian."""
    basis = torch.eye(x.numel(), dtype=x.dtype).reshape(-1, *x.shape)
    columns = torch.stack([slope(function, x, each) for each in basis], -1)
    return columns.reshape(columns.shape[:-1] + x.shape)


def backward_gradient(function, x):
    x = x.detach().clone().requires_grad_()
    function(x).backward()
    return x.grad
