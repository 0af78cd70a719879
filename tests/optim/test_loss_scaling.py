"""Loss scaling."""

import math

import pytest

import cygrad as torch
from cygrad._backends import cuda


def iterate(scaler, weight, factor):
    optimizer = torch.optim.SGD([weight], 1.0)
    optimizer.zero_grad()
    scaler.scale(((weight * 1).half() * factor).float().sum()).backward()
    scaler.step(optimizer)
    scaler.update()
    return weight.item(), scaler.get_scale()


def test_overflows_skip_the_step_and_good_runs_grow_the_scale():
    weight = torch.zeros(1, requires_grad=True)
    scaler = torch.GradScaler("cpu", init_scale=2.0**16, growth_interval=2)
    seen = [iterate(scaler, weight, factor) for factor in (1, 1, 1, math.nan, 0.5)]
    assert seen == [(0, 2**15), (-1, 2**15), (-2, 2**16), (-2, 2**15), (-2.5, 2**15)]
    resumed = torch.GradScaler("cpu")
    resumed.load_state_dict(scaler.state_dict())
    assert iterate(resumed, weight, 0.5) == (-3, 2**16)


def test_scaling_saves_gradients_that_half_precision_would_lose():
    weight = torch.zeros(1, requires_grad=True)
    optimizer = torch.optim.SGD([weight], 1.0)
    for enabled, expected in ((False, 0), (True, 2**-30)):
        scaler = torch.GradScaler("cpu", enabled=enabled)
        optimizer.zero_grad()
        scaler.scale([weight.half().float().sum() * 2**-30])[0].backward()
        scaler.unscale_(optimizer)
        assert weight.grad.item() == expected
        scaler.step(optimizer)
        assert weight.item() == -expected


def test_calls_out_of_order_raise():
    weight = torch.zeros(1, requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], 1.0), torch.GradScaler("cpu")
    with pytest.raises(AssertionError, match="scale()"):
        scaler.step(optimizer)
    scaler.scale(weight.sum()).backward()
    with pytest.raises(AssertionError, match="before it"):
        scaler.update()
    with pytest.raises(RuntimeError, match="closure"):
        scaler.step(optimizer, weight.sum)
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="already"):
        scaler.step(optimizer)
    scaler.update(8.0)
    assert (weight.item(), scaler.get_scale()) == (-1, 8)


def test_without_a_gpu_what_is_meant_for_one_is_off(monkeypatch):
    monkeypatch.setattr(cuda, "unavailable_reason", lambda: "There is no GPU.")
    with pytest.warns(UserWarning, match="CUDA is not available"):
        torch.cuda.amp.autocast()
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = torch.cuda.amp.GradScaler()
    assert iterate(scaler, torch.zeros(1, requires_grad=True), 2) == (-2, 1)
    assert scaler.state_dict() == {}
    assert torch.accelerator.current_accelerator() is None
    for make in (torch.ones(1).pin_memory, lambda: torch.ones(1, pin_memory=True)):
        with pytest.raises(RuntimeError, match="no GPU"):
            make()
