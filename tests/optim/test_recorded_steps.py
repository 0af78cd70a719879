"""A step does all its work in launches, and reads no value."""

import copy

import numpy as np
import pytest

import cygrad as torch
from cygrad import nn, optim
from cygrad._compile.record import Recording

from .test_failed_steps import FIRST_ORDER, snapshot, with_gradient
from .test_optimizers import OPTIMIZERS, each_optimizer, make

COUNTING = [name for name in FIRST_ORDER if name != "SGD"]


def parameters():
    made = [torch.randn(3, 4), torch.randn(70_001).double(), torch.randn(10)[::2], torch.randn(())]
    made.append(torch.randn(3).half())
    for each in made:
        each.grad = torch.randn_like(each)
    return made


def tensors_of(optimizer):
    params = optimizer.param_groups[0]["params"]
    return [*params, *(each for param in params for each in optimizer.state[param].values())]


def clipped_step(optimizer):
    params = optimizer.param_groups[0]["params"]
    nn.utils.clip_grad_value_(params, 2.0)
    nn.utils.clip_grad_norm_(params, 100.0, error_if_nonfinite=True)
    optimizer.step()


@pytest.mark.parametrize("name", FIRST_ORDER)
@pytest.mark.parametrize("rate", [float, torch.tensor])
@pytest.mark.parametrize("size", [0.01, 3.0])
def test_a_step_replays_on_other_gradients(name, rate, size):
    torch.manual_seed(0)
    params = parameters()
    optimizer = getattr(optim, name)(params, **{**OPTIMIZERS[name], "lr": rate(0.05)})
    with Recording() as first:
        clipped_step(optimizer)
    twin, before = copy.deepcopy(optimizer), tensors_of(optimizer)
    with Recording() as second:
        clipped_step(optimizer)
    assert first.reads == second.reads == []
    for mine, theirs in zip(before, tensors_of(twin), strict=True):
        mine.copy_(theirs)
    for mine, theirs in zip(params, twin.param_groups[0]["params"], strict=True):
        theirs.grad = mine.grad.copy_(torch.randn_like(mine) * size).clone()
    if rate is torch.tensor:
        for each in (optimizer, twin):
            each.param_groups[0]["lr"].fill_(0.02)
    clipped_step(twin)
    replayed = second.replay(tensors_of(optimizer))
    torch.testing.assert_close(replayed, tensors_of(twin), rtol=0, atol=0)


def test_a_dense_parameter_takes_one_launch_and_one_for_its_count():
    optimizer = make("Adam", [with_gradient(torch.ones(4, 3).T)])
    optimizer.step()
    with Recording() as recording:
        optimizer.step()
    assert recording.names == ["replace_number", "staged_update"]
    with pytest.raises(RuntimeError, match="not the one that this step was made for"):
        recording.replay([])


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_options_that_are_tensors_act_as_numbers_do(name):
    results = []
    for kind in (float, lambda value: torch.tensor([value], dtype=torch.float64)):
        torch.manual_seed(0)
        params, options = parameters(), {**OPTIMIZERS[name], "lr": kind(0.05)}
        if name in ("Adam", "AdamW"):
            options["betas"] = kind(0.8), kind(0.9)
        optimizer = getattr(optim, name)(params, **options)
        for _ in range(7):
            optimizer.step()
        results.append(params)
    torch.testing.assert_close(*results)


WRITES = {
    "in place": lambda state, key: state[key].fill_(0.5),
    "data": lambda state, key: state[key].data.fill_(0.5),
    "array": lambda state, key: state[key].numpy().fill(0.5),
    "shared": lambda state, key: state[key].share_memory_().data.fill_(0.5),
    "replaced": lambda state, key: state.update({key: torch.tensor(0.5)}),
    "number": lambda state, key: state.update({key: 0.5}),
}


@pytest.mark.parametrize("name", COUNTING)
@pytest.mark.parametrize("write", WRITES)
def test_numbers_that_something_else_wrote_are_read_once(name, write):
    param = with_gradient(torch.ones(2))
    optimizer = make(name, [param])
    optimizer.step()
    for key in optimizer._counters:
        WRITES[write](optimizer.state[param], key)
    twin = copy.deepcopy(optimizer)
    for each in (optimizer, twin):
        each.step()
        with Recording() as recording:
            each.step()
        assert not recording.reads
    assert snapshot(optimizer) == snapshot(twin)
    assert optimizer.state[param]["step"] == 2.5


@each_optimizer
def test_a_parameter_that_is_the_conjugate_of_a_live_tensor(name):
    if name == "Adafactor":
        pytest.skip("it takes no complex parameter")
    source = torch.randn(3, 2, dtype=torch.complex128)
    params = [nn.Parameter(source.mH), nn.Parameter(source.mH.clone())]
    optimizers = [make(name, [each]) for each in params]
    start = source.clone()
    for param, optimizer in zip(params, optimizers, strict=True):

        def closure(param=param):
            param.grad = None
            (loss := (param - 1j).abs().square().sum()).backward()
            return loss

        for _ in range(3):
            optimizer.step(closure)
    torch.testing.assert_close(params[0], params[1])
    torch.testing.assert_close(source.mH, params[1].detach())
    assert not (source == start).any()


@pytest.mark.filterwarnings("ignore:.*writ")
@pytest.mark.parametrize("name", ["Adam", "Rprop"])
def test_the_conjugate_of_read_only_memory_stops_the_whole_step(name):
    array = np.ones(2, np.complex64)
    array.flags.writeable = False
    source = torch.from_numpy(array)
    optimizer = make(name, [with_gradient(torch.ones(2)), with_gradient(source.conj())])
    before = snapshot(optimizer)
    with pytest.raises(RuntimeError, match="read-only"):
        optimizer.step()
    assert snapshot(optimizer) == before
