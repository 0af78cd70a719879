"""Hooks on tensors and nodes, and the order in which they fire."""

import gc
import warnings
import weakref

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, function, leaf, no_collector
from tests.isolation import isolated


def note(log, name):
    return lambda *args: log.append(name)


def test_order_on_an_intermediate():
    y, log = leaf(1.0) * 2, []
    y.grad_fn.register_hook(note(log, "post"))
    y.grad_fn.register_prehook(lambda grads: log.append(("pre", y.grad.item())))
    y.retain_grad()
    y.register_hook(lambda grad: log.append(("tensor", y.grad)) or grad * 5)
    y.backward()
    assert log == [("tensor", None), ("pre", 5), "post"]


def test_order_on_a_leaf():
    x, log = leaf(1.0), []
    y = x * 2
    accumulator = y.grad_fn.next_functions[0][0]
    accumulator.register_hook(lambda inputs, outputs: log.append(("post", inputs, len(outputs))))
    x.register_post_accumulate_grad_hook(lambda t: log.append((t is x, t.grad.item())))
    accumulator.register_prehook(lambda grads: log.append(("pre", x.grad)))
    x.register_hook(note(log, "tensor"))
    y.backward()
    assert log == ["tensor", ("pre", None), (True, 2), ("post", (), 1)]


@pytest.mark.parametrize("on_leaf", [False, True])
def test_hooks_chain_in_order_and_can_be_removed(on_leaf):
    x = leaf(1.0)
    y = x if on_leaf else x + 0
    y.register_hook(lambda grad: grad + 1)
    handle = y.register_hook(lambda grad: grad * 10)
    with y.register_hook(lambda grad: grad + 3):
        check(torch.autograd.grad(y + 0, x)[0], 23)
    handle.remove()
    handle.remove()
    check(torch.autograd.grad(y + 0, x)[0], 2)


def test_hook_may_remove_itself_or_add_another():
    x, log = leaf(1.0), []

    def once(grad):
        log.append("once")
        handle.remove()
        x.register_hook(note(log, "added"))

    handle = x.register_hook(once)
    x.backward()
    x.backward()
    assert log == ["once", "added"]


def test_leaf_hook_added_after_forward_fires_and_survives_graphs():
    x, log = leaf(1.0), []
    y = x * 2
    x.register_hook(lambda grad: log.append(grad.item()))
    y.backward()
    del y
    (x * 3).backward()
    assert log == [2, 3]


def test_hooks_need_a_tensor_with_a_gradient():
    for register in (
        const(1.0).register_hook,
        const(1.0).register_post_accumulate_grad_hook,
        (leaf(1.0) * 2).register_post_accumulate_grad_hook,
        lambda hook: const(1.0).retain_grad(),
    ):
        with pytest.raises(RuntimeError):
            register(print)


def test_each_output_of_a_node_has_its_own_hooks():
    x, log = leaf([1.0, 1.0, 1.0]), []
    a, b, _ = x.unbind()
    b.register_hook(lambda grad: grad * 10)
    a.grad_fn.register_prehook(lambda grads: log.extend(g is None or g.item() for g in grads))
    (2 * a + 3 * b).backward()
    check(x.grad, [2, 30, 0])
    assert log == [2, 30, True]


def test_hook_on_an_unused_output_sees_none():
    a, b = leaf([1.0, 1.0]).unbind()
    log = []
    b.register_hook(log.append)
    a.backward()
    assert log == [None]


def test_captured_tensor_fires_its_hooks_but_its_node_does_not_run():
    x, log = leaf(1.0), []
    y = x * 2
    x.register_hook(note(log, "leaf"))
    y.register_hook(lambda grad: grad * 10)
    y.grad_fn.register_prehook(note(log, "pre"))
    y.grad_fn.register_hook(note(log, "post"))
    check(torch.autograd.grad(y * 3, y)[0], 30)
    assert log == []


def test_captured_tensor_on_the_way_to_another_fires_its_hooks_once():
    x, log = leaf(1.0), []
    y = x * 2
    y.register_hook(lambda grad: log.append(1) or grad * 10)
    check(torch.autograd.grad(y * 3, [y, x])[1], 60)
    assert log == [1]


def test_hooks_off_the_path_to_the_inputs_do_not_fire():
    a, b, log = leaf(1.0), leaf(1.0), []
    side = b * 2
    for tensor in (b, side):
        tensor.register_hook(note(log, "side"))
    (a * side).backward(inputs=[a])
    assert log == []


def test_node_hooks_replace_gradients():
    a, b = leaf(2.0), leaf(3.0)
    y = a * b
    y.grad_fn.register_prehook(lambda grads: (grads[0] * 10,))
    y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] + outputs[0], None))
    y.backward()
    assert (a.grad.item(), b.grad) == (40, None)


def test_post_hook_sees_gradients_in_the_shape_of_the_inputs():
    y, log = leaf([1.0]) + const([1.0, 2.0, 3.0]), []
    y.grad_fn.register_hook(lambda inputs, outputs: log.extend(inputs))
    y.sum().backward()
    assert (log[0].tolist(), log[1]) == ([3], None)


