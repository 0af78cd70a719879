"""Records are bounded and die with their function, and graphs die as they do in eager code."""

import gc
import os
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cygrad as torch
from cygrad.compiler import disable, explain

WARM_UP = 4


def leaf():
    return torch.linspace(0.1, 1, 3, dtype=torch.float64).requires_grad_()


def wave(x, w):
    return ((x * w).sin() + w).tanh().exp()


def watched_input():
    """A tensor, and a reference that is dead once its memory is free."""
    array = np.ones(3)
    return torch.from_numpy(array), weakref.ref(array)


@pytest.fixture
def without_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_records_are_bounded():
    x, sizes = torch.ones(1), []
    repeated = torch.compile(lambda count: x[[0] * count])
    for count in range(60_000, 60_016):  # Each list is recorded by its values.
        assert len(repeated(count)) == len(repeated(count)) == count
        sizes.append(explain(repeated).recorded_bytes)
    assert sizes[-1] < max(sizes) <= 48 << 20


def test_recording_all_but_stops_where_nothing_comes_up_often():
    x = torch.ones(30_000)
    head = torch.compile(lambda stops: [len(x[:stop]) + len(x[:stop]) for stop in stops])
    for first in range(10):
        stops = range(first, len(x), 10)
        assert head(stops) == [2 * stop for stop in stops]
    report = explain(head)
    assert report.followed_calls < len(x) / 2
    assert "too few calls repeat for recording to pay" in {each.cause for each in report.departures}


@pytest.mark.usefixtures("without_collector")
def test_records_die_with_the_function_and_its_graphs():
    w, fast = leaf(), torch.compile(wave)
    for _ in range(WARM_UP):
        fast(w, w).sum().backward()
    book, result = weakref.ref(fast._book), fast(w, w)
    del fast
    found = torch.autograd.grad(result.sum(), w)[0]
    del result
    assert book() is None
    assert torch.equal(found, torch.autograd.grad(disable(wave)(w, w).sum(), w)[0])


def test_a_module_that_holds_its_compiled_method_is_collected():
    model = torch.nn.Linear(3, 3)
    model.forward = torch.compile(model.forward)
    for _ in range(WARM_UP):
        model(torch.ones(3)).sum().backward()
    references = [weakref.ref(each) for each in (model, model.weight, model.forward._book)]
    del model
    gc.collect()
    assert [each() for each in references] == [None] * 3


@pytest.mark.usefixtures("without_collector")
@pytest.mark.parametrize("wrap", [disable, torch.compile])
@pytest.mark.parametrize("ending", ["backward", "drop", "detach_", "truncate"])
def test_a_saved_tensor_is_freed_at_once(wrap, ending):
    w, step = leaf(), wrap(wave)
    for _ in range(2 * WARM_UP):
        x, memory = watched_input()
        result, neighbour = step(x, w), step(w, w)
        del x
        result.sum().backward(retain_graph=True)
        assert memory() is not None
        if ending == "backward":
            result.sum().backward()
        elif ending == "drop":
            del result
        elif ending == "detach_":
            result.detach_()
        else:
            torch.autograd.truncate(result)
        assert memory() is None
        neighbour.sum().backward()
    assert wrap is disable or explain(step).share > 0.7


def test_a_cycle_through_a_tape_is_collected():
    fast = torch.compile(wave)
    for _ in range(WARM_UP):
        w, (x, memory) = leaf(), watched_input()
        w.result = fast(x, w)
        del w, x
    assert memory() is not None and explain(fast).followed_calls
    gc.collect()
    assert memory() is None


