"""Checkpointing gives the same gradients from less memory."""

import contextlib
import functools
import operator

import pytest

import cygrad as torch
from cygrad.utils.checkpoint import (
    CheckpointError,
    checkpoint,
    checkpoint_sequential,
    set_checkpoint_debug_enabled,
    set_checkpoint_early_stop,
)
from tests.autograd.helpers import (
    check,
    const,
    function,
    leaf,
    no_collector,
    watched,
)

both_variants = pytest.mark.parametrize("use_reentrant", [False, True])
recorded = functools.partial(checkpoint, use_reentrant=False)


def block(x):
    return (x * x).sin().exp()


def slope(func, x):
    x = leaf(x)
    func(x).sum().backward()
    return x.grad


@both_variants
def test_mixed_arguments_outputs_and_closures(use_reentrant):
    def run(call):
        x, w = leaf([1.0, 2.0]), leaf(0.5)

        def body(x, power, shift, nothing):
            return block(x * w) ** power + shift, "label", x.argmax(), x * w

        y, label, where, _ = call(body, x, 2, const(1.0), None)
        y.sum().backward()
        return y.tolist(), label, where.item(), x.grad.tolist(), w.grad.item()

    assert run(functools.partial(checkpoint, use_reentrant=use_reentrant)) == run(operator.call)


@both_variants
def test_intermediates_are_not_kept(use_reentrant):
    memories = []

    def body(x):
        factor, memory = watched([3.0])
        memories.append(memory)
        return x * factor

    x = leaf([1.0])
    with no_collector():
        y = checkpoint(body, x, use_reentrant=use_reentrant)
        assert [memory() for memory in memories] == [None]
        y.sum().backward()
        assert [memory() for memory in memories] == [None, None]
    check(x.grad, [3])


@both_variants
@pytest.mark.parametrize("run_backward", [False, True])
def test_inputs_are_freed_by_reference_counting(use_reentrant, run_backward):
    with no_collector():
        factor, memory = watched([3.0])
        y = checkpoint(lambda a, b: block(a * b), leaf([1.0]), factor, use_reentrant=use_reentrant)
        del factor
        assert memory() is not None
        if run_backward:
            y.sum().backward()
        else:
            del y
        assert memory() is None


def test_retained_graph_holds_about_one_region_at_a_time():
    memories, peaks = [], []

    def body(x):
        factor, memory = watched(1.0)
        memories.append(memory)
        peaks.append(sum(memory() is not None for memory in memories))
        return x * factor

    y = leaf(1.0)
    for _ in range(6):
        y = recorded(body, y)
    with no_collector():
        y.backward(retain_graph=True)
        assert (len(peaks), max(peaks)) == (12, 1)
        assert all(memory() is None for memory in memories)


@both_variants
@pytest.mark.parametrize("preserve", [False, True])
def test_random_state(use_reentrant, preserve):
    def noisy(x):
        return x * torch.rand(4, dtype=torch.float64)

    torch.manual_seed(0)
    draws = [noisy(const(1.0)).tolist() for _ in range(4)]
    torch.manual_seed(0)
    x = leaf([1.0] * 4)
    y = checkpoint(noisy, x, use_reentrant=use_reentrant, preserve_rng_state=preserve)
    assert noisy(const(1.0)).tolist() == draws[1]
    y.sum().backward()
    assert x.grad.tolist() == draws[0 if preserve else 2]
    assert noisy(const(1.0)).tolist() == draws[2 if preserve else 3]


@both_variants
def test_nested(use_reentrant):
    def nest(depth, x):
        if depth == 0:
            return block(x)
        return checkpoint(lambda x: nest(depth - 1, x.cos()).sin(), x, use_reentrant=use_reentrant)

    expected = slope(lambda x: block(x.cos().cos().cos()).sin().sin().sin(), [0.3])
    check(slope(functools.partial(nest, 3), [0.3]), expected)


