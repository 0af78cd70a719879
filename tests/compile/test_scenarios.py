"""`compile` may change the speed and nothing else. Each scenario is where a record could go stale.

A scenario yields what a user would see. It runs plainly and compiled, on tiny and large tensors.
"""

import contextlib
import inspect
import re
import threading

import numpy as np
import pytest

import cygrad as torch
from cygrad.utils.checkpoint import checkpoint
from tests.compile.random_programs import Cube, block

CALLS = 12  # Enough for a recording to be in use before anything changes.
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def ramp(n, grad=True):
    return torch.linspace(0.1, 1, n, dtype=torch.float64).requires_grad_(grad)


def total(x):
    """A sum with enough nodes for a tape."""
    return (x * 0.5 + x.tanh()).sum()


def seen(value):
    return np.array(value.detach().numpy() if hasattr(value, "detach") else value, float)


@scenario
def scheduled_rate_and_adam_step_count(compile, n):
    w = ramp(n)
    optimizer = torch.optim.Adam([w], lr=0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, CALLS, 0.1)

    @compile
    def step():
        optimizer.zero_grad()
        total(w.sin() * w).backward()
        optimizer.step()

    for _ in range(2 * CALLS):
        step()
        schedule.step()
        yield w


@scenario
def python_numbers_that_pick_another_kernel(compile, n):
    w, settings = ramp(n), {}
    slope = compile(lambda: torch.autograd.grad(total(w ** settings["p"] * settings["k"]), w)[0])
    for settings["p"], settings["k"] in [(2, 1.0)] * CALLS + [(2, 3.0), (0.5, 3), (0, 0), (2, 1.0)]:
        yield slope()


@scenario
def side_effects_and_outside_randomness(compile, n):
    w, log, rng = ramp(n), [], np.random.default_rng(0)

    @compile
    def step():
        log.append((w * torch.from_numpy(rng.random(n)) + len(log)).tanh().sum())

    for _ in range(CALLS):
        step()
    yield from log


@scenario
def dropout_draws_anew_and_follows_eval(compile, n):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Tanh())
    x, fast = ramp(n), compile(model)
    for call in range(CALLS + 3):
        model.train(call != CALLS)
        yield torch.autograd.grad(total(fast(x)), x)[0]
    yield torch.rand(3)


@scenario
def branch_and_loop_count_depend_on_values(compile, n):
    w = ramp(n)

    @compile
    def slope(start):
        y = w * start
        while y.mean() < 2:
            y = y * 1.5 if y[0] > 0.1 else y + w
        return torch.autograd.grad(y.sum(), w)[0]

    for start in [1.0] * CALLS + [0.1, 9.0, 1.0, 0.3, 0.1]:
        yield slope(start)


@scenario
def results_outlive_later_calls_and_come_back_as_inputs(compile, n):
    advance = compile(lambda x: (x.flip(0) * 0.9 + 0.2).sin())
    states = [ramp(n, grad=False)]
    for _ in range(CALLS):
        states.append(advance(states[-1]))
    yield from states


@scenario
def many_forwards_before_one_backward_outside(compile, n):
    w = ramp(n)
    cell = compile(lambda h: (h * w + 0.1).tanh())
    for _ in range(3):
        h = ramp(n, grad=False)
        for _ in range(CALLS):
            h = cell(h)
        (slope,) = torch.autograd.grad(h.sum(), w, create_graph=True)
        yield slope
        yield torch.autograd.grad(slope.square().sum(), w)[0]


@scenario
def arguments_that_alias_on_one_call_only(compile, n):
    @compile
    def mix(a, b):
        a.mul_(2)
        return a + b

    for call in range(CALLS + 2):
        a = ramp(n, grad=False)
        yield mix(a, a.view(-1) if call == CALLS else a.clone())
        yield a


@scenario
def shape_dtype_layout_and_freezing_change(compile, n):
    energy = compile(lambda a, b: total((a * b).exp()))
    a, b = ramp(n), ramp(n)
    changed = [
        (ramp(n + 1), ramp(n + 1)),
        (a, b[:1]),
        (a, ramp(2 * n)[::2]),
        (a, b.detach()),
        (a, torch.arange(n) % 2),
        (a, a),
    ]
    for x, y in [(a, b)] * CALLS + changed:
        out = energy(x, y)
        yield out
        yield from torch.autograd.grad(out, [t for t in (x, y) if t.requires_grad])


@scenario
def numpy_writes_to_shared_memory_between_operators(compile, n):
    buffer = np.ones(n)
    shared = torch.from_numpy(buffer)

    @compile
    def step():
        before = shared * 2 + 1
        buffer[:] += 1
        shared.mul_(1.5)
        return before + shared * float(buffer[0])

    for _ in range(CALLS):
        yield step()


@scenario
def hooks_arrive_late_and_intermediates_are_kept(compile, n):
    w, log = ramp(n), []

    @compile
    def step(curious):
        hidden = (w * w).sin()
        loss = hidden.exp().sum()
        if curious:
            hidden.retain_grad()
            hidden.register_hook(lambda grad: grad * 3)
            log.append(len(loss.grad_fn.next_functions[0][0].next_functions))
        loss.backward()
        if curious:
            log.extend([hidden, hidden.grad])

    for call in range(CALLS + 2):
        step(call == CALLS)
        yield w.grad
    yield from log


