"""The switches for threads, views and the layout of gradients."""

import threading

import pytest

import cygrad as torch
from cygrad import autograd
from tests.autograd.helpers import check, function, in_thread, leaf, on_backward


@pytest.mark.beyond_torch
def test_multithreading_is_a_block_a_decorator_and_a_call_for_one_thread():
    assert autograd.is_multithreading_enabled()
    with autograd.set_multithreading_enabled(False):
        assert not autograd.is_multithreading_enabled()
        assert in_thread(autograd.is_multithreading_enabled)
    decorated = autograd.set_multithreading_enabled(False)(autograd.is_multithreading_enabled)
    assert (decorated(), autograd.is_multithreading_enabled()) == (False, True)

    def for_good():
        autograd.set_multithreading_enabled(False)
        return autograd.is_multithreading_enabled()

    assert (in_thread(for_good), autograd.is_multithreading_enabled()) == (False, True)


@pytest.mark.parametrize("allowed", [False, True])
def test_backward_runs_on_the_calling_thread(allowed):
    threads = []
    with autograd.set_multithreading_enabled(allowed):
        on_backward(leaf(1.0), lambda: threads.append(threading.current_thread())).backward()
    assert threads == [threading.current_thread()]


def test_a_gradient_keeps_its_own_strides_only_if_the_policy_is_relaxed():
    transposing = function(
        lambda ctx, x: x.clone(), lambda ctx, grad: grad.t().contiguous().t().detach()
    )

    def strides():
        x = leaf([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        (transposing(x) * x.detach()).sum().backward()
        check(x.grad, x.detach())
        return x.grad.stride()

    with autograd.enforce_grad_layout_policy(False):
        assert (strides(), in_thread(strides)) == ((1, 2), (3, 1))
    assert strides() == (3, 1)


@pytest.mark.beyond_torch
def test_view_replay_is_off_and_cannot_be_switched_on():
    with torch.autograd._force_original_view_tracking(False):
        assert not autograd.is_view_replay_enabled()
    with pytest.raises(NotImplementedError, match="replayed"):
        autograd._force_original_view_tracking(True)
