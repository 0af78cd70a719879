"""Recurrent layers and cells on the GPU agree with the CPU's."""

import pytest

import cygrad as torch
from cygrad import nn
from cygrad._core.registry import ops
from cygrad._ops.recurrence.recurrence import GATES

from .layer_checks import assert_like_cpu, normal

pytestmark = pytest.mark.usefixtures("gpu")
USES = "recur recur_backward"


def check(mode, hidden, sizes, reverse, frozen=()):
    def recur(driven, weight, h, last=None):
        c, bias = (last, None) if mode == "LSTM" else (None, last)
        return ops._recur(driven, weight, h, c, bias, mode, sizes, reverse)

    width = GATES[mode] * hidden
    inputs = [normal(sum(sizes), width), normal(width, hidden) / hidden, normal(sizes[0], hidden)]
    if mode in ("LSTM", "GRU"):
        inputs.append(normal(*((sizes[0], hidden) if mode == "LSTM" else (width,)), seed=1))
    assert_like_cpu(recur, *inputs, uses=USES, slack=16, frozen=frozen)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("hidden", [5, 260], ids=["in one kernel", "step by step"])
@pytest.mark.parametrize("mode", GATES)
def test_packed_sequences(mode, hidden, reverse):
    check(mode, hidden, (3, 2, 2, 1), reverse)


def test_more_steps_than_one_launch_holds():
    check("LSTM", 2, (2,) * 150 + (1,) * 50, True)


def test_first_states_that_need_no_gradient():
    check("LSTM", 130, (2, 1), True, frozen=(2, 3))


@pytest.mark.parametrize("make", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells(make):
    torch.manual_seed(0)
    cell = make(3, 4)
    names = [name for name, _ in cell.named_parameters()]

    def two_steps(x, *parameters):
        def step(*inputs):
            return torch.func.functional_call(
                cell, dict(zip(names, parameters, strict=True)), inputs
            )

        return step(x[1], step(x[0]))

    assert_like_cpu(two_steps, normal(2, 5, 3), *cell.parameters(), uses=USES, slack=16)


def test_a_cell_takes_no_samples_or_one_without_a_batch():
    cell = nn.GRUCell(3, 4, device="cuda")
    assert cell(torch.zeros(0, 3, device="cuda")).shape == (0, 4)
    assert cell(torch.zeros(3, device="cuda")).shape == (4,)
