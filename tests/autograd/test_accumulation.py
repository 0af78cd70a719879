"""What arrives in `.grad`: its shape, its dtype, and whose memory it is."""

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, function, in_thread, leaf


def test_grad_assignment_is_checked():
    x = leaf([1.0, 2.0])
    for wrong in (const([1.0]), torch.ones(2, dtype=torch.float32), x, [1.0, 1.0]):
        with pytest.raises((RuntimeError, TypeError)):
            x.grad = wrong
    x.grad = const([10.0, 10.0])
    x.sum().backward()
    assert x.grad.tolist() == [11, 11]


def test_accumulator_is_unique_and_exposes_its_variable():
    x = leaf([1.0])
    (first, _), (second, _) = (x * x).grad_fn.next_functions
    assert first is second
    assert type(first).__name__ == "AccumulateGrad"
    assert first.variable is x


def test_broadcast_gradients_take_the_shape_of_each_operand():
    column, row, scale = leaf([[1], [2]]), leaf([3, 4]), leaf(10)
    (column * row * scale).sum().backward()
    check(column.grad, [[70], [70]])
    check(row.grad, [30, 30])
    check(scale.grad, 21)


def test_broadcast_against_an_empty_tensor_gives_zero_gradient():
    bias = leaf([[1], [2], [3]])
    nothing = leaf(np.zeros((3, 0)))
    (bias * nothing).sum().backward()
    check(bias.grad, np.zeros((3, 1)))
    check(nothing.grad, np.zeros((3, 0)))


def test_zero_dimensional_gradient_accumulates_in_place():
    x = leaf(3)
    (x * x + x).backward()
    held = x.grad
    x.sum().backward()
    check(held, 8)
    held.zero_()
    check(x.grad, 0)


def test_gradient_has_the_dtype_of_its_leaf():
    single, double = leaf([1, 5], torch.float32), leaf([4, 1])
    loss = torch.nn.functional.mse_loss(single, double)
    loss.backward()
    assert (single.grad.dtype, double.grad.dtype) == (torch.float32, torch.float64)
    check(single.grad, [-3, 4])
    check(double.grad, [3, -4])


def test_operands_of_a_sum_get_separate_gradient_buffers():
    a, b = leaf([1, 2]), leaf([3, 4])
    (a + b).sum().backward()
    a.grad[0] = 9
    check(a.grad, [9, 1])
    check(b.grad, [1, 1])


@pytest.mark.beyond_torch
def test_gradient_buffers_stay_separate_behind_reshapes():
    a, b = leaf([1, 2, 3, 4]), leaf([5, 6, 7, 8])
    weight = const([[1, 2], [3, 4]])
    for _ in range(2):
        ((a.view(2, 2) + b.view(2, 2)) * weight).sum().backward()
    check(a.grad, [2, 4, 6, 8])
    check(b.grad, [2, 4, 6, 8])


def test_long_float32_sum_over_the_outer_axis_stays_accurate():
    rows = 2_000_000
    x = torch.full((rows, 2), 0.1, dtype=torch.float32)
    check(x.mean(0), [0.1, 0.1], 1e-5)
    scale = leaf([1, 1], torch.float32)
    (x * scale).sum().backward()
    check(scale.grad, [rows / 10, rows / 10], 1e-5)


def test_a_gradient_keeps_its_own_strides_only_if_the_policy_is_relaxed():
    transposing = function(
        lambda ctx, x: x.clone(), lambda ctx, grad: grad.t().contiguous().t().detach()
    )

    def strides():
        x = leaf([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        (transposing(x) * x.detach()).sum().backward()
        check(x.grad, x.detach())
        return x.grad.stride()

    with torch.autograd.enforce_grad_layout_policy(False):
        assert (strides(), in_thread(strides)) == ((1, 2), (3, 1))
    assert strides() == (3, 1)
