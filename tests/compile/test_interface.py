"""What `compile` gives stands in for what it was given, and `cygrad.compiler` controls it."""

import asyncio
import contextlib
import copy
import functools
import gc
import inspect
import io
import os
import pickle
import re
import signal
import subprocess
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import pytest

import cygrad as torch
from cygrad import nn
from cygrad._compile import queueing
from cygrad.compiler import disable, explain

PACKAGE = Path(torch.__file__).parent
X = torch.linspace(-1, 1, 12).view(4, 3)


def wave(x, k=2.0):
    """Five operators."""
    return ((x * k).sin() + x).tanh().sum()


@torch.compile
def decorated(x):
    return wave(x)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 1))


def warmed(function, *args):
    for _ in range(4):
        function(*args)
    return function


def followed_in(function, call):
    before = explain(function).followed_calls
    call()
    return explain(function).followed_calls - before


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=False)


COPIERS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)), saved_and_loaded]


@pytest.mark.parametrize("in_place", [False, True])
def test_a_compiled_module_loads_safely_with_its_own_classes_alone(in_place):
    model = network()
    model = (model.compile() or model) if in_place else torch.compile(model)
    torch.save(model, file := io.BytesIO())
    file.seek(0)
    with torch.serialization.safe_globals([nn.Sequential, nn.Linear, nn.Tanh]):
        assert torch.equal(torch.load(file)(X), network()(X))


def test_a_function_keeps_its_name_signature_and_kind():
    def generator(x):
        yield x + 1

    async def coroutine(x):
        return x + 1

    fast = torch.compile(wave)
    assert (fast.__name__, fast.__doc__, fast.__module__) == ("wave", wave.__doc__, __name__)
    assert inspect.signature(fast) == inspect.signature(wave)
    assert fast(k=3.0, x=X) == wave(X, 3.0)
    assert inspect.isgeneratorfunction(torch.compile(generator))
    assert list(torch.compile(generator)(1)) == [2]
    assert inspect.iscoroutinefunction(torch.compile(coroutine))
    assert asyncio.run(torch.compile(coroutine)(1)) == 2


def test_it_decorates_every_kind_of_method():
    class Owner:
        method = torch.compile(lambda self, x: (self, x))
        of_class = classmethod(torch.compile(lambda cls, x: (cls, x)))
        static = staticmethod(torch.compile(lambda x: x))
        static_first = torch.compile(staticmethod(lambda x: x))
        never_bound = torch.compile(abs)
        value = property(torch.compile(lambda self: self))

    owner = Owner()
    assert owner.method(1) == Owner.method(owner, 1) == (owner, 1)
    assert owner.of_class(1) == Owner.of_class(1) == (Owner, 1)
    assert owner.static(1) == owner.static_first(1) == Owner.static_first(1) == 1
    assert owner.never_bound(-1) == 1 and owner.value is owner
    assert explain(owner.method).followed_calls == 0


def test_attributes_are_those_of_the_original():
    class Scaler:
        factor = 1

        def __call__(self, x):
            return x * self.factor

    fast = torch.compile(Scaler())
    fast.factor = 5
    assert fast(2) == 10
    del fast.factor
    assert fast(2) == 2 == 2 * fast.factor
    method = torch.compile(Scaler().__call__)
    method.note = 1
    assert method.note == 1
    del method.note
    with pytest.raises(AttributeError):
        del method.note


@pytest.mark.parametrize("copier", COPIERS)
def test_a_function_is_copied(copier):
    assert copier(decorated) is decorated
    twin = warmed(copier(torch.compile(functools.partial(wave, k=3.0))), X)
    assert twin(X) == wave(X, 3.0)
    assert followed_in(twin, lambda: twin(X)) == 5


def test_a_module_shares_all_with_the_original():
    model = network()
    fast = warmed(torch.compile(model), X)
    assert isinstance(fast, nn.Sequential) and repr(fast) == repr(model)
    assert list(fast.state_dict()) == list(model.state_dict())
    assert fast.eval() is fast.double() is fast.float() is fast and not model.training
    fast.note = 1
    assert model.note == 1 and fast[0] is model[0] and list(fast) == list(model)
    fast.register_forward_hook(lambda module, args, result: result + (module is model))
    assert torch.equal(fast(X), model.forward(X) + 1)
    assert followed_in(fast, lambda: fast.forward(X)) == 5


