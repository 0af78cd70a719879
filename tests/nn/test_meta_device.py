"""Tensors and modules without data."""

import copy
import io
import pickle

import pytest

import cygrad as torch
from cygrad import nn

LAYERS = {
    "conv": (
        lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.MaxPool2d(2)),
        (2, 3, 8, 8),
    ),
    "transformer": (lambda: nn.TransformerEncoderLayer(8, 2, 16), (5, 2, 8)),
    "lstm": (lambda: nn.LSTM(8, 4, 2, bidirectional=True), (5, 2, 8)),
    "spectral": (lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(8, 4)), (2, 8)),
    "lazy": (lambda: nn.LazyLinear(3), (2, 8)),
}


def step(make, shape):
    model = make()
    result = model(torch.randn(shape))
    result = result[0] if isinstance(result, tuple) else result
    result.sum().backward()
    torch.optim.Adam(model.parameters()).step()
    return [result, *model.state_dict().values(), *(each.grad for each in model.parameters())]


@pytest.mark.parametrize("name", LAYERS)
def test_a_training_step_gives_the_shapes_and_draws_nothing(name):
    expected, state = step(*LAYERS[name]), torch.get_rng_state()
    with torch.device("meta"):
        found = step(*LAYERS[name])
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    assert all(each.is_meta for each in found)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "fill", ["trunc_normal_", "orthogonal_", "xavier_normal_", "kaiming_uniform_", "eye_"]
)
def test_initialisers_take_a_weight_larger_than_any_memory(fill):
    weight = torch.empty(1 << 20, 1 << 20, device="meta")
    assert getattr(nn.init, fill)(weight) is weight


@pytest.mark.parametrize(
    "read",
    [
        torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.cpu, torch.Tensor.nonzero, bool, float,
        lambda x: torch.zeros(1).copy_(x), lambda x: torch.zeros(()).copy_(x[0]),
        lambda x: x.numpy(force=True), lambda x: x.__dlpack__(), lambda x: x[x > 0],
    ],
)  # fmt: skip
def test_values_cannot_be_read(read):
    with pytest.raises(RuntimeError, match="no data"):
        read(torch.ones(1, device="meta"))


def test_what_a_meta_tensor_tells():
    x = torch.ones(2, 3, dtype=torch.int8).to("meta:0")
    assert repr(x) == "tensor(..., device='meta', size=(2, 3), dtype=cygrad.int8)"
    assert (x.data_ptr(), x[1].data_ptr(), x.untyped_storage().nbytes()) == (0, 3, 6)
    assert (x.device, x.is_cpu, x.is_cuda) == (torch.device("meta"), False, False)
    assert (x * torch.tensor(2.0)).is_meta
    x[x > 0] = x[0]
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        x @ x


def test_copies_and_files_keep_the_layout():
    given = [torch.empty(2, 3, device="meta").T.requires_grad_(), torch.empty(6, device="meta")]
    file = io.BytesIO()
    torch.save(given, file)
    file.seek(0)
    for found in copy.deepcopy(given), pickle.loads(pickle.dumps(given)), torch.load(file):
        assert [(x.is_meta, x.stride(), x.requires_grad) for x in found] == [
            (True, (1, 3), True),
            (True, (1,), False),
        ]
        assert found[0]._storage_id() != found[1]._storage_id()


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_a_file_loads_onto_the_meta_device(tmp_path, name):
    torch.save(nn.Linear(3, 2).state_dict(), tmp_path / name)
    found = torch.load(tmp_path / name, map_location="meta")
    assert [(x.is_meta, x.shape) for x in found.values()] == [(True, (2, 3)), (True, (2,))]


def test_a_module_gets_its_data_afterwards():
    def make():
        return nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))

    source, x = make(), torch.randn(4, 3)
    with torch.device("meta"):
        assigned, emptied = make(), make()
    with pytest.warns(UserWarning, match="assign=True"):
        assigned.load_state_dict(source.state_dict())
    with pytest.raises(RuntimeError, match="has no data"):
        source.load_state_dict(assigned.state_dict())
    with pytest.raises(NotImplementedError, match="to_empty"):
        emptied.cpu()
    assigned.load_state_dict(source.state_dict(), assign=True)
    emptied.to_empty(device="cpu").load_state_dict(source.state_dict())
    assert assigned[0].weight.data_ptr() == source[0].weight.data_ptr()
    for model in assigned, emptied:
        assert torch.equal(model(x), source(x))
        model(x).sum().backward()
        assert model[0].weight.grad.is_cpu


def test_skip_init_draws_nothing():
    state = torch.get_rng_state()
    layer = nn.utils.skip_init(nn.Linear, 3, 2, dtype=torch.float64)
    assert (layer.weight.is_cpu, layer.weight.dtype, layer.weight.requires_grad) == (
        True,
        torch.float64,
        True,
    )
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(RuntimeError, match="'device' argument"):
        nn.utils.skip_init(nn.ReLU)
