"""Stopping gradients: `requires_grad`, `detach`, `truncate` and `volatile`."""

import weakref

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import const, leaf


def test_requires_grad_changes_only_on_leaves():
    y = leaf([1.0]) * 2
    with pytest.raises(RuntimeError, match=r"(?s)leaf.*detach"):
        y.requires_grad = False
    assert y.requires_grad


def test_detach_shares_memory_and_version_but_not_history():
    x, w = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    y = x.exp()
    (y.detach() * w).sum().backward()
    assert x.grad is None
    np.testing.assert_allclose(w.grad.numpy(), np.exp([1.0, 2.0]))
    y.detach().zero_()
    assert y.tolist() == [0, 0]
    with pytest.raises(RuntimeError, match="in-?place"):
        y.sum().backward()


def test_detaching_one_output_keeps_its_siblings_differentiable():
    x = leaf([1.0, 2.0, 3.0, 4.0])
    a, b = x.chunk(2)
    (a.detach() * b).sum().backward()
    assert x.grad.tolist() == [0, 0, 1, 2]


@pytest.mark.beyond_torch
def test_truncate_cuts_a_graph_that_is_already_recorded():
    w = leaf(2.0)
    states = [const(1.0)]
    for _ in range(4):
        states.append(states[-1] * w)
    torch.autograd.truncate(states[2])
    states[4].backward()
    assert w.grad.item() == 16  # d/dw of 4 * w**2, where the whole chain gives 32


@pytest.mark.beyond_torch
def test_truncate_frees_what_lay_behind_the_cut():
    w = leaf([2.0])
    array = np.ones(1)
    alive = weakref.ref(array)
    middle = (torch.from_numpy(array) * w).sin()
    end = middle * w
    del array
    assert alive() is not None
    torch.autograd.truncate(middle)
    assert alive() is None
    end.sum().backward()
    np.testing.assert_allclose(w.grad.numpy(), [np.sin(2.0)])


@pytest.mark.beyond_torch
def test_volatile_spreads_and_records_nothing():
    v = torch.autograd.Variable(const([1.0]), volatile=True)
    out = (v * leaf([2.0])).sin()
    assert (out.volatile, out.requires_grad, out.grad_fn) == (True, False, None)
    with pytest.raises(RuntimeError, match="volatile"):
        out.sum().backward()


@pytest.mark.beyond_torch
def test_volatile_spreads_through_assignment_and_marks_the_target_dirty():
    x = leaf([1.0, 2.0, 3.0]) * 1
    square = (x * x).sum()
    x[2] = torch.autograd.Variable(const(7.0), volatile=True)
    assert (x.volatile, x.requires_grad, x.tolist()) == (True, False, [1, 2, 7])
    with pytest.raises(RuntimeError, match="in-?place"):
        square.backward()