def test_a_module_has_just_the_special_methods_of_the_original():
    class Scope(nn.Module):
        def __enter__(self):
            return self

        def __exit__(self, *error):
            self.left = True

        def __str__(self):
            return "scope"

    fast = before = torch.compile(network())
    assert len(fast + network()) == len(network() + fast) == len(2 * fast) == 10
    fast += network()
    assert fast is before and len(fast) == 10
    with torch.compile(Scope()) as scope:
        assert str(scope) == "scope" and not isinstance(scope, Iterable)
    assert scope.left


def compiled_in_place(model):
    model.compile()
    return model


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("wrap", [torch.compile, compiled_in_place])
def test_a_module_is_copied(wrap, copier):
    fast = warmed(wrap(network()), X)
    twin = warmed(copier(fast), X)
    assert torch.equal(twin(X), fast(X)) and twin[0].weight is not fast[0].weight
    assert followed_in(twin, lambda: twin(X)) == 5


def test_a_shallow_copy_of_a_module_has_its_own_attributes():
    fast = warmed(torch.compile(network()), X)
    twin = copy.copy(fast)
    twin.training = False
    assert fast.training and twin[0] is fast[0]
    assert followed_in(twin, lambda: twin(X)) == 5


def test_a_submodule_changes_no_name():
    plain, model = nn.Sequential(network()), nn.Sequential(torch.compile(network()))
    assert list(model.state_dict()) == list(plain.state_dict())
    halved = {name: each.detach() / 2 for name, each in plain.named_parameters()}
    found = torch.func.functional_call(warmed(model, X), halved, (X,))
    model.load_state_dict(halved)
    assert torch.equal(model(X), found) and not torch.equal(plain(X), found)
    assert not model.eval()[0][0].training


@pytest.mark.parametrize("wrap", [
    torch.compile, compiled_in_place, lambda model: nn.Sequential(torch.compile(model)),
])  # fmt: skip
def test_data_parallel_replicates_a_compiled_module(wrap):
    def gradient(model):
        parallel = warmed(nn.DataParallel(model, ["cpu", "cpu"]), X)
        return torch.autograd.grad(parallel(X).sum(), next(model.parameters()))[0]

    fast = wrap(network())
    assert torch.equal(gradient(fast), gradient(network()))
    assert explain(fast if len(fast) > 1 else fast[0]).followed_calls


def test_options():
    assert torch.compile(wave, disable=True) is wave
    for options in {"mode": "max-autotune", "dynamic": True}, {"backend": "eager", "options": {}}:
        fast = warmed(torch.compile(fullgraph=True, **options)(wave), X)
        assert followed_in(fast, functools.partial(fast, X)) == 5
    with pytest.raises(NotImplementedError, match="no graph"):
        torch.compile(wave, backend=lambda graph, inputs: graph)
    with pytest.raises(RuntimeError, match="mode must be"):
        torch.compile(wave, mode="fast")
    with pytest.raises(RuntimeError, match="not both"):
        torch.compile(wave, mode="default", options={})
    with pytest.raises(TypeError, match="function or a module"):
        torch.compile(3)


@pytest.mark.parametrize(("inner", "followed"), [
    (wave, 6), (torch.compile(wave), 6), (disable(wave), 1), (disable()(wave), 1),
    (disable(wave, recursive=False), 6), (disable(network()), 1),
])  # fmt: skip
def test_what_is_disabled_is_not_followed(inner, followed):
    outer = warmed(torch.compile(lambda: inner(X) + 1))
    assert followed_in(outer, outer) == followed


def test_following_ends_with_an_exception():
    @torch.compile
    def fail():
        raise KeyError(wave(X))

    for _ in range(4):
        with pytest.raises(KeyError):
            fail()
    assert followed_in(fail, lambda: wave(X)) == 0 < explain(fail).followed_calls


def test_explain_names_the_line_and_the_cause():
    @torch.compile
    def step():
        wave(X)
        return torch.equal(X, X), inspect.currentframe().f_lineno

    for _ in range(100):
        _, line = step()
    report = explain(step)
    assert report.departures[0] == (__file__, line, "it reads a tensor's values", 99)
    assert 0.7 < report.share < 0.9 and report.recorded_bytes > 0
    assert f"{__file__}:{line} ran eagerly 99 times: it reads" in repr(report)
    with pytest.raises(TypeError, match="what compile"):
        explain(wave)


def test_reset_forgets_records_and_spares_living_graphs():
    w = X.clone().requires_grad_()
    fast = warmed(torch.compile(wave), w)
    loss = fast(w)
    torch.compiler.reset()
    assert (explain(fast).followed_calls, explain(fast).recorded_bytes) == (0, 0)
    assert torch.equal(*[torch.autograd.grad(each, w)[0] for each in (loss, disable(wave)(w))])
    assert followed_in(warmed(fast, w), lambda: fast(w)) == 5


