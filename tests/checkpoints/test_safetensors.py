import numpy as np
import pytest
import safetensors.numpy

import cygrad as torch

from .contents import DTYPES, FILES, contents, described


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


def test_plain_safetensors_with_bfloat16():
    loaded = torch.load(FILES / "bfloat16.safetensors")
    assert (loaded["x"].dtype, loaded["x"].tolist()) == (torch.bfloat16, [1.5, -2])
    assert loaded["n"].tolist() == [3]


def test_other_readers_find_every_key_with_its_own_shape(path):
    x = torch.rand(3, 4)
    value = {"a": x, "tied": x, "t": x.t(), "row": x[1].expand(2, 4), "é": x[0, 0], "": x[:0]}
    value |= {name: torch.ones(3).to(getattr(torch, name)) for name in DTYPES[:-1]}
    torch.save(value, path)
    arrays = safetensors.numpy.load_file(path)
    assert described({key: torch.tensor(arrays[key]) for key in value}) == described(value)
    assert described(torch.load(path)) == described(value)


@pytest.mark.parametrize("keep_vars", [False, True])
def test_load_gives_back_what_was_saved(path, keep_vars):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    state = model.state_dict(keep_vars=keep_vars)
    state["columns"] = torch.rand(2, 3).t()
    torch.save(state, path)
    found = torch.load(path)
    assert described(found) == described(state)
    assert found["0.weight"].data_ptr() == found["1.weight"].data_ptr()
    assert found["columns"].stride() == (1, 3)


def test_another_program_may_change_the_tensors_and_keep_the_metadata(path):
    x = torch.ones(2)
    torch.save({"a": x, "b": x}, path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    assert metadata["format"] == "pt"
    safetensors.numpy.save_file({"a": np.zeros(2), "b": np.ones(3)}, path, metadata)
    assert {k: v.tolist() for k, v in torch.load(path).items()} == {"a": [0, 0], "b": [1, 1, 1]}


ONE = torch.ones(1)


@pytest.mark.parametrize(
    "value",
    [contents(torch), {1: ONE}, {"__metadata__": ONE}, {"\ud800": ONE}, {"a": ONE.cdouble()}],
)
def test_what_the_format_cannot_hold_is_saved_all_the_same(path, value):
    with pytest.warns(UserWarning, match="not as safetensors"):
        torch.save(value, path)
    assert described(torch.load(path)) == described(value)


def test_attributes_are_not_dropped_silently(path):
    x = torch.ones(1)
    x.note = 1
    with pytest.warns(UserWarning, match="attributes"):
        torch.save({"x": x}, path)
    assert safetensors.numpy.load_file(path)["x"].tolist() == [1]
