"""Initialisation, clipping, freezing, parametrizations and functional calls."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import cygrad as torch
from cygrad import nn
from cygrad.func import functional_call, stack_module_state
from cygrad.nn import init, utils
from cygrad.nn.utils import parametrizations, parametrize
from cygrad.testing import assert_close
from tests.autograd.helpers import const


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def uniform(std):
    return stats.uniform(-std * 3**0.5, 2 * std * 3**0.5)


@pytest.mark.parametrize(
    ("fill", "law"),
    [
        (lambda w: init.xavier_uniform_(w, 2), uniform(2 * (2 / 500) ** 0.5)),
        (init.xavier_normal_, stats.norm(0, (2 / 500) ** 0.5)),
        (lambda w: init.kaiming_uniform_(w, 2), uniform((2 / 5 / 100) ** 0.5)),
        (lambda w: init.kaiming_normal_(w, 0, "fan_out", "tanh"), stats.norm(0, 5 / 3 / 20)),
        (lambda w: init.trunc_normal_(w, 1, 2, 0, 5), stats.truncnorm(-0.5, 2, 1, 2)),
        (lambda w: init.trunc_normal_(w, 0, 1, 9, 10), stats.truncnorm(9, 10)),
        (lambda w: nn.Conv1d(20, 80, 5).weight, stats.uniform(-0.1, 0.2)),
    ],
)
def test_initial_values_follow_their_law(fill, law):
    values = fill(nn.Parameter(torch.empty(80, 20, 5)))
    assert stats.kstest(values.detach().flatten().numpy(), law.cdf).pvalue > 1e-3


def test_structured_initial_values():
    wide = init.orthogonal_(torch.empty(2, 3, 2), gain=2).flatten(1)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(2), atol=1e-5)
    assert init.eye_(torch.empty(2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert init.dirac_(torch.empty(2, 1, 3), groups=2).tolist() == [[[0, 1, 0]]] * 2
    assert (init.sparse_(torch.empty(10, 3), 0.25) == 0).sum(0).tolist() == [3, 3, 3]


def with_gradients(*grads):
    parameters = [nn.Parameter(torch.zeros(len(each))) for each in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = torch.tensor(grad)
    return parameters


@pytest.mark.parametrize(("order", "norm"), [(2, 13), (1, 19), ("inf", 12)])
def test_clipping_by_norm(order, norm):
    a, b = with_gradients([3.0, -4.0], [12.0])
    unused = nn.Parameter(torch.ones(1))
    assert utils.clip_grad_norm_(iter([a, b, unused]), 100, order).item() == norm
    assert b.grad.item() == 12
    utils.clip_grad_norm_([a, b], 2, order)
    assert a.grad.tolist() == pytest.approx([6 / norm, -8 / norm])


def test_clipping_special_values():
    (a,) = with_gradients([-3.0, 0.5, float("inf")])
    with pytest.raises(RuntimeError, match="non-finite"):
        utils.clip_grad_norm_(a, 1, error_if_nonfinite=True)
    utils.clip_grad_value_(a, 1)
    assert a.grad.tolist() == [-1, 0.5, 1]
    assert utils.clip_grad_norm_([], 1).item() == 0


def test_parameters_to_and_from_a_vector():
    layer = nn.Linear(2, 1)
    utils.vector_to_parameters(torch.arange(3.0), layer.parameters())
    with pytest.raises(RuntimeError, match="3 elements"):
        utils.vector_to_parameters(torch.ones(2), layer.parameters())
    assert utils.parameters_to_vector(layer.parameters()).tolist() == [0, 1, 2]


def gradient_of_sum(parameter):
    parameter.grad = None
    parameter.sum().backward()
    return parameter.grad.tolist()


def test_overlapping_freezes_thaw_separately():
    w = nn.Parameter(torch.ones(3), requires_grad=False)
    mask = torch.tensor([True, True, False])
    first, second = utils.freeze(w, mask), utils.freeze(w, mask.flip(0))
    mask.fill_(False)
    assert gradient_of_sum(w.requires_grad_()) == [0, 0, 0]
    first.remove()
    assert (gradient_of_sum(w), w._frozen.tolist()) == ([1, 0, 0], [False, True, True])
    second.remove()
    assert (gradient_of_sum(w), hasattr(w, "_frozen")) == ([1, 1, 1], False)


def test_freezing_survives_a_cast_and_a_pause():
    layer = nn.Linear(2, 2)
    utils.freeze(layer.weight, torch.tensor([True, False]))
    layer.requires_grad_(False).double().requires_grad_()
    assert gradient_of_sum(layer.weight) == [[0, 1], [0, 1]]


each_copy = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)


@each_copy
def test_a_copy_has_the_attributes_and_thaws_on_its_own(clone):
    layer = nn.Linear(3, 1)
    layer.weight.notes, layer.weight.owner = ["no decay"], layer
    layer.handle = utils.freeze(layer.weight, torch.tensor([True, False, False]))
    utils.freeze(layer.weight, torch.tensor([False, True, False]))
    twin = clone(layer)
    assert twin.weight.notes == layer.weight.notes and twin.weight.notes is not layer.weight.notes
    assert twin.weight.owner is twin
    assert gradient_of_sum(twin.weight) == [[0, 0, 1]]
    twin.handle.remove()
    assert gradient_of_sum(twin.weight) == [[1, 0, 1]]
    utils.thaw(twin.weight)
    assert (gradient_of_sum(twin.weight), gradient_of_sum(layer.weight)) == ([[1] * 3], [[0, 0, 1]])


@each_copy
@pytest.mark.parametrize("kind", [nn.Parameter, torch.Tensor.requires_grad_])
def test_no_optimizer_moves_the_frozen_elements_of_a_copy(clone, kind):
    utils.freeze(original := kind(torch.ones(2)), torch.tensor([True, False]))
    twin = clone(original)
    twin.sum().backward()
    torch.optim.SGD([twin], lr=1, weight_decay=1).step()
    assert (twin.tolist(), twin.grad.tolist()) == ([1, -1], [0, 1])
    # Loaders that run no code read these attributes.
    assert {type(each) for each in vars(twin).values()} == {torch.Tensor, dict}


@pytest.mark.parametrize(("dtype", "size"), [(torch.float16, 1e4), (torch.float32, 1e25)])
def test_clipping_gradients_whose_squares_overflow(dtype, size):
    a, b = (nn.Parameter(torch.zeros(100, dtype=dtype)) for _ in range(2))
    a.grad, b.grad = torch.full_like(a, 3 * size), torch.full_like(b, 4 * size)
    total = utils.clip_grad_norm_([a, b], 0.01, error_if_nonfinite=True)
    assert [total.item(), a.grad[0].item()] == pytest.approx([50 * size, 6e-4], rel=1e-3)
    assert utils.get_total_norm([a.grad, b.grad], 0) == 200


@pytest.mark.parametrize("mask", [torch.ones(2), torch.ones(3, dtype=torch.bool)])
def test_a_bad_mask_freezes_nothing(mask):
    w = nn.Parameter(torch.ones(2))
    with pytest.raises((TypeError, RuntimeError)):
        utils.freeze(w, mask)
    assert gradient_of_sum(w) == [1, 1]


class Exp(nn.Module):
    def forward(self, x):
        return x.exp()

    def right_inverse(self, x):
        return x.log()


def test_a_parametrization_comes_and_goes():
    layer = nn.Linear(1, 1, bias=False)
    original = init.constant_(layer.weight, 2)
    parametrize.register_parametrization(layer, "weight", Exp())
    assert (layer.weight.item(), original.item()) == pytest.approx((2, np.log(2)))
    layer.weight = torch.tensor([[3.0]])
    with parametrize.cached():
        assert layer.weight is layer.weight
    layer(torch.ones(1)).backward()
    assert original.grad.item() == pytest.approx(3)
    other = copy.deepcopy(layer)
    parametrize.remove_parametrizations(layer, "weight")
    assert (type(layer), layer.weight is original) == (nn.Linear, True)
    assert original.item() == other.weight.item() == pytest.approx(3)


@pytest.mark.parametrize("source", [utils, parametrizations])
def test_weight_and_spectral_norms(source):
    x, layer = torch.eye(3), nn.Linear(3, 2, bias=False)
    before = layer(x).detach()
    source.weight_norm(layer)
    length = next(layer.parameters())
    length.data *= 2
    np.testing.assert_allclose(layer(x).detach(), 2 * before, rtol=1e-5)
    layer = source.spectral_norm(nn.Linear(3, 2, bias=False), n_power_iterations=30)
    (layer(x) + layer(x)).sum().backward()
    assert np.linalg.norm(layer(x).detach(), 2) == pytest.approx(1, rel=1e-3)


def test_functional_call_differentiates_ties_and_restores():
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    own = model[1].weight = model[0].weight
    w, x = torch.tensor([[3.0]], requires_grad=True), torch.ones(1)
    functional_call(model, {"0.weight": w}, x, strict=True).backward()
    assert (w.grad.item(), own.grad) == (6, None)
    with pytest.raises(RuntimeError):
        functional_call(model, {"0.weight": w}, torch.ones(2))
    with pytest.raises(ValueError, match="multiple values"):
        functional_call(model, {"0.weight": w, "1.weight": w * 2}, x)
    with pytest.raises(RuntimeError, match="Missing.*1.weight"):
        functional_call(model, {"0.weight": w}, x, tie_weights=False, strict=True)
    assert model[0].weight is model[1].weight is own


def test_stacked_states_are_new_leaves():
    models = [nn.BatchNorm1d(2) for _ in range(3)]
    parameters, buffers = stack_module_state(models)
    assert parameters["weight"].is_leaf
    assert parameters["weight"].requires_grad
    assert buffers["running_var"].tolist() == [[1, 1]] * 3


def test_an_ensemble_and_per_sample_gradients_under_vmap():
    models, x = [nn.Sequential(nn.Linear(2, 3), nn.Tanh()) for _ in range(4)], torch.randn(5, 2)
    model = models[0]
    outputs = torch.vmap(lambda state: functional_call(model, state, x))(stack_module_state(models))
    expected = torch.stack([each(x) for each in models])
    np.testing.assert_allclose(outputs.detach(), expected.detach(), atol=1e-6)
    gradient = torch.func.grad(lambda state, row: functional_call(model, state, row).sum())
    grads = torch.vmap(gradient, (None, 0))(dict(model.named_parameters()), x)
    np.testing.assert_allclose(grads["0.bias"].detach(), 1 - expected[0].detach() ** 2, atol=1e-6)


@pytest.mark.beyond_torch
def test_frozen_elements_survive_weight_decay_and_momentum():
    w = torch.nn.Parameter(const([1.0, 2.0, 3.0]))
    optimizer = torch.optim.AdamW([w], lr=0.1, weight_decay=0.5)

    def step():
        optimizer.zero_grad()
        (w * w).sum().backward()
        optimizer.step()

    step()
    before = w.tolist()
    handle = torch.nn.utils.freeze(w, torch.tensor([True, False, True]))
    step()
    assert [a == b for a, b in zip(w.tolist(), before, strict=True)] == [True, False, True]
    assert w.grad[0].item() == 0
    handle.remove()
    step()
    assert w[0].item() != before[0]


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("trivialization", [False, True])
def test_orthogonal_weights_stay_so(shape, kind, trivialization):
    layer = nn.Linear(*reversed(shape), dtype=torch.float64)
    nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=trivialization)
    before = layer.weight.detach()
    (layer.weight * torch.randn(shape)).sum().backward()
    torch.optim.SGD(layer.parameters(), 0.3).step()
    assert not torch.allclose(layer.weight, before)
    assert_close(torch.linalg.svdvals(layer.weight), before.new_ones(min(shape)))
    if trivialization or kind == "householder":
        layer.weight = before
        assert_close(layer.weight, before)


@pytest.mark.parametrize("normalise", [utils.spectral_norm, parametrizations.spectral_norm])
def test_spectral_norm_keeps_its_precision_under_autocast(normalise):
    layer, x = normalise(nn.Linear(4, 3)), torch.ones(4)
    twin = copy.deepcopy(layer)
    with torch.autocast("cpu"):
        assert layer(x).dtype is torch.bfloat16
    twin(x)
    assert_close(layer.state_dict(), twin.state_dict())
