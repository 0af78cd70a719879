"""Work grows as the number of members does, and absurd counts are refused at once."""

import sys
from collections import OrderedDict

import pytest

import cygrad as torch
from cygrad import nn
from cygrad.utils import data


def lines_run(work):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(outer)
    return count


def groups(count):
    return [{"params": [torch.ones(1)]} for _ in range(count)]


def layers(count):
    return [nn.Linear(1, 1) for _ in range(count)]


def add_groups(count):
    optimizer = torch.optim.SGD(groups(1))
    for each in groups(count):
        optimizer.add_param_group(each)


def reload(owner):
    owner.load_state_dict(owner.state_dict())


def drain(count):
    members = nn.ModuleList(layers(count))
    while members:
        members.pop(-1)


@pytest.mark.parametrize(
    "work",
    [
        add_groups,
        drain,
        lambda count: reload(torch.optim.Adagrad(groups(count))),
        lambda count: reload(nn.Sequential(nn.ModuleList(layers(count)))),
        lambda count: nn.Sequential(*layers(2 * count))[count:].extend(layers(count)),
    ],
)
def test_linear_work(work):
    work(1)
    assert lines_run(lambda: work(800)) < 4.4 * lines_run(lambda: work(200))


@pytest.mark.parametrize("count", [2, 100])
def test_a_parameter_joins_one_group_however_the_groups_were_edited(count):
    optimizer = torch.optim.SGD(groups(count))
    for position in (0, -1):
        with pytest.raises(ValueError, match="more than one"):
            optimizer.add_param_group(dict(optimizer.param_groups[position]))
    optimizer.add_param_group(optimizer.param_groups.pop(0))
    optimizer.param_groups += groups(2)
    with pytest.raises(ValueError, match="more than one"):
        optimizer.add_param_group(dict(optimizer.param_groups[-2]))


@pytest.mark.parametrize("registry", [dict, OrderedDict])
def test_positions_follow_any_edit_of_the_members(registry):
    model = nn.Sequential(*layers(20))
    model._modules = registry(model._modules)
    for key in ("19", "0", "7", "7"):
        moved = model._modules.pop(key)
        assert [model[i] for i in range(19)] == list(model)
        model.add_module(key, moved)
        assert [model[i] for i in range(-20, 0)] == list(model)


ATTENDING = {"d_model": 2, "nhead": 1, "dim_feedforward": 2}


@pytest.mark.parametrize(
    "make",
    [
        lambda n: nn.LSTM(1, 1, n),
        lambda n: nn.Transformer(**ATTENDING, num_encoder_layers=n),
        lambda n: nn.TransformerDecoder(nn.TransformerDecoderLayer(**ATTENDING), n),
        lambda n: nn.Sequential(nn.ReLU()) * n,
        lambda n: nn.utils.spectral_norm(nn.Linear(1, 1), n_power_iterations=n),
        lambda n: nn.utils.parametrizations.spectral_norm(nn.Linear(1, 1), n_power_iterations=n),
        lambda n: data.DataLoader([1], num_workers=n),
        lambda n: data.DataLoader([1], num_workers=1, prefetch_factor=n),
    ],
)
@pytest.mark.parametrize("count", [10**8, 2**62])
def test_absurd_counts(make, count):
    with pytest.raises(ValueError, match="100000|1024"):
        make(count)


def test_a_far_rank_gets_its_share_at_once():
    assert list(data.DistributedSampler(range(5), 2**62, 2**61, shuffle=False)) == [2**61 % 5]