@pytest.mark.parametrize("register", ["register_hook", "register_prehook"])
@pytest.mark.parametrize("result", [lambda g: g * 2, lambda g: (g[0][:1],), lambda g: g[0]])
def test_bad_results_of_node_hooks(register, result):
    y = leaf([1.0, 2.0]).sin()
    getattr(y.grad_fn, register)(lambda grads, *others: result(grads))
    with pytest.raises((RuntimeError, TypeError)):
        y.sum().backward()


def test_gradient_kept_by_a_hook_is_never_overwritten():
    x, kept = leaf([1.0, 2.0]), []
    y = x.sin()
    for tensor in (x, y):
        tensor.register_hook(kept.append)
    for _ in range(2):
        (y * 3).sum().backward(retain_graph=True)
    check(kept[0], [3, 3])
    check(kept[1], 3 * np.cos([1, 2]))


def test_hook_is_recorded_under_create_graph():
    x = leaf(3.0)
    y = x * 2
    handle = y.register_hook(lambda grad: grad * x)
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    handle.remove()
    check(torch.autograd.grad(slope, x)[0], 2)


def test_post_accumulate_hook_can_be_an_optimizer():
    def step(weight):
        weight.sub_(weight.grad / 4)
        weight.grad = None

    x = leaf(8.0)
    x.register_post_accumulate_grad_hook(step)
    for _ in range(2):
        (x * x).backward()
    torch.autograd.grad(x * x, x)
    assert (x.item(), x.grad) == (2, None)
    x.register_post_accumulate_grad_hook(lambda weight: weight * 2)
    with pytest.raises(RuntimeError, match="None"):
        x.backward()


def test_retain_grad_accumulates_in_a_buffer_of_its_own():
    x = leaf([1.0])
    y = x + 0
    for tensor in (x, y, y):
        tensor.retain_grad()
    assert (x.retains_grad, y.retains_grad) == (False, True)
    for _ in range(2):
        (y * 3).sum().backward()
    y.grad.add_(1)
    assert (x.grad.item(), y.grad.item()) == (6, 7)


def test_retain_grad_does_not_keep_the_tensor_alive():
    with no_collector():
        x = leaf(1.0)
        y = x + 1
        y.retain_grad()
        z, alive = y + 1, weakref.ref(y)
        del y
        assert alive() is None
    z.backward()
    check(x.grad, 1)


@pytest.mark.parametrize("through", ["base", "view"])
def test_retain_grad_on_a_view_follows_a_write(through):
    base = leaf([1.0, 2.0]) + 0
    view = base[:1]
    view.retain_grad()
    (base if through == "base" else view).mul_(2)
    (view * 5).sum().backward()
    check(view.grad, [5])


@pytest.mark.beyond_torch
def test_hook_registered_after_a_write_to_the_base_fires():
    base, log = leaf([1.0, 2.0]) + 0, []
    view = base[:1]
    view.register_hook(note(log, "stale"))
    base.mul_(2)
    view.register_hook(note(log, "fresh"))
    view.sum().backward()
    assert log == ["fresh"]


def test_reading_grad_of_a_non_leaf_warns():
    y = leaf(1.0) * 2
    with pytest.warns(UserWarning, match="retain_grad"):
        assert y.grad is None
    y.retain_grad()
    with warnings.catch_warnings(action="error"):
        assert y.grad is None


def test_post_accumulate_hook_runs_when_the_gradient_is_none():
    x, seen = leaf(1.0), []
    x.register_post_accumulate_grad_hook(lambda each: seen.append(each.grad))
    function(lambda ctx, x: x + 0, lambda ctx, grad: None)(x).backward()
    assert seen == [None]


def test_hook_keeps_the_old_value_and_retain_grad_follows_the_new():
    y, seen = leaf([1]) * 1, []
    y.register_hook(lambda grad: seen.append(grad.item()))
    y.retain_grad()
    y.mul_(3)
    y.register_hook(lambda grad: grad * 10)
    (y * 7).sum().backward()
    check(y.grad, [70])
    assert seen == [210]


def test_hook_outlives_its_tensor_while_the_graph_needs_it():
    x = leaf(1)
    middle = x * 2
    middle.register_hook(lambda grad, node=middle.grad_fn: grad * 10)
    out = middle + 1
    del middle
    gc.collect()
    out.backward()
    check(x.grad, 20)


@isolated
def test_engine_is_reusable_after_a_hook_raises():
    x = leaf([1, 2])
    shared = x * x
    left, right = shared * 2, shared * 3
    loss = (left + right).sum()
    for branch in [left, right] * 500:
        handle = branch.register_hook(lambda grad: 1 // 0)
        with pytest.raises(ZeroDivisionError):
            loss.backward(retain_graph=True)
        handle.remove()
    assert torch.is_grad_enabled() and x.grad is None
    loss.backward()
    assert x.grad.tolist() == [10, 20]


@isolated
def test_hook_returning_the_wrong_shape_or_dtype_raises():
    for hook in [
        lambda grad: grad[:1],
        lambda grad: torch.ones(100_000, dtype=torch.float64),
        lambda grad: grad.float(),
        lambda grad: grad.long(),
        lambda grad: "gradient",
    ]:
        for on_leaf in [True, False]:
            x = leaf([1, 2, 3])
            y = x * x
            (x if on_leaf else y).register_hook(hook)
            with pytest.raises((RuntimeError, TypeError)):
                y.sum().backward()
            assert x.grad is None