@scenario
def index_held_in_a_tensor(compile, n):
    w = ramp(n)
    pick = compile(lambda i: torch.autograd.grad(total(w[i] * total(w[w > w[i]])), w)[0])
    for i in [1] * CALLS + [4, 0]:
        yield pick(torch.tensor(i))


@scenario
def clipping_starts_late(compile, n):
    w = ramp(n)

    @compile
    def step(scale):
        w.grad = None
        (scale * total(w.square()) / n).backward()
        torch.nn.utils.clip_grad_norm_([w], 10.0)

    for scale in [1.0] * CALLS + [1e6]:
        step(scale)
        yield w.grad


@scenario
def errors_arrive_at_their_own_line(compile, n):
    w = ramp(n, grad=False)

    @compile
    def step(index):
        w.mul_(1.1)
        try:
            picked = w[index]
        except IndexError:
            return -w.sum()
        w.add_(1)
        return picked.sum()

    for index in [[0, 1]] * CALLS + [[0, n], [0, 1]]:
        yield step(torch.tensor(index))
        yield w


@scenario
def exception_leaves_earlier_writes_in_place(compile, n):
    w = ramp(n, grad=False)

    @compile
    def step(fail):
        w.mul_(1.1).add_(0.5)
        if fail:
            raise KeyError
        w.sub_(0.25)

    for call in range(CALLS + 2):
        with contextlib.suppress(KeyError):
            step(call == CALLS)
        yield w


@scenario
def overwritten_or_released_values_still_raise(compile, n):
    w = ramp(n)

    @compile
    def step(mistake):
        hidden = w.exp()
        loss = total(hidden)
        if mistake == "write":
            hidden.add_(1)
        loss.backward()
        if mistake == "twice":
            loss.backward()

    for mistake in [None] * CALLS + ["write", "twice", None]:
        try:
            step(mistake)
            yield w.grad
        except RuntimeError:
            yield -1


@scenario
def threads_share_one_function(compile, n):
    slope = compile(lambda x: torch.autograd.grad(total((x * x).sin()), x)[0])
    found = {}

    def work(k):
        found[k] = [
            slope(ramp(n, grad=False).mul(k + call).requires_grad_()) for call in range(CALLS)
        ]

    threads = [threading.Thread(target=work, args=(k,)) for k in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for k in range(3):
        yield from found[k]


@scenario
def custom_function_checkpoint_and_slice_writes(compile, n):
    w = ramp(n)

    @compile
    def step(k):
        h = (w * k).sin().cos().view(2, -1) * 2
        h = checkpoint(block, h, (h + 1).tanh(), k, use_reentrant=False)
        h = Cube.apply(h.sin() * k + h * h)
        (h * h + h.exp()).mean().backward()

    for call in range(CALLS):
        step(0.1 * call)
        yield w.grad


@scenario
def default_dtype_changes(compile, n):
    halves = compile(lambda x: (x / 3 + 1).sqrt())
    x = torch.arange(n)
    for _ in range(CALLS):
        yield halves(x)
    torch.set_default_dtype(torch.float64)
    try:
        yield halves(x)
    finally:
        torch.set_default_dtype(torch.float32)


@scenario
def a_hook_looks_at_the_graph_and_calls_backward_while_it_runs(compile, n):
    w, log = ramp(n), []

    @compile
    def step(curious):
        hidden = ((w * w).sin() + w).exp()
        inner = hidden.sum()
        middle = Cube.apply(hidden.cos() * w)

        def hook(_):
            log.extend(torch.autograd.grad(inner, w, retain_graph=True))
            hidden.register_hook(lambda grad: grad * 3)

        if curious:
            middle.register_hook(hook)
        (middle * hidden + w).tanh().sum().backward()

    for call in range(CALLS + 2):
        step(call == CALLS)
        yield w.grad
    yield from log


@scenario
def results_that_view_each_of_many_views(compile, n):
    spread = compile(lambda views: torch.broadcast_tensors(*views))
    for call in range(CALLS):
        bases = [ramp(n, grad=False) * (call + k) for k in range(3)]
        results = spread([bases[0][:1], bases[1][1:], bases[2][2:3], bases[0][3:4]])
        yield [[each._base is base for base in bases] for each in results]
        yield from results


def run_compiled(run, n):
    functions = []

    def compile(function):
        functions.append(torch.compile(function))
        return functions[-1]

    found = [seen(value) for value in run(compile, n)]
    (function,) = functions
    return found, torch.compiler.explain(function)


def assert_same(found, run, n, **tolerances):
    eager = torch.compiler.disable
    wanted = eager(list)(map(seen, run(eager, n)))
    assert len(found) == len(wanted) > 0
    for pair in zip(found, wanted, strict=True):
        np.testing.assert_allclose(*pair, strict=True, **tolerances)


@pytest.mark.parametrize("run", SCENARIOS)
def test_tiny_tensors_are_followed_and_give_the_same_bits(run):
    found, report = run_compiled(run, 6)
    assert_same(found, run, 6, rtol=0)
    assert report.share > 0.5, report
    if re.search(r"backward\(|grad\(", inspect.getsource(run)):
        assert report.backward_share > 0.5, report


@pytest.mark.parametrize("run", SCENARIOS)
def test_large_tensors_give_the_same_values(run):
    found, _ = run_compiled(run, 70_000)
    assert_same(found, run, 70_000, rtol=1e-10, atol=1e-13)
