"""Shorthands for the autograd tests."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch


def cases(named, beyond_torch=()):
    """Parameters from a dict, with its keys as their ids."""
    return [
        pytest.param(case, id=name, marks=[pytest.mark.beyond_torch] * (name in beyond_torch))
        for name, case in named.items()
    ]


def leaf(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def const(values):
    return torch.tensor(values, dtype=torch.float64)


def random_leaf(*shape, seed=0, complex=False):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return torch.tensor(np.asarray(real + 1j * imag if complex else real), requires_grad=True)


def check(tensor, expected, tolerance=1e-11):
    if isinstance(expected, torch.Tensor):
        expected = expected.tolist()
    assert tuple(tensor.shape) == np.shape(expected)
    np.testing.assert_allclose(tensor.tolist(), expected, tolerance, tolerance, equal_nan=False)


def watched(values):
    """A tensor, and a weak reference that lives as long as its memory."""
    array = np.array(values, dtype=np.float64)
    return torch.from_numpy(array), weakref.ref(array)


def watched_leaf():
    tensor, memory = watched(np.ones(4))
    return tensor.requires_grad_(), memory


@contextlib.contextmanager
def no_collector():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def in_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def function(forward, backward=None, name="Custom"):
    """The `apply` of a new `Function`."""
    methods = {"forward": staticmethod(forward)}
    if backward is not None:
        methods["backward"] = staticmethod(backward)
    return type(torch.autograd.Function)(name, (torch.autograd.Function,), methods).apply


def on_backward(x, action):
    """A copy of `x` whose node calls `action()` when it runs."""

    def backward(ctx, grad):
        action()
        return grad

    return function(lambda ctx, x: x.clone(), backward)(x)
