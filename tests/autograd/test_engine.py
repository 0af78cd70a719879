"""backward, grad and truncate."""

import contextlib
import functools
import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch
from cygrad.autograd import backward, grad
from cygrad.autograd.graph import get_gradient_edge
from tests.autograd.helpers import (
    cases,
    check,
    const,
    function,
    leaf,
    no_collector,
    on_backward,
    watched,
)


def items(grads):
    return [None if each is None else each.item() for each in grads]


def test_several_roots_of_which_one_feeds_another():
    x = leaf(2.0)
    y = x * x
    backward([y, y * 3, y, x], [const(10.0), None, const(100.0), None])
    check(x.grad, 113 * 4 + 1)


def test_seed_is_cast_and_never_written_to():
    x, seed = leaf([1.0, 2.0]), const([3.0, 4.0])
    for root in (x, x + 0, x + x, x.view(2), -x):
        root.backward(seed)
    x.backward(seed.float())
    check(seed, [3, 4])
    check(x.grad, [15, 20])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.backward(), RuntimeError, "scalar"),
        (lambda x: (x.sum() * 1j).backward(), RuntimeError, "real"),
        (lambda x: x.backward(const([1.0])), RuntimeError, "shape"),
        (lambda x: x.backward(x.detach() * 1j), RuntimeError, "dtype"),
        (lambda x: backward(x, [1.0]), TypeError, "float"),
        (lambda x: backward([x, x], [x]), RuntimeError, "2"),
        (lambda x: x.detach().sum().backward(), RuntimeError, "does not require grad"),
        (lambda x: x.sum().backward(inputs=[]), RuntimeError, "empty"),
        (lambda x: grad(x.sum(), x.detach()), RuntimeError, "does not require grad"),
        (lambda x: grad(x.sum(), leaf(1.0)), RuntimeError, "allow_unused"),
        (lambda x: grad(x.sum(), [x, None]), (RuntimeError, TypeError), "NoneType"),
        (
            lambda x: grad(x.sum(), x, allow_unused=False, materialize_grads=True),
            ValueError,
            "allow_unused",
        ),
    ],
)
def test_bad_calls(call, error, message):
    x = leaf([1.0, 2.0])
    with pytest.raises(error, match=message):
        call(x)
    assert x.grad is None


def test_grad_of_leaves_intermediates_repeats_and_the_root():
    x = leaf(2.0)
    y = x * x
    z = y * 3
    assert items(grad(z, [x, y, z, x])) == [12, 3, 1, 12]
    assert x.grad is None


def test_unused_inputs():
    x, unused = leaf(2.0), leaf([1.0, 1.0])
    assert items(grad(x * x, [x, unused], allow_unused=True)) == [4, None]
    first, second = unused.unbind()
    assert items(grad(first + 1, [first, second], allow_unused=True)) == [1, None]
    for create_graph in (False, True):
        (zeros,) = grad(x * x, unused, materialize_grads=True, create_graph=create_graph)
        assert (zeros.tolist(), zeros.requires_grad) == ([0, 0], create_graph)


def test_inputs_by_name():
    a, b = leaf(2.0), leaf(3.0)
    grads = grad(a * b, {"a": a, "b": b})
    assert {name: each.item() for name, each in grads.items()} == {"a": 3, "b": 2}
    (a * b).backward(inputs={"a": a})
    assert items([a.grad, b.grad]) == [3, None]


def test_backward_accumulates_only_into_its_inputs():
    a, b = leaf(2.0), leaf(3.0)
    middle = b * 2
    (a * middle).backward(inputs=[a, a, middle])
    assert items([a.grad, middle.grad, b.grad]) == [6, 2, None]


