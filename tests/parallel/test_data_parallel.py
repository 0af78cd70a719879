"""A model that is split over devices gives what it gives whole."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import cygrad as torch
from cygrad import func, nn
from cygrad.autograd import forward_ad
from cygrad.nn.parallel import data_parallel, replicate
from cygrad.nn.utils import parametrizations, parametrize

from .helpers import THREE, TWO, Calls, assert_close, assert_same_when_split, mlp, outcome


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("batch", [0, 1, 3, 5, 8])
def test_any_batch_on_any_number_of_devices(batch, count):
    assert_same_when_split(mlp(), torch.randn(batch, 3), ["cpu"] * count)


def tied():
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, first)


def containers():
    return Calls(
        lambda self, x: sum(x * each for each in self.listed) * self.named["scale"],
        listed=nn.ParameterList([torch.randn(3), torch.randn(3)]),
        named=nn.ParameterDict({"scale": torch.randn(3), "unused": torch.randn(1)}),
    )


MODELS = {
    "tied": tied,
    "containers": containers,
    "frozen": lambda: nn.Sequential(nn.Linear(3, 3).requires_grad_(False), mlp()),
    "no bias": lambda: nn.Linear(3, 2, bias=False),
    "weight norm": lambda: parametrizations.weight_norm(nn.Linear(3, 2)),
    "older weight norm": lambda: nn.utils.weight_norm(nn.Linear(3, 2)),
    "spectral norm": lambda: parametrizations.spectral_norm(nn.Linear(3, 2)).eval(),
    "nested": lambda: nn.DataParallel(mlp(), TWO),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(name):
    assert_same_when_split(MODELS[name](), torch.randn(7, 3))


def test_a_recurrent_layer_split_along_its_batch_dim():
    model = Calls(lambda self, x: self.rnn(x)[0], rnn=nn.LSTM(3, 2, 2, bidirectional=True))
    assert_same_when_split(model, torch.randn(2, 5, 3), dim=1)


def test_a_layer_that_writes_to_its_weight():
    assert_same_when_split(nn.Embedding(4, 3, max_norm=0.5), torch.tensor([0, 1, 2, 3, 0, 1]))


def test_cached_parametrizations_reach_the_replicas():
    model = parametrizations.weight_norm(nn.Linear(3, 2))
    reads_twice = Calls(lambda self, x: x + (self.inner.weight is self.inner.weight), inner=model)
    with parametrize.cached():
        assert data_parallel(reads_twice, torch.zeros(2), TWO).tolist() == [1, 1]


def test_replicas_mirror_the_model():
    model = tied()
    first, second = replicate(model, TWO)
    assert second[0] is second[3] is not model[0]
    assert second[0].weight is second[2].weight
    assert list(second.state_dict()) == list(model.state_dict())
    assert first[0].weight.data_ptr() == model[0].weight.data_ptr() != second[0].weight.data_ptr()
    assert not any(x.requires_grad for m in replicate(model, TWO, True) for x in m.parameters())


def test_buffers_follow_the_first_part_of_the_batch():
    model, x = nn.BatchNorm1d(3), torch.randn(8, 3)
    alone = copy.deepcopy(model)
    y = nn.DataParallel(model, TWO)(x)
    y.sum().backward()
    assert_close(y[:4], alone(x[:4]))
    assert_close(list(model.buffers()), list(alone.buffers()))
    assert_close(y[4:], alone(x[4:]))


def test_hooks_run_in_each_replica_and_those_of_parameters_once():
    model, seen = nn.Linear(3, 1), []
    model.register_forward_pre_hook(lambda _, args: args[0] * 0)
    model.register_forward_hook(lambda _, args, y: y * 2)
    model.register_full_backward_hook(lambda _, inputs, outputs: seen.append(len(outputs[0])))
    model.bias.register_hook(lambda grad: seen.append(grad.tolist()))
    nn.DataParallel(model, TWO)(torch.ones(5, 3, requires_grad=True)).sum().backward()
    assert (sorted(seen[:2]), seen[2:]) == ([2, 3], [[10]])
    assert model.weight.grad.tolist() == [[0, 0, 0]]


def test_keywords_and_nested_results():
    model = Calls(lambda _, x=1, *, extra, scale: {"sum": (x + extra["y"] * scale, None)})
    x, keywords = torch.arange(2.0), {"extra": {"y": torch.ones(2)}, "scale": 3}
    assert_close(data_parallel(model, x, THREE, module_kwargs=keywords)["sum"], (x + 3, None))
    assert nn.DataParallel(model, TWO)(**keywords)["sum"][0].tolist() == [4, 4]
    assert data_parallel(Calls(lambda _: torch.ones(1)), None, TWO).tolist() == [1]


def test_double_backward():
    def penalty_gradients(model):
        x = batch.clone().requires_grad_()
        first = torch.autograd.grad(model(x).square().sum(), [x, *weights], create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), [x, *weights])

    model, batch = mlp(), torch.randn(5, 3)
    weights = list(model.parameters())
    assert_close(penalty_gradients(nn.DataParallel(model, THREE)), penalty_gradients(model))


def test_asking_for_a_late_gradient_skips_the_early_layers():
    model, seen = mlp(), []
    model[0].register_forward_hook(lambda _, args, y: y.register_hook(seen.append) and None)
    y = nn.DataParallel(model, TWO)(torch.randn(4, 3)).sum()
    torch.autograd.grad(y, model[2].weight, retain_graph=True)
    assert seen == []
    y.backward()
    assert len(seen) == 2


def by_hand(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()))).tangent


def per_example_gradients(f, x):
    def loss(weights, example):
        return func.functional_call(f, weights, example).square().sum()

    weights = {name: each.detach() for name, each in f.named_parameters()}
    return list(func.vmap(func.grad(loss), (None, 0))(weights, torch.stack([x, -x])).values())


@pytest.mark.parametrize(
    "transform",
    [
        by_hand,
        per_example_gradients,
        lambda f, x: func.jvp(f, (x,), (x.cos(),)),
        lambda f, x: func.vmap(f)(torch.stack([x, x * 2])),
        lambda f, x: func.jacrev(f)(x),
        lambda f, x: func.hessian(lambda x: f(x).square().sum())(x),
    ],
)
def test_transforms(transform):
    model, x = mlp(), torch.randn(3, 3)
    assert_close(transform(nn.DataParallel(model, TWO), x), transform(model, x))


def test_replicas_and_graphs_die_without_the_collector():
    def forward(self, x, fail):
        y = self.inner(x)
        made.extend([weakref.ref(self), weakref.ref(y)])
        if fail:
            raise KeyError
        return y

    made, model = [], nn.DataParallel(Calls(forward, inner=mlp()), TWO)
    gc.disable()
    try:
        model(torch.ones(2, 3), False)
        with pytest.raises(KeyError):
            model(torch.ones(2, 3), True)
        assert [each() for each in made] == [None] * 8
    finally:
        gc.enable()


def test_the_wrapper_can_be_copied_and_pickled():
    model, x = nn.DataParallel(mlp(), TWO), torch.randn(4, 3)
    assert next(iter(model.state_dict())) == "module.0.weight"
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_close(outcome(other, x), outcome(model, x))


@pytest.mark.parametrize("devices", [None, [0, 1]])
def test_without_gpus_the_module_is_simply_called(devices, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert nn.DataParallel(Calls(lambda _, x: len(x)), devices)(torch.ones(4)) == 4


def test_bad_modules_are_refused():
    with pytest.raises(RuntimeError, match="uninitialized 'weight'"):
        nn.DataParallel(nn.LazyLinear(2), TWO)(torch.ones(2, 3))
    with pytest.raises(TypeError, match="takes a Module"):
        nn.DataParallel(torch.sin, TWO)


def test_what_forward_assigns_reaches_the_module():
    def forward(self, x):
        self.calls += 1
        self.total = self.total + x[0]
        return x

    model = Calls(forward, calls=0, total=nn.Buffer(torch.zeros(())))
    for _ in range(2):
        nn.DataParallel(model, TWO)(torch.tensor([3.0, 4.0]))
    assert (model.calls, model.state_dict()["total"].item()) == (2, 6)


def test_an_attribute_that_differs_between_replicas_is_not_left_stale_in_silence():
    def forward(self, x):
        self.has_seen, self.seen = True, x
        return x

    model = Calls(forward, has_seen=False, seen=None)
    with pytest.warns(UserWarning, match="their own has_seen, seen"):
        nn.DataParallel(model, TWO)(torch.ones(2))
    assert (model.has_seen, model.seen) == (False, None)


@pytest.mark.beyond_torch
def test_data_parallel_records_nothing_for_frozen_layers():
    nn = torch.nn
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
    model[0].requires_grad_(False)
    batch = torch.randn(6, 3)
    (expected,) = torch.autograd.grad(model(batch).sum(), model[1].weight)
    seen = []
    model[0].register_forward_hook(lambda _m, _i, out: seen.append((len(out), out.requires_grad)))
    nn.DataParallel(model, ["cpu", "cpu"])(batch).sum().backward()
    assert seen == [(3, False), (3, False)]
    assert model[0].weight.grad is None
    np.testing.assert_allclose(model[1].weight.grad.numpy(), expected.numpy(), atol=1e-5)
