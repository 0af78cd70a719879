"""Transforms of modules, through `functional_call`."""

import copy

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.func import functional_call, grad, jvp, stack_module_state, vmap
from tests.transforms.helpers import close, looped, slope, values


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRU(4, 3, batch_first=True)

    def forward(self, x):
        return self.cell(x)[0]


TOKENS = torch.tensor([[0, 1, 1], [4, 2, 0], [3, 3, 3]])
MODELS = {
    "dense": (lambda: nn.Sequential(nn.Linear(4, 5), nn.ReLU(True), nn.Linear(5, 3)), values(3, 4)),
    "convolution": (
        lambda: nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.GELU()
        ),
        values(3, 2, 4, 4),
    ),
    "embedding": (lambda: nn.Sequential(nn.Embedding(5, 4), nn.LayerNorm(4)), TOKENS),
    "batch norm": (lambda: nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)).eval(), values(3, 4)),
    "attention": (
        lambda: nn.TransformerEncoderLayer(4, 2, 6, dropout=0, batch_first=True),
        values(3, 2, 4),
    ),
    "recurrent": (Recurrent, values(3, 2, 4)),
}
LABELS = torch.tensor([2, 0, 1])
each_model = pytest.mark.parametrize(("make", "inputs"), MODELS.values(), ids=MODELS)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def loss(model, parameters, x, label):
    scores = functional_call(model, parameters, x[None])
    return nn.functional.cross_entropy(scores.flatten(1), label[None])


def detached(model):
    return {name: each.detach() for name, each in model.named_parameters()}


@each_model
@pytest.mark.beyond_torch
def test_per_sample_gradients_match_backward(make, inputs):
    model = make().double()
    found = vmap(grad(loss, 1), (None, None, 0, 0))(model, detached(model), inputs, LABELS)
    for row, (x, label) in enumerate(zip(inputs, LABELS, strict=True)):
        model.zero_grad()
        loss(model, {}, x, label).backward()
        for name, parameter in model.named_parameters():
            close(found[name][row], parameter.grad)


@each_model
@pytest.mark.beyond_torch
def test_an_ensemble_trains_as_its_members_do(make, inputs):
    models = [make().double() for _ in range(2)]
    parameters, buffers = stack_module_state(models)
    model = copy.deepcopy(models[0])
    found = vmap(lambda *state: functional_call(model, state, inputs))(parameters, buffers)
    expected = looped(lambda each: each(inputs))(models)
    close(found, expected)
    found.sin().sum().backward()
    expected.sin().sum().backward()
    for name, stacked in parameters.items():
        close(stacked.grad, torch.stack([each.get_parameter(name).grad for each in models]))


@each_model
@pytest.mark.beyond_torch
def test_a_hessian_vector_product_over_a_batch(make, inputs):
    model = make().double()
    start = detached(model)

    def mean_loss(parameters):
        return vmap(loss, (None, None, 0, 0))(model, parameters, inputs, LABELS).mean()

    def gradient(distance):
        moved = {name: x + distance * values(*x.shape) for name, x in start.items()}
        return torch.cat([each.flatten() for each in grad(mean_loss)(moved).values()])

    zero, one = values() * 0, values() * 0 + 1
    close(jvp(gradient, (zero,), (one,))[1], slope(gradient, zero, one, 1e-6), 1e-5)


def test_running_statistics_cannot_take_a_batch_unless_they_are_one():
    model, x = nn.BatchNorm1d(3).double(), values(2, 5, 3)
    with pytest.raises(RuntimeError, match="vmap|atch"):
        vmap(model)(x)
    _, buffers = stack_module_state([model, model])
    vmap(lambda state, x: functional_call(model, state, x))(buffers, x)
    close(buffers["running_mean"], 0.1 * x.mean(1))
