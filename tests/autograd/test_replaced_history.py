"""Tensors whose data or history changes under a graph, a view or a custom function."""

import contextlib

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, function, leaf
from tests.isolation import isolated

grad = torch.autograd.grad


def saving_square(x):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    return function(forward, lambda ctx, grad: 2 * grad * ctx.saved_tensors[0])(x)


squares = pytest.mark.parametrize("square", [lambda y: y * y, saving_square])


@squares
def test_a_saved_tensor_that_was_detached_in_place_serves_the_first_order_only(square):
    x = leaf([1, 2])
    y = 2 * x
    loss = square(y).sum()
    y.detach_()
    check(grad(loss, x, retain_graph=True)[0], [8, 16])
    with pytest.raises(RuntimeError, match="detached in-place"):
        grad(loss, x, create_graph=True)


def test_a_saved_tensor_that_was_truncated_is_a_constant_in_every_order():
    x = leaf([1, 2])
    y = 2 * x
    loss = (y * x * x).sum()
    torch.autograd.truncate(y)
    (first,) = grad(loss, x, create_graph=True)
    check(first, [4, 16])
    check(grad(first.sum(), x)[0], [4, 8])


@pytest.mark.parametrize("alias", [lambda x: x[:], lambda x: x.detach()])
@pytest.mark.parametrize("new_data", [lambda data: data.sub_(0), lambda data: data.view(1, 2)])
def test_assigning_the_same_memory_keeps_the_version_shared(alias, new_data):
    x, weight = leaf([1, 2]), leaf([3, 4])
    loss = (alias(x) * weight).sum()
    x.data = new_data(x.data)
    with torch.no_grad():
        x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_view_stays_a_view_after_an_update_through_data():
    x, base = leaf([1, 2]), const([1, 2, 3])
    view = base[1:]
    view.data += 1
    view *= x
    check(grad(base.sum(), x)[0], [3, 4])


def test_a_view_stays_a_view_when_it_is_resized_within_its_base():
    x, base = leaf([1, 2]), const([0, 0, 0])
    base[:1].resize_(2).copy_(x)
    check(grad(base @ const([5, 6, 7]), x)[0], [5, 6])


def test_a_recorded_write_to_the_base_of_a_leaf_is_not_ignored():
    base = const([1, 2, 3])
    part = base[:2].requires_grad_()
    base += 1
    check(grad((part * part).sum(), part)[0], [4, 6])
    base *= leaf(2)
    with pytest.raises(RuntimeError, match="its base has been used in a recorded in-place"):
        part.sum()


def test_a_view_that_a_function_records_by_itself_cannot_be_written():
    def forward(ctx, x):
        with torch.enable_grad():
            return x.view(2)

    with pytest.raises(RuntimeError, match="inside a custom Function"):
        function(forward)(leaf([1, 2]) * 1).mul_(3)


def test_once_differentiable_gives_no_history_to_a_tensor_that_backward_keeps():
    kept, x = const([3, 4]), leaf([1, 2])
    backward = torch.autograd.function.once_differentiable(lambda ctx, grad: kept)
    (found,) = grad(function(lambda ctx, x: x @ kept, backward)(x), x, create_graph=True)
    check(found, [3, 4])
    assert found.requires_grad and not kept.requires_grad


def test_a_function_may_write_and_save_many_inputs():
    def forward(ctx, *inputs):
        ctx.mark_dirty(*inputs)
        ctx.save_for_backward(*[each.exp_() for each in inputs])
        return inputs[::-1]

    def backward(ctx, *grads):
        return tuple(map(torch.mul, grads[::-1], ctx.saved_tensors))

    x = leaf([0, 1, 2])
    outputs = function(forward, backward)(*[each.clone() for each in x])
    (first,) = grad(torch.stack(outputs) @ const([1, 2, 3]), x, create_graph=True)
    check(first, np.exp([0, 1, 2]) * [3, 2, 1])
    check(grad(first.sum(), x)[0], first)


@pytest.mark.parametrize("shape", [[], [0], [2, 2], [900, 900]], ids=str)
@isolated
def test_replacing_data_before_backward_never_crashes(shape):
    functional = torch.nn.functional
    labels = torch.arange(300)
    for forward in [
        lambda x: x * x,
        lambda x: x @ x,
        lambda x: x[labels],
        lambda x: x.softmax(1),
        lambda x: functional.layer_norm(x, (300,)),
        lambda x: functional.cross_entropy(x, labels),
    ]:
        for replace_output in [False, True]:
            x = leaf(np.ones((300, 300)))
            y = forward(x)
            loss = y.sum()
            with contextlib.suppress(RuntimeError, ValueError, IndexError):
                (y if replace_output else x).data = torch.ones(shape, dtype=x.dtype)
                loss.backward()
                assert x.grad.shape in [(300, 300), x.shape]
        x = leaf(np.ones((300, 300)))
        forward(x).sum().backward()
        assert x.grad.shape == (300, 300)
