"""The gradients of subscripts go straight into their place, and nobody can tell."""

import numpy as np
import pytest

import cygrad as torch
from cygrad._backends.cpu import backend

KEYS = [
    np.s_[1:, :-1],
    np.s_[2],
    np.s_[::-2, 1, 1::2],
    np.s_[..., 3],
    np.s_[1:1],
    np.s_[None, 1:, None, 2],
    np.s_[0, 1, 2],
]


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.mark.parametrize("whole", ["none", "expanded", "transposed", "given"])
def test_overlapping_subscripts_sum_into_whatever_arrived_first(whole):
    x = leaf(3, 4, 5)
    y = x * 1
    expected = np.zeros(x.shape)
    outputs = [y[key] for key in KEYS]
    grads = [torch.randn_like(each) for each in outputs]
    for key, grad in zip(KEYS, grads, strict=True):
        expected[key] += grad.numpy()
    given = torch.ones_like(x)
    if whole != "none":
        expected += 1
        last = {"expanded": y.sum(), "transposed": y.mT * 1, "given": y}[whole]
        outputs.append(last)
        grads.append(given if whole == "given" else torch.ones(last.shape, dtype=x.dtype))
    for _ in range(2):
        (found,) = torch.autograd.grad(outputs, x, grads, retain_graph=True)
        np.testing.assert_allclose(found.numpy(), expected, atol=1e-14)
    assert given.eq(1).all()


@pytest.mark.parametrize("observer", ["hook", "retain_grad", "input", "second use"])
def test_the_tensor_between_two_subscripts_keeps_its_gradient(observer):
    x, seen = leaf(3, 2), []
    rows = x[1:]
    loss = rows[:, 0].sum()
    if observer == "hook":
        rows.register_hook(seen.append)
    elif observer == "retain_grad":
        rows.retain_grad()
    elif observer == "second use":
        loss = loss + rows[0, 0] - rows[0, 0]
    grads = torch.autograd.grad(loss, (x, rows) if observer == "input" else (x,))
    assert grads[0].tolist() == [[0, 0], [1, 0], [1, 0]]
    seen += [*grads[1:], *([rows.grad] if observer == "retain_grad" else [])]
    assert [each.tolist() for each in seen] == [[[1, 0], [1, 0]]] * (observer != "second use")


def test_a_loop_over_rows_needs_no_second_tensor_of_the_whole_size():
    x = leaf(8, 4096)
    loss = sum(x[i, 1:].sum() for i in range(8))
    backend.empty_cache()
    before = backend.allocated_bytes()
    loss.backward()
    assert backend.allocated_bytes() + backend.cached_bytes() - before < 1.5 * 8 * x.numel()


def test_a_leaf_that_shrank_after_it_was_sliced_is_an_error():
    x = leaf(6)
    loss = x[4:].sum()
    x.data = torch.zeros(2, dtype=x.dtype)
    with pytest.raises(RuntimeError):
        loss.backward()


def test_augmented_assignment_records_one_write():
    def update(x, w):
        y = x * x
        y[1:, ::2] *= w
        y[0] += y[1]
        return y

    x, w = leaf(3, 4), leaf(2)
    assert torch.autograd.gradcheck(update, (x, w), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(update, (x, w))
    y = x * 1
    made = y.grad_fn
    y[1:] += 1
    assert y.grad_fn.next_functions[0][0] is made
    assert y._version == 2


def test_assigning_a_detached_view_to_its_own_place_cuts_the_gradient():
    x = leaf(3)
    y = x * 1
    y[1:] = y.detach()[1:].add_(1)
    y.sum().backward()
    assert x.grad.tolist() == [1, 0, 0]
