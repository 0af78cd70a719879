import copy
import functools
import io
import pickle

import numpy as np
import pytest

import cygrad as torch
from cygrad import optim

DECAY = {"lr": 0.1, "weight_decay": 0.1}
OPTIMIZERS = {
    "SGD": {"momentum": 0.9, "nesterov": True, **DECAY, "lr": 0.01},
    "Adam": {"amsgrad": True, "maximize": True, **DECAY},
    "AdamW": DECAY,
    "Adamax": DECAY,
    "NAdam": DECAY,
    "RAdam": DECAY,
    "Adagrad": DECAY,
    "RMSprop": {"centered": True, "momentum": 0.5, **DECAY},
    "Adadelta": DECAY,
    "ASGD": DECAY,
    "Rprop": {},
    "Adafactor": DECAY,
    "LBFGS": {"lr": 0.1, "max_iter": 2},
}
each_optimizer = pytest.mark.parametrize("name", OPTIMIZERS)


class Shrink(optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {"keep": 0.5})

    def step(self, closure=None):
        for group in self.param_groups:
            for param in group["params"]:
                param.data.mul_(group["keep"])


def make(name, params):
    return Shrink(params) if name == "Shrink" else getattr(optim, name)(params, **OPTIMIZERS[name])


def parameter(count=6, dtype=torch.float64):
    return torch.nn.Parameter(torch.linspace(0.5, 2, count, dtype=dtype))


def train(optimizer, param, steps):
    def closure():
        optimizer.zero_grad()
        loss = (param**4).sum()
        loss.backward()
        return loss

    for _ in range(steps):
        optimizer.step(closure)
    return param.tolist()


@pytest.mark.parametrize("count", [0, 1, 129, 100_003])
def test_adam_follows_its_paper(count, request):
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    random = np.random.default_rng(0)
    x, m, v = random.standard_normal(count), 0, 0
    param = torch.tensor(x)
    optimizer = optim.Adam([param], lr=0.1, betas=(0.8, 0.9), eps=0.01)
    for t in range(1, 4):
        g = random.standard_normal(count)
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g * g
        x = x - 0.1 * m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 0.01)
        param.grad = torch.tensor(g)
        optimizer.step()
    np.testing.assert_allclose(param.numpy(), x, atol=1e-13)
    np.testing.assert_array_equal(param.grad.numpy(), g)


def test_dampening_spares_the_first_step_of_each_parameter():
    early, late = torch.zeros(1), torch.zeros(1, dtype=torch.float64)
    optimizer = optim.SGD([early, late], lr=1, momentum=0.5, dampening=0.75)
    early.grad = torch.ones(1)
    optimizer.step()
    late.grad = torch.ones_like(late)
    optimizer.step()
    assert (early.item(), late.item()) == (-1.75, -1)


@each_optimizer
def test_strided_parameters_move_like_dense_ones(name):
    dense, backing = parameter(300), torch.zeros(600, dtype=torch.float64)
    strided = torch.nn.Parameter(backing[::2].copy_(dense.detach()))
    results = [train(make(name, [each]), each, 7) for each in (dense, strided)]
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-12)
    assert results[0] != parameter(300).tolist()
    assert not backing[1::2].any()


def test_a_gradient_that_overlaps_its_parameter_is_read_first():
    memory = torch.arange(2001.0)
    param = memory[1:]
    param.grad = memory[:-1]
    optim.SGD([param], lr=1).step()
    assert param.tolist() == [1] * 2000


@pytest.mark.parametrize("dtype", [torch.float16, torch.complex64])
def test_other_dtypes(dtype):
    unit = 1 + 1j if dtype.is_complex else 1
    param = torch.zeros(2, dtype=dtype)
    param.grad = torch.full_like(param, 3 * unit)
    optim.Adam([param], lr=0.5).step()
    np.testing.assert_allclose(param.numpy(), [-0.5 * unit] * 2, rtol=2e-3)


@each_optimizer
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_training_resumes_bit_for_bit(name, dtype):
    param, file = parameter(dtype=dtype), io.BytesIO()
    optimizer = make(name, [param])
    train(optimizer, param, 3)
    torch.save([param, optimizer.state_dict()], file)
    expected = train(optimizer, param, 4)
    param, state = torch.load(io.BytesIO(file.getvalue()))
    optimizer = make(name, [param])
    optimizer.load_state_dict(state)
    assert train(optimizer, param, 4) == expected


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alone(clone):
    param = parameter()
    optimizer = make("AdamW", [param])
    train(optimizer, param, 2)
    other = clone(optimizer)
    assert train(optimizer, param, 2) == train(other, other.param_groups[0]["params"][0], 2)


