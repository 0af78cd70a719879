"""What `load` admits by default, what it must be told to admit, and whole models."""

import argparse
import copy
import dataclasses
import datetime
import decimal
import enum
import fractions
import io
import pathlib
import types
import uuid
from collections import defaultdict, deque, namedtuple

import numpy as np
import pytest

import cygrad as torch
from cygrad import nn, serialization
from cygrad.serialization import CheckpointError, safe_globals

from .contents import FILES, described, loaded, members_of, model, round_trip, saved

EAST = datetime.timezone(datetime.timedelta(hours=2))
PLAIN_VALUES = [
    argparse.Namespace(width=2, out=pathlib.Path("/runs/a")), types.SimpleNamespace(a=1),
    pathlib.PureWindowsPath("c:/a"), datetime.datetime(2020, 1, 2, 3, tzinfo=EAST),
    datetime.date(2020, 1, 2), datetime.time(3), datetime.timedelta(1), decimal.Decimal("1.10"),
    fractions.Fraction(1, 3), uuid.UUID(int=5), deque([1, (2,)], 3), slice(1, None), ..., b"",
    defaultdict(list, a=[1]), defaultdict(None), bytearray(), {tuple(range(150)): 1}, "\ud800",
    -(2**3000), np.array(["a", "bc"]), np.array([1, 2], ">i4"), np.zeros((0, 3)), np.str_(""),
    np.array(["2020-01-02"], "M8[D]"), np.timedelta64(3, "ms"), np.bool_(True), np.float32,
    np.dtype("f2"), np.ones(2, [("a", "i2"), ("b", "f4", (2,))]),
    np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    torch.bfloat16, torch.strided, torch.channels_last, torch.ones(2, 2).max(0),
]  # fmt: skip


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("weights_only", [True, False])
def test_plain_values(protocol, weights_only):
    found = loaded(saved(PLAIN_VALUES, pickle_protocol=protocol), weights_only=weights_only)
    for each, expected in zip(found, PLAIN_VALUES, strict=True):
        assert type(each) is type(expected)
        if isinstance(each, np.ndarray):
            assert np.array_equal(each, expected) and each.flags.writeable
            assert each.dtype.newbyteorder("=") == expected.dtype.newbyteorder("=")
        else:
            assert repr(each) == repr(expected)


def test_many_small_values_fit_the_budget():
    values = [[pathlib.Path("/data/sets/of/many/parts/train"), {n % 9}, {}] for n in range(8000)]
    assert round_trip(values) == values


def test_a_generator_goes_on():
    generator = torch.Generator().manual_seed(3)
    twin = round_trip(generator)
    assert torch.equal(torch.rand(3, generator=twin), torch.rand(3, generator=generator))


@dataclasses.dataclass
class Config:
    width: int


@dataclasses.dataclass(slots=True)
class Slotted:
    width: int


class Colour(enum.Enum):
    RED = 1


class Table(dict):
    pass


Pair = namedtuple("Pair", "a b")


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("value", [Config(2), Slotted(2), Colour.RED, Table(a=1), Pair(1, 2)])
def test_a_class_loads_only_while_it_is_allowed(value, protocol):
    data, kind = saved(value, pickle_protocol=protocol), type(value)
    path = f"{__name__}.{kind.__name__}"
    with safe_globals([kind]):
        with safe_globals([kind]):
            assert serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)) == []
        assert (type(loaded(data)), loaded(data)) == (kind, value)
    with pytest.raises(CheckpointError, match=f"{path}.*add_safe_globals.*weights_only=False"):
        loaded(data)
    assert serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)) == [path]
    assert loaded(data, weights_only=False) == value


def test_the_list_of_what_is_allowed():
    entry = (Slotted, f"{__name__}.Config")
    try:
        serialization.add_safe_globals([entry, np.ndarray, np.dtype, entry])
        with safe_globals([entry]):
            assert serialization.get_safe_globals() == [entry, np.ndarray, np.dtype]
        assert round_trip(Config) is Slotted
        with pytest.raises(CheckpointError, match="any object"):
            round_trip(np.array([None]))
    finally:
        serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []
    with pytest.raises(TypeError, match="a class"):
        serialization.add_safe_globals(["os.system"])


