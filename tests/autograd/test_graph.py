"""Saved-tensor hooks, multi-grad hooks and the other tools of autograd.graph."""

import gc
import math
import threading
import weakref

import numpy as np
import pytest

import cygrad as torch
from cygrad.autograd import graph
from cygrad.autograd.graph import saved_tensors_hooks
from tests.autograd.helpers import (
    cases,
    check,
    const,
    function,
    in_thread,
    leaf,
    no_collector,
    on_backward,
    watched,
)


def logging_hooks(log, name=""):
    def pack(tensor):
        log.append(f"pack{name}")
        return tensor.tolist()

    def unpack(values):
        log.append(f"unpack{name}")
        return const(values)

    return graph.saved_tensors_hooks(pack, unpack)


def test_hooks_pack_in_forward_and_unpack_in_each_backward():
    x, log = leaf([1.0, 2.0]), []
    with logging_hooks(log):
        loss = (x.sin() + 1).sum()
    assert log == ["pack"]
    loss.backward(retain_graph=True)
    loss.backward()
    assert log == ["pack", "unpack", "unpack"]
    check(x.grad, 2 * np.cos([1, 2]))


def test_only_the_innermost_hooks_of_this_thread_apply():
    x, log = leaf(1.0), []
    with logging_hooks(log, 1):
        with logging_hooks(log, 2):
            x.sin()
        in_thread(x.sin)
        x.sin()
    x.sin()
    assert log == ["pack2", "pack1"]


def test_unpacked_inputs_and_outputs_regain_their_history():
    x = leaf(0.5)
    with logging_hooks([]):
        y = x.sin().exp()
    (slope,) = torch.autograd.grad(y, x, create_graph=True)
    slope.backward()
    check(x.grad, math.exp(math.sin(0.5)) * (math.cos(0.5) ** 2 - math.sin(0.5)))


def test_packing_lets_go_of_the_original_and_backward_of_the_packed():
    class Box:
        pass

    boxes = weakref.WeakSet()

    def pack(tensor):
        box = Box()
        box.copy = tensor.clone()
        boxes.add(box)
        return box

    factor, memory = watched([3.0])
    with graph.saved_tensors_hooks(pack, lambda box: box.copy):
        y = leaf([1.0]) * factor
    del factor
    assert (memory(), len(boxes)) == (None, 1)
    y.sum().backward()
    assert len(boxes) == 0


def test_hooks_see_function_and_index_tensors():
    def forward(ctx, x):
        ctx.save_for_backward(x, None)
        return x + 1

    packed = []
    with graph.saved_tensors_hooks(lambda t: packed.append(t.tolist()), lambda nothing: nothing):
        function(forward)(leaf([5.0]))[torch.tensor([0, 0])]
    assert packed == [[5], [0, 0]]