def test_pruned_nodes_neither_run_nor_release():
    a, b = leaf(2.0), leaf(3.0)
    side = b * b
    check(grad(a * side * on_backward(b, lambda: 1 // 0), a)[0], 27)
    check(grad(side, b)[0], 6)


def test_gradient_edges_as_inputs_and_outputs():
    x = leaf([2.0, 3.0])
    y = x * 5
    before = get_gradient_edge(y)
    y.mul_(7)
    end = get_gradient_edge(y.unbind()[1])
    for_before, for_x = grad([end], [before, get_gradient_edge(x)], [const(1.0)], retain_graph=True)
    assert (for_before.tolist(), for_x.tolist()) == ([0, 7], [0, 35])
    backward([end], [const(2.0)], inputs=[get_gradient_edge(x)])
    check(x.grad, [0, 70])
    with pytest.raises(RuntimeError, match="shape"):
        grad([before], x, [const([1.0, 2.0, 3.0])])


def test_ready_nodes_run_latest_first():
    x, log = leaf(1.0), []
    a, b, c = (on_backward(x, functools.partial(log.append, name)) for name in "abc")
    (b + c + a).backward()
    assert log == ["c", "b", "a"]


def test_leaf_accumulates_as_soon_as_its_gradient_is_complete():
    late, seen = leaf(2.0), []
    (on_backward(leaf(1.0), lambda: seen.append(late.grad)) * late).backward()
    assert items(seen) == [1]


def test_derivatives_of_any_order():
    x = leaf(2.0)
    y, found = x**5, []
    for _ in range(5):
        (y,) = grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [80, 160, 240, 240, 120]


def test_seed_is_differentiable_and_the_callers_mode_does_not_matter():
    x, seed = leaf(3.0), leaf(2.0)
    y = x * x
    with torch.no_grad():
        (slope,) = grad(y, x, seed, create_graph=True)
        assert not torch.is_grad_enabled()
    assert items(grad(slope, [x, seed])) == [4, 6]
    assert not grad(y, x, seed)[0].requires_grad


def test_create_graph_accumulates_out_of_place():
    x = leaf(3.0)
    (x * x).backward()
    first = x.grad
    with warnings.catch_warnings(action="ignore"):
        (x * x).backward(create_graph=True)
    assert items([first, x.grad, *grad(x.grad, x)]) == [6, 12, 2]


def test_leaf_frozen_after_forward_gets_nothing():
    a, b = leaf(2.0), leaf(3.0)
    y = a * b
    a.requires_grad_(False)
    y.backward()
    assert items([a.grad, b.grad]) == [None, 2]


@pytest.mark.parametrize("through", cases({"sum": lambda x: x, "product": lambda x: x * 2}))
def test_gradient_is_laid_out_like_its_leaf(through):
    x = torch.ones(2, 3, 4).permute(2, 0, 1).detach().requires_grad_()
    gappy = torch.ones(4, 6)[:, ::2].detach().requires_grad_()
    for _ in range(2):
        (through(x).sum() + through(gappy).sum()).backward()
        assert (x.grad.stride(), gappy.grad.stride()) == (x.stride(), (3, 1))


def test_assigned_gradient_is_accumulated_into_in_place():
    x, flat = leaf([1.0, 2.0]), const([0.0] * 4)
    x.grad = flat[::2]
    (x * x).sum().backward()
    check(flat, [2, 0, 4, 0])
    assert flat._version == 1


def test_real_leaf_gets_the_real_part():
    x = leaf([2.0])
    (x * (3 + 4j)).abs().sum().backward()
    check(x.grad, [5])


def test_callbacks_run_after_the_pass():
    x, log = leaf(1.0), []
    queue = torch.autograd.Variable._execution_engine.queue_callback

    def first():
        log.append(x.grad.item())
        queue(lambda: log.append("queued later"))

    on_backward(x, lambda: queue(first)).backward()
    assert log == [1, "queued later"]
    with pytest.raises(RuntimeError):
        queue(first)


def test_inner_pass_may_share_leaves_and_fail():
    x = leaf(2.0)
    inner, failing = x * x, on_backward(x, lambda: 1 // 0)

    def reenter():
        inner.backward()
        with pytest.raises(ZeroDivisionError):
            failing.backward()

    (on_backward(x, reenter) * 10 + x).backward()
    check(x.grad, 15)


def test_failed_pass_frees_its_buffers():
    with no_collector():
        seed, memory = watched([1.0])
        y = leaf([1.0]) + on_backward(leaf([1.0]), lambda: 1 // 0)
        y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] * 1, inputs[1]))
        with contextlib.suppress(ZeroDivisionError):
            y.backward(seed)
        del seed
        assert memory() is None


def test_threads_share_a_retained_graph():
    x = leaf(np.ones(20_000))
    y = (x * x).sin().sum()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: y.backward(retain_graph=True), range(40)))
    check(x.grad, np.full(20_000, 80 * math.cos(1)))


@pytest.mark.beyond_torch
class TestTruncate:
    def test_paths_around_the_cut_remain(self):
        x = leaf(2.0)
        shared = x * x
        cut = shared * 10
        total = cut * x + shared
        torch.autograd.truncate(cut)
        total.backward()
        check(x.grad, 44)

    def test_siblings_keep_their_history(self):
        x = leaf([2.0, 3.0])
        first, second = (x * x).unbind()
        total = first + second
        torch.autograd.truncate(first)
        total.backward()
        check(x.grad, [0, 6])

    def test_cutting_every_output_frees_the_history(self):
        factor, memory = watched([1.0, 1.0])
        parts = function(lambda ctx, x: (x[0] + 0, x[1] + 0))(leaf([2.0, 3.0]) * factor)
        del factor
        torch.autograd.truncate(parts[0])
        assert memory() is not None
        torch.autograd.truncate(parts[1])
        assert memory() is None

    def test_later_uses_are_cut_too_and_a_second_cut_is_harmless(self):
        x = leaf(2.0)
        y = x * x
        torch.autograd.truncate(y)
        torch.autograd.truncate(y)
        (y * x).backward()
        check(x.grad, 4)

    def test_cut_made_during_backward_takes_effect(self):
        x = leaf(2.0)
        y = x * x
        (on_backward(y, lambda: torch.autograd.truncate(y)) + x).backward()
        check(x.grad, 1)


def test_materialize_grads_takes_edges_that_get_a_gradient():
    x, unused = leaf(2.0), leaf([1.0])
    y, edge = x * 3, torch.autograd.graph.get_gradient_edge
    grads = torch.autograd.grad(y, (edge(x), unused), materialize_grads=True, retain_graph=True)
    assert [each.tolist() for each in grads] == [3, [0]]
    with pytest.raises(RuntimeError, match="GradientEdge"):
        torch.autograd.grad(y, (x, edge(unused)), materialize_grads=True)


@pytest.mark.beyond_torch
def test_another_dtype_for_the_gradient_is_refused():
    x = leaf(1.0)
    x.grad_dtype = torch.float64
    with pytest.raises(NotImplementedError, match="dtype"):
        x.grad_dtype = torch.float32
    assert x.grad_dtype is torch.float64


def test_reused_intermediate_waits_for_all_of_its_consumers():
    x = leaf(2)
    shared, seen = x * x, []
    shared.register_hook(lambda grad: seen.append(grad.item()))
    (shared + (shared * 3) * shared).backward()
    assert seen == [25]
    check(x.grad, 100)