@both_variants
def test_each_backward_recomputes_once(use_reentrant):
    x, calls = leaf(0.5), []
    y = checkpoint(lambda x: calls.append(1) or block(x), x, use_reentrant=use_reentrant)
    y.backward(retain_graph=True)
    y.backward()
    assert len(calls) == 3
    check(x.grad, 2 * slope(block, 0.5))
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@both_variants
def test_input_written_before_backward_is_an_error(use_reentrant):
    x = leaf(0.5) + 0
    y = checkpoint(block, x, use_reentrant=use_reentrant)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.backward()


@pytest.mark.beyond_torch
def test_closure_written_before_backward_is_an_error():
    weight = const(2.0)
    y = recorded(lambda x: x * weight, leaf(0.5))
    weight.add_(1)
    with pytest.raises(CheckpointError, match="inplace operation"):
        y.backward()


def test_function_may_write_to_its_own_buffers():
    buffer = const([0.0])
    check(slope(lambda x: recorded(lambda x: (x * buffer.fill_(3)).sin_(), x), [0.0]), [3])


@pytest.mark.beyond_torch
def test_saved_intermediate_that_is_overwritten_is_an_error():
    y = recorded(lambda x: x.exp().add_(1).sin(), leaf(0.5))
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.backward()


def test_recorded_variant_supports_grad_keywords_and_higher_orders():
    def scaled(x, w):
        return recorded(lambda x, *, by: block(x * by), x, by=w)

    assert torch.autograd.gradcheck(scaled, (leaf([0.5, 1.0]), leaf(0.7)))
    assert torch.autograd.gradgradcheck(scaled, (leaf([0.5, 1.0]), leaf(0.7)))


@pytest.mark.parametrize("early_stop", [False, True])
def test_backward_inside_the_function(early_stop):
    def body(x):
        (inner,) = torch.autograd.grad(block(x), x, create_graph=True)
        return inner.sin()

    check(slope(lambda x: recorded(body, x, early_stop=early_stop), 0.5), slope(body, 0.5))


def test_saved_tensor_can_be_read_outside_backward():
    y = recorded(lambda x: (x + 1).sin(), leaf(0.5))
    check(y.grad_fn._saved_self, 1.5)


@pytest.mark.beyond_torch
def test_saved_tensors_can_be_read_twice_in_one_backward():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    square = function(forward, lambda ctx, g: g * (ctx.saved_tensors[0] + ctx.saved_tensors[0]))
    check(slope(lambda x: recorded(square, x), 3.0), 6)


def test_nothing_is_recorded_under_no_grad():
    with torch.no_grad():
        assert not recorded(block, leaf(1.0)).requires_grad


@pytest.mark.parametrize(
    ("argument", "override", "ends"),
    [(True, None, 1), (False, None, 2), (True, False, 2), (False, True, 1)],
)
def test_early_stop(argument, override, ends):
    finished = []

    def body(x):
        y = x.sin()
        finished.append(True)
        return y + 1

    with contextlib.nullcontext() if override is None else set_checkpoint_early_stop(override):
        y = recorded(body, leaf(1.0), early_stop=argument)
    y.backward()
    assert len(finished) == ends


def changing(first, second):
    bodies = iter([first, second])
    return lambda x: next(bodies)(x)


def test_function_that_changes_is_reported():
    with pytest.raises(CheckpointError, match="number of tensors"):
        recorded(changing(block, torch.sin), leaf(1.0)).backward()
    with pytest.raises(CheckpointError, match="different metadata"):
        recorded(changing(torch.sin, lambda x: x.float().sin()), leaf(1.0)).backward()


def test_debug_shows_where_the_tensor_was_saved():
    def culprit(x):
        return x.float().sin()

    with set_checkpoint_debug_enabled(True):
        y = recorded(changing(torch.sin, culprit), leaf(1.0))
    with pytest.raises(CheckpointError, match="culprit"):
        y.backward()