def test_the_environment_can_choose(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert round_trip(Config(1)) == Config(1)
    with pytest.raises(CheckpointError):
        round_trip(Config(1), weights_only=True)
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(CheckpointError):
        round_trip(Config(1), weights_only=False)


class Image(torch.Tensor):
    pass


class Gain(nn.Parameter):
    pass


class Versioned(torch.Tensor):
    def __getstate__(self):
        return [self.note]

    def __setstate__(self, state):
        self.note = state[0]


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize("kind", [torch.Tensor, nn.Parameter, Image, Gain, Versioned])
def test_subclasses_and_attributes(kind, weights_only):
    x = torch.Tensor._make_subclass(kind, torch.ones(2), True)
    x.note = {"mask": torch.zeros(1)}
    with safe_globals([Image, Gain, Versioned]):
        found = round_trip(x, weights_only=weights_only)
    assert (described(found), described(vars(found))) == (described(x), described(vars(x)))
    assert found.is_leaf


def test_buffers_and_lazy_members():
    buffer, state = round_trip([nn.Buffer(torch.ones(1)), nn.LazyBatchNorm1d().state_dict()])
    assert isinstance(buffer, nn.Buffer)
    assert type(state["weight"]) is nn.UninitializedParameter
    assert type(state["running_mean"]) is nn.UninitializedBuffer
    lazy = round_trip(nn.LazyBatchNorm1d(), weights_only=False)
    lazy(torch.rand(3, 2))
    assert type(round_trip(lazy.running_mean)) is torch.Tensor


def test_a_whole_model_of_pytorch():
    net, x, expected = torch.load(FILES / "torch_model.pt", weights_only=False)
    torch.testing.assert_close(net(x)[0], expected)
    net.load_state_dict(model(torch).state_dict())
    classes = {type(each) for each in net.modules()}
    with safe_globals([*classes, nn.functional.gelu]):
        names = serialization.get_unsafe_globals_in_checkpoint(FILES / "torch_model.pt")
    assert all("Spectral" in name or "WrappedHook" in name for name in names)


def scale(module, args, kwargs, result):
    return result[0] * 2


def test_a_whole_model_with_its_hooks_and_optimiser():
    net, x = model(torch), torch.rand(3, 2, 4)
    net.handle = net.register_forward_hook(scale, with_kwargs=True)
    data = saved([net, torch.optim.AdamW(net.parameters())])
    assert b"cygrad" not in members_of(data)["data.pkl"]
    twin, optimizer = loaded(data, weights_only=False)
    assert optimizer.param_groups[0]["params"][0] is next(twin.parameters())
    assert torch.equal(twin(x), net(x))
    assert [vars(each).keys() - {"transposed"} for each in twin[0::3]] == [
        vars(each).keys() for each in net[0::3]
    ]
    twin.handle.remove()
    assert torch.equal(twin(x)[0] * 2, net(x))


def test_a_chain_of_schedulers_as_pytorch_saves_it():
    schedulers, optimizer = torch.optim.lr_scheduler, torch.optim.SGD([torch.ones(1)], lr=1)
    chain = schedulers.ChainedScheduler([schedulers.ExponentialLR(optimizer, 0.5)])
    optimizer.step()
    chain.step()
    del chain.last_epoch
    assert round_trip(chain, weights_only=False).last_epoch == 1


def test_a_model_of_allowed_classes():
    net = nn.Sequential(nn.Flatten(), nn.GRU(4, 2))
    with safe_globals([nn.Sequential, nn.Flatten, nn.GRU]):
        twin = copy.deepcopy(round_trip(net))
    assert torch.equal(twin(torch.ones(3, 2, 2))[0], net(torch.ones(3, 2, 2))[0])