def test_a_finaliser_may_use_the_graph_that_frees_its_tensor():
    def gradients(wrap):
        w, found, step = leaf(), [], wrap(wave)

        def finalise(result):
            found.append(step(result, torch.autograd.grad(result, w)[0]))
            found.append(len(found) % 3 or result.grad_fn.name())
            if len(found) == 20:
                torch.compiler.reset()

        for call in range(24):
            x, memory = watched_input()
            kept, result = step(w, w).sum(), step(x, w)
            weakref.finalize(memory(), finalise, kept)
            del x
            if call % 2:
                result.sum().backward()
            del result
        assert len(found) == 48
        return [each.tolist() if torch.is_tensor(each) else each for each in (*found, w.grad)]

    assert gradients(torch.compile) == gradients(disable)


@pytest.mark.parametrize("ending", ["drop", "backward", "look"])
def test_a_long_chain_needs_no_recursion(ending):
    w, calls = leaf(), 1_000_000 if ending == "drop" else 70_000

    @torch.compile
    def chain(h):
        for _ in range(calls):
            h = h + w
        return h.sum()

    def work():
        loss = chain(w)
        if ending == "look":
            assert loss.grad_fn.next_functions[0][0].name() == "AddBackward0"
        if ending != "drop":
            assert torch.autograd.grad(loss, w)[0].tolist() == [calls + 1] * 3

    before = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as small_stack:
            small_stack.submit(work).result()
    finally:
        threading.stack_size(before)
    assert explain(chain).share > 0.99


def test_a_chain_of_many_tapes_needs_no_recursion():
    w, steps = leaf(), 10_000
    cell, eager_add = torch.compile(lambda h: h + w + w + w + w), disable(torch.add)
    for differentiates in False, True:
        h = w
        for _ in range(steps):
            h = eager_add(cell(h), w)
        if differentiates:
            assert torch.autograd.grad(h.sum(), w)[0].tolist() == [5 * steps + 1] * 3
    assert explain(cell).backward_share > 0.99


def test_a_few_results_do_not_hold_the_tapes_of_all_calls():
    w = leaf()

    @torch.compile
    def step():
        for _ in range(2000):
            result = (w * w).sin()
        return result

    tracemalloc.start()
    try:
        kept = [step() for _ in range(250)]
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # The slots of a million calls alone take over 30 MB.
    assert held < 15e6 and explain(step).share > 0.99
    wanted = torch.autograd.grad((w * w).sin().sum(), w)[0]
    assert all(torch.equal(torch.autograd.grad(each.sum(), w)[0], wanted) for each in kept[::25])


def test_threads_build_share_and_free_graphs():
    w = leaf()

    def work(step, k):
        shared, found = step(w, w), []
        for call in range(150):
            loss = (step(shared * (k + call), w) @ common).sin()
            found += torch.autograd.grad(loss, w, retain_graph=True)[0].tolist()
            if call % 40 == k:
                found.append(loss.grad_fn.name())
        return found

    fast, before = torch.compile(wave), sys.getswitchinterval()
    common = [fast(w, w) for _ in range(WARM_UP)][-1]
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(work, [fast] * 4, range(4)))
    finally:
        sys.setswitchinterval(before)
    assert explain(fast).followed_calls
    common = disable(wave)(w, w)
    assert found == [disable(work)(wave, k) for k in range(4)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_fork_while_another_thread_records():
    inside, may_go_on = threading.Event(), threading.Event()
    x, fast = torch.ones(3), torch.compile(torch.nn.functional.mse_loss)

    def pause(*_):
        if not gc.isenabled():  # As it is while a call is recorded.
            inside.set()
            may_go_on.wait(60)

    def record():
        sys.setprofile(pause)
        for _ in range(WARM_UP):
            fast(x, x)

    thread = threading.Thread(target=record)
    thread.start()
    try:
        assert inside.wait(60)
        child = os.fork()
        if child == 0:
            is_sound = False
            try:
                sine = torch.compile(torch.sin)
                is_sound = all(sine(x)[0] > 0.8 for _ in range(WARM_UP)) and gc.isenabled()
                is_sound = is_sound and explain(sine).followed_calls
            finally:
                os._exit(not is_sound)
    finally:
        may_go_on.set()
        thread.join()
    assert os.waitpid(child, 0)[1] == 0