def test_contexts_surround_each_call():
    log = []

    @contextlib.contextmanager
    def note(name):
        log.append(name)
        yield
        log.append("end")

    y = recorded(block, leaf(1.0), context_fn=lambda: (note("forward"), note("again")))
    y.backward()
    assert log[:3] == ["forward", "end", "again"]


def test_limits_of_the_reentrant_variant():
    x, reentrant = leaf(1.0), functools.partial(checkpoint, use_reentrant=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        torch.autograd.grad(reentrant(block, x), x)
    with pytest.raises(RuntimeError, match="requires_grad=True"):
        reentrant(lambda x: x.detach() + 1, x).backward()
    with pytest.raises(ValueError, match="keyword"):
        reentrant(block, x=x)
    with pytest.raises(ValueError, match="use_reentrant=False"):
        reentrant(block, x, debug=True)
    with pytest.warns(UserWarning, match="None of the inputs"):
        reentrant(block, const(1.0))
    with pytest.warns(UserWarning, match="use_reentrant"):
        assert checkpoint(block, x).grad_fn.name() == "CheckpointFunctionBackward"


@pytest.mark.beyond_torch
@pytest.mark.filterwarnings("ignore:.*reference cycle")
def test_reentrant_variant_refuses_to_lose_second_derivatives():
    with pytest.raises(RuntimeError, match="create_graph"):
        checkpoint(block, leaf(1.0), use_reentrant=True).backward(create_graph=True)


@both_variants
@pytest.mark.parametrize(("segments", "rerun"), [(1, []), (2, [0, 1]), (3, [1, 0])])
def test_sequential_reruns_all_but_the_last_segment(use_reentrant, segments, rerun):
    calls = []
    steps = [lambda x, i=i: calls.append(i) or (x + i).sin() for i in range(5)]
    expected = slope(lambda x: functools.reduce(lambda x, step: step(x), steps, x), [0.5])
    calls.clear()
    check(
        slope(lambda x: checkpoint_sequential(steps, segments, x, use_reentrant), [0.5]), expected
    )
    assert calls == [0, 1, 2, 3, 4, *rerun]


def test_bad_options():
    with pytest.raises(ValueError, match="determinism_check"):
        recorded(block, leaf(1.0), determinism_check="always")
    with pytest.raises(ValueError):
        checkpoint_sequential([block], 2, leaf(1.0), use_reentrant=False)


def test_helpers_for_a_checkpoint_of_ones_own():
    helpers = torch.utils.checkpoint
    x = leaf(1.0) * 2
    copy, number = helpers.detach_variable((x, 3))
    assert (copy.is_leaf, copy.requires_grad, number) == (True, True, 3)
    assert copy.data_ptr() == x.data_ptr()
    assert helpers.get_device_states(x, [x]) == ([], [])
    with pytest.warns(UserWarning, match="None of the inputs"):
        helpers.check_backward_validity([x.detach(), 3])


def test_a_pass_says_whether_a_reentrant_checkpoint_may_run():
    x, answers = leaf(1.0), [torch.autograd._is_checkpoint_valid()]
    x.register_hook(lambda grad: answers.append(torch.autograd._is_checkpoint_valid()))
    (x * 2).backward()
    torch.autograd.grad(x * 2, x)
    assert answers == [True, True, False]


def test_a_saved_constant_comes_back_as_the_same_object():
    seen, constant = [], const(2.0)
    saving = function(
        lambda ctx, x, c: ctx.save_for_backward(c) or x + 0,
        lambda ctx, grad: seen.extend(ctx.saved_tensors) or (grad, None),
    )
    checkpoint(saving, leaf(1.0), constant, use_reentrant=False).backward()
    checkpoint(lambda x: saving(x, constant), leaf(1.0), use_reentrant=False).backward()
    assert [each is constant for each in seen] == [True, True]