def test_bad_hooks_are_errors():
    x = leaf([1.0])
    with graph.saved_tensors_hooks(lambda t: 1 // 0, id), pytest.raises(ZeroDivisionError):
        x.sin()
    with graph.saved_tensors_hooks(id, id):
        y = x.sin()
    with pytest.raises(TypeError):
        y.sum().backward()
    with (
        graph.saved_tensors_hooks(lambda t: t.detach().mul_(2), lambda t: t),
        pytest.raises(RuntimeError, match="pack hook"),
    ):
        (x + 1).sin()


@pytest.mark.beyond_torch
def test_unpacking_another_shape_is_refused():
    with graph.saved_tensors_hooks(lambda t: t.clone(), lambda t: t[:1]):
        loss = leaf([1.0, 2.0, 3.0]).sin().sum()
    with pytest.raises(RuntimeError):
        loss.backward()


def test_hooks_may_keep_a_narrower_dtype():
    x = leaf([1.0, 2.0, 3.0])
    with graph.saved_tensors_hooks(lambda t: t.float(), lambda t: t):
        loss = (x * x).sum()
    loss.backward()
    check(x.grad, [2, 4, 6])


@pytest.mark.beyond_torch
def test_hooks_that_keep_the_same_memory_keep_the_version_check():
    y = leaf([1.0]) + 1
    with graph.save_on_cpu():
        z = y.sin()
    y.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        z.sum().backward()


@pytest.mark.parametrize("pin_memory", [False, True])
def test_save_on_cpu_changes_no_gradient(pin_memory):
    x = leaf([1.0, 2.0])
    with graph.save_on_cpu(pin_memory):
        loss = (x * x).sum()
    loss.backward()
    check(x.grad, [2, 4])


def test_disabled_hooks_are_refused_in_either_order():
    disable, log = graph.disable_saved_tensors_hooks, []
    with disable("outer"):
        with disable("inner"), pytest.raises(RuntimeError, match="inner"), logging_hooks(log):
            pass
        with pytest.raises(RuntimeError, match="outer"), logging_hooks(log):
            pass
    with logging_hooks(log):
        with pytest.raises(RuntimeError, match="too late"), disable("too late"):
            pass
        leaf(1.0).sin()
    assert log == ["pack"]


WRITES = {
    "direct": lambda y: y.mul_(3),
    "view": lambda y: y[:1].zero_(),
    "setitem": lambda y: y.__setitem__(1, 7.0),
    "detached": lambda y: y.detach().add_(1),
    "twice": lambda y: y.add_(1).add_(1),
}


@pytest.mark.parametrize("write", cases(WRITES, beyond_torch=["setitem"]))
def test_allowed_mutation_keeps_the_saved_values(write):
    x = leaf([1.0, 2.0])
    with graph.allow_mutation_on_saved_tensors():
        y = x + 0
        loss = (y * y).sum() + y.sin().sum()
        write(y)
        loss.backward()
    check(x.grad, np.cos([1, 2]) + np.array([2, 4]))


def test_allowed_mutation_keeps_each_version_apart():
    x = leaf(0.5)
    with graph.allow_mutation_on_saved_tensors():
        (x + 0).exp_().sin_().exp_().backward()
    check(x.grad, math.exp(math.sin(math.exp(0.5))) * math.cos(math.exp(0.5)) * math.exp(0.5))


def test_allowed_mutation_neither_nests_nor_outlasts_its_block():
    with graph.allow_mutation_on_saved_tensors():
        y = leaf(1.0).sin()
        with pytest.raises(RuntimeError, match="nested"), graph.allow_mutation_on_saved_tensors():
            pass
    with pytest.raises(AssertionError, match="outside"):
        y.backward()


def test_increment_version_invalidates_saved_tensors():
    x, other = leaf([1.0]), const([1.0])
    y = x.sin()
    graph.increment_version(x)
    with torch.inference_mode():
        unversioned = const([1.0])
    graph.increment_version([x, other[:1], unversioned])
    assert (x._version, other._version) == (2, 1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()


def test_gradient_edge_of_leaves_and_outputs():
    x = leaf([1.0, 2.0])
    second = x.unbind()[1]
    assert graph.get_gradient_edge(x).node.variable is x
    assert graph.get_gradient_edge(second)[:2] == (second.grad_fn, 1)
    assert isinstance(second.grad_fn, graph.Node)
    with pytest.raises(RuntimeError, match="require gradients"):
        graph.get_gradient_edge(const(1.0))


def log_all(tensors):
    log = []
    handle = graph.register_multi_grad_hook(
        tensors, lambda grads: log.append([None if g is None else g.item() for g in grads])
    )
    return log, handle


def test_multi_grad_hook_waits_for_what_the_pass_computes():
    a, b, unused = leaf(2.0), leaf(3.0), leaf(0.0)
    product = a * b
    log, handle = log_all([a, b, unused, product])
    loss = product * 10
    loss.backward(retain_graph=True)
    loss.backward(retain_graph=True, inputs=[a])
    handle.remove()
    loss.backward()
    assert log == [[30, 20, None, 10], [30, None, None, 10]]


def test_multi_grad_hook_fires_as_soon_as_it_can():
    early = []
    start = on_backward(leaf(1.0), lambda: early.extend(log))
    a, b = start * 2, start * 3
    log, _ = log_all([a, b, leaf(0.0)])
    (a * b).backward()
    assert early == [[3, 2, None]]


def test_multi_grad_hook_with_an_unused_sibling_output():
    first, second = leaf([1.0, 2.0]).unbind()
    log, _ = log_all([first, second])
    (second * 5).backward()
    assert log == [[None, 5]]


@pytest.mark.beyond_torch
def test_multi_grad_hook_on_leaves_under_grad():
    a, b = leaf(2.0), leaf(3.0)
    log, _ = log_all([a, b])
    torch.autograd.grad(a * b, [a, b])
    assert log == [[3, 2]]


def test_multi_grad_hook_forgets_a_pass_that_failed():
    a, b = leaf(2.0), leaf(3.0)
    log, _ = log_all([a, b])
    with pytest.raises(ZeroDivisionError):
        (on_backward(a, lambda: 1 // 0) * b).backward()
    (a * 7).backward()
    assert log == [[7, None]]


def test_any_mode_fires_once_a_pass_with_the_first_gradient():
    x, log = leaf(1.0), []
    y = x * 2
    with graph.register_multi_grad_hook([x, y, const(0.0)], log.append, mode="any"):
        (y * 3).backward(retain_graph=True)
        (x * 5).backward()
    y.backward()
    assert [grad.item() for grad in log] == [3, 5]
    with pytest.raises(ValueError, match="mode"):
        graph.register_multi_grad_hook([x], print, mode="some")


@pytest.mark.beyond_torch
def test_multi_grad_hook_makes_no_cycle():
    with no_collector():
        x, memory = watched(1.0)
        y = x.requires_grad_() * 2
        log_all([x, y])
        del x, y
        assert memory() is None


def test_a_pack_hook_gets_an_input_itself():
    weight, constant, seen = torch.nn.Parameter(const(2.0)), const(3.0), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: seen.append(x) or x, lambda x: x):
        y = weight.sin() * constant
    assert [seen[0] is weight, seen[1] is constant] == [True, True]
    assert y.grad_fn._saved_other is constant


def test_hooks_stay_with_their_thread_and_die_with_it():
    x = torch.ones(2, requires_grad=True)
    packed, left = [], []

    def work():
        def pack(tensor):
            packed.append("other")

        left.append(weakref.ref(pack))
        saved_tensors_hooks(pack, id).__enter__()
        x.sin()

    with saved_tensors_hooks(lambda tensor: packed.append("own"), id):
        x.sin()
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        gc.collect()
        assert left[0]() is None
        x.sin()
    assert packed == ["own", "other", "own"]