@pytest.mark.parametrize("name", [*OPTIMIZERS, "Shrink"])
def test_frozen_elements_stay_until_the_handle_is_removed(name):
    param = parameter(3)
    optimizer = make(name, [param])
    before = np.array(train(optimizer, param, 2))
    handle = torch.nn.utils.freeze(param, torch.tensor([True, False, True]))
    assert (train(optimizer, param, 2) == before).tolist() == [True, False, True]
    handle.remove()
    assert not (train(optimizer, param, 2) == before).any()


def test_a_line_search_never_sees_frozen_elements_move():
    param, seen = parameter(3), set()
    optimizer = optim.LBFGS([param], max_iter=2, line_search_fn="strong_wolfe")
    train(optimizer, param, 1)
    torch.nn.utils.freeze(param, torch.tensor([True, False, False]))
    param.register_hook(lambda _: seen.add(param[0].item()))
    train(optimizer, param, 2)
    assert seen == {param[0].item()}


def test_lbfgs_solves_rosenbrock():
    x = torch.tensor([-1.2, 1.0], dtype=torch.float64, requires_grad=True)
    optimizer = optim.LBFGS([x], max_iter=100, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == pytest.approx(24.2)
    np.testing.assert_allclose(x.tolist(), [1, 1], atol=1e-4)


def test_a_step_invalidates_graphs_that_saved_the_parameter():
    param = parameter()
    stale = (param * param).sum()
    train(make("Adam", [param]), param, 1)
    with pytest.raises(RuntimeError, match="in-?place"):
        stale.backward()


@pytest.mark.filterwarnings("ignore:.*create_graph")
def test_zero_grad_overwrites_only_gradients_without_history():
    param = parameter(2)
    optimizer = make("SGD", [param])
    (param**2).sum().backward(create_graph=True)
    old = param.grad
    optimizer.zero_grad(set_to_none=False)
    fresh = param.grad
    assert (old.tolist(), fresh.tolist(), fresh.requires_grad) == ([1, 4], [0, 0], False)
    param.sum().backward()
    optimizer.zero_grad(set_to_none=False)
    assert param.grad is fresh
    assert fresh.tolist() == [0, 0]
    optimizer.zero_grad()
    assert param.grad is None


def test_hooks_fire_once_around_a_subclass_that_calls_super():
    calls = []

    class Logged(optim.SGD):
        def step(self, closure=None, note=None):
            calls.append(note)
            return super().step(closure)

    optimizer = Logged([parameter()])
    with optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"note": "changed"})):
        optimizer.register_step_post_hook(lambda *_: calls.append("after"))
        assert optimizer.step() is None
    assert optimizer.step(lambda: 7) == 7
    assert calls == ["changed", "after", None, "after"]


def test_state_dict_hooks():
    optimizer = optim.SGD([("w", parameter())], lr=1)
    optimizer.register_state_dict_post_hook(lambda _, state: {"wrapped": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["wrapped"])
    state = optimizer.state_dict()
    assert state["wrapped"]["param_groups"][0]["param_names"] == ["w"]
    optimizer.param_groups[0]["lr"] = 5
    optimizer.load_state_dict(state)
    assert optimizer.param_groups[0]["lr"] == 1


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda p: optim.SGD(p), TypeError, "iterable"),
        (lambda p: optim.SGD([]), ValueError, "empty"),
        (lambda p: optim.SGD([{"params": {p}}]), TypeError, "ordered"),
        (lambda p: optim.SGD([1.0]), TypeError, "float"),
        (lambda p: optim.SGD([p * 2]), ValueError, "non-leaf"),
        (lambda p: optim.SGD([{"params": p}, {"params": p}]), ValueError, "more than one"),
        (lambda p: optim.SGD([p], lr=float("nan")), ValueError, "learning rate"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "Nesterov"),
        (lambda p: optim.Adam([p], betas=(0.9, 1)), ValueError, "index 1"),
        (lambda p: optim.Adam([p], differentiable=True), NotImplementedError, "differentiable"),
        (lambda p: optim.LBFGS([p]).step(None), TypeError, "closure"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build(parameter())


@pytest.mark.parametrize("wrong", [torch.zeros(1), "text"])
def test_state_that_does_not_fit_is_refused_before_any_write(wrong):
    param = parameter()
    optimizer = make("Adam", [param])
    before = train(optimizer, param, 1)
    optimizer.state[param]["exp_avg_sq"] = wrong
    with pytest.raises((RuntimeError, TypeError), match="exp_avg_sq has shape|found str"):
        optimizer.step()
    assert (param.tolist(), optimizer.state[param]["step"].item()) == (before, 1)