def test_the_profiler_sees_every_operator_and_node():
    w = X.clone().requires_grad_()

    def names_seen(wrap):
        step = warmed(wrap(lambda: torch.autograd.grad(wave(w), w)))
        with torch.profiler.profile() as profile:
            step()
        return [each.name for each in profile.events()]

    assert names_seen(torch.compile) == names_seen(disable)
    assert "SinBackward0" in names_seen(torch.compile)


def test_an_operator_warns_on_each_call():
    fast = torch.compile(lambda: X[:1].var(0))
    with warnings.catch_warnings(record=True, action="always") as warned:
        warmed(fast)
    assert ["degrees of freedom" in str(each.message) for each in warned] == [True] * 4


def test_operators_warn_only_through_the_host():
    sources = [*PACKAGE.glob("_ops/**/*.py"), *PACKAGE.glob("_ops/**/*.pyx")]
    sources.append(PACKAGE / "_core/settings.py")
    direct = re.compile(r"\bwarnings\.warn|\bfrom warnings import|\bPyErr_Warn")
    assert len(sources) > 20
    assert [each.name for each in sources if direct.search(each.read_text("utf-8"))] == []


def python(*arguments, setting=""):
    environment = os.environ | {"CYGRAD_COMPILE": setting, "PYTHONPATH": str(PACKAGE.parent)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_a_default_device_is_heeded():
    # In a process of its own, since the first default device of all ends what was recorded.
    done = python("-c", """if True:
        import cygrad
        fast = cygrad.compile(lambda: cygrad.tril_indices(2, 2))
        for _ in range(2):
            print([fast().device.type for _ in range(4)][-1])
            with cygrad.device("meta"):
                print(fast().device.type)
    """)  # fmt: skip
    assert done.stdout.split() == ["cpu", "meta"] * 2, done.stderr


@pytest.mark.parametrize("raises", [False, True])
def test_a_signal_handler_runs_for_real_while_a_call_is_recorded(raises):
    fast, found = torch.compile(nn.functional.mse_loss), []

    def handler(*_):
        found.append((X.sum() + torch.rand(()) * 0 + 3).item())
        if raises:
            raise TimeoutError

    def interrupt(*_):
        if not gc.isenabled():  # As it is while a call is recorded.
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, handler)
    sys.setprofile(interrupt)
    try:
        with pytest.raises(TimeoutError) if raises else contextlib.nullcontext():
            warmed(fast, X, X)
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, before)
    assert found == [pytest.approx(3)]
    assert followed_in(warmed(fast, X, X), lambda: fast(X, X)) == 1


TRAINING = """
import cygrad
w = cygrad.ones(3, requires_grad=True)
for _ in range(100):
    ((w * 2).sin() + w).tanh().sum().backward()
print("unchanged" if cygrad.compile(len) is len else "compiled")
report = cygrad.compiler.explain()
print(report.share > 0.9, report.backward_share > 0.9)
"""


@pytest.mark.parametrize(("options", "setting", "output", "error"), [
    ([], "always", "compiled True True", ""),
    (["-m", "cygrad", "--compile"], "", "compiled True True", ""),
    (["-m", "cygrad", "--compile"], "never", "unchanged", "nothing is followed"),
    ([], "", "compiled", "nothing under CYGRAD_COMPILE=always"),
    ([], "yes", "", "CYGRAD_COMPILE must be"),
])  # fmt: skip
def test_a_whole_program(options, setting, output, error):
    done = python(*options, "-c", TRAINING, setting=setting)
    assert done.stdout.split() == output.split(), done.stderr
    assert error in done.stderr and bool(done.returncode) == bool(error)


def test_following_rests_while_nothing_repeats_and_then_resumes():
    fast = torch.compile(lambda bound: X.clamp(max=bound).clamp(min=-bound))
    for call in range(500):
        fast(1.0 + call)
    shares = [followed_in(fast, lambda: fast(0.5)) for _ in range(200)]
    assert shares.count(0) > 4  # More than it takes to record.
    assert shares[100:] == [2] * 100


def test_a_function_that_rests_still_fuses():
    large = torch.ones(200_000)
    fast = torch.compile(lambda: (large * 2 + 1).sum())
    before = queueing.counts()[1]
    for _ in range(150):
        fast()
    assert queueing.counts()[1] - before == 150
