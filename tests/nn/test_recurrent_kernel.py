"""Recurrent layers through the host kernel, against the same layers stepped with operators."""

import numpy as np
import pytest

import cygrad as torch
from cygrad import nn
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._ops.recurrence.recurrence import last_rows, scan
from cygrad.nn.modules._recurrence import Cell
from cygrad.nn.utils.rnn import pack_padded_sequence

LAYERS = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": lambda *sizes, **options: nn.RNN(*sizes, nonlinearity="relu", **options),
}
# (lengths of the sequences, hidden size): one row, ragged edges, and steps that threads share.
SHAPES = [([3], 5), ([1, 1], 1), ([4, 4, 4], 19), ([2, 5, 1, 2, 5] * 21, 37), ([3, 2] * 4, 203)]
each_layer = pytest.mark.parametrize("kind", LAYERS)


def problem(kind, lengths, hidden, dtype):
    """A function of an input, first states and weights, and those."""
    random = np.random.default_rng(0)
    layer = LAYERS[kind](3, hidden, bias=hidden != 19, bidirectional=True, dtype=dtype)
    names, weights = zip(*layer.named_parameters(), strict=True)
    count = 1 + (kind == "lstm")
    shapes = [(max(lengths), len(lengths), 3), *[(2, len(lengths), hidden)] * count]

    def run(input, *rest):
        if len(set(lengths)) > 1:
            input = pack_padded_sequence(input, lengths, enforce_sorted=False)
        arguments = input, rest[:2] if count == 2 else rest[0]
        named = dict(zip(names, rest[count:], strict=True))
        output, last = torch.func.functional_call(layer, named, arguments)
        output = output if isinstance(output, torch.Tensor) else output.data
        return torch.cat([each.flatten() for each in (output, *last)])

    # All are strided, since each was made with its dims in the other order.
    values = [random.normal(size=shape[::-1]).T for shape in shapes]
    values += [random.normal(size=w.shape[::-1]).T / hidden**0.5 for w in weights]
    return run, [torch.from_numpy(each).to(dtype).requires_grad_() for each in values]


def value_and_gradients(*case):
    run, inputs = problem(*case)
    output = run(*inputs)
    grads = torch.autograd.grad(output, inputs, torch.arange(len(output)).double().cos().to(output))
    return [each.detach().numpy() for each in (output, *grads)]


def run_in_steps(cell, input, first, sizes, reverse):
    states = scan(cell.step, cell.drive(input), first, sizes, reverse)
    return states[0], tuple(last_rows(each, sizes, reverse) for each in states)


@each_layer
@pytest.mark.parametrize(("lengths", "hidden"), SHAPES)
@pytest.mark.usefixtures("either_multiplier", "three_threads")
def test_kernel_and_decomposition_match_the_steps(kind, lengths, hidden, monkeypatch):
    found = {
        tolerance: value_and_gradients(kind, lengths, hidden, dtype)
        for dtype, tolerance in ((torch.float64, 1e-12), (torch.float32, 2e-5))
    }
    before = prefer_decompositions(True)
    try:
        found[2e-12] = value_and_gradients(kind, lengths, hidden, torch.float64)
    finally:
        prefer_decompositions(before)
    monkeypatch.setattr(Cell, "run", run_in_steps)
    expected = value_and_gradients(kind, lengths, hidden, torch.float64)
    for tolerance, arrays in found.items():
        for got, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * abs(wanted).max())


@each_layer
@pytest.mark.parametrize("lengths", [[3, 3], [1, 3, 2]])
def test_higher_orders_tangents_and_batches_of_gradients(kind, lengths):
    run, inputs = problem(kind, lengths, 2, torch.float64)
    both = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(run, inputs, check_forward_ad=True, **both)
    assert torch.autograd.gradgradcheck(run, inputs, check_fwd_over_rev=True, **both)
    plain, recorded = (
        torch.autograd.grad(run(*inputs).sin().sum(), inputs, create_graph=each)
        for each in (False, True)
    )
    assert all(map(torch.allclose, plain, recorded))


@each_layer
def test_the_output_may_be_written_to(kind):
    layer, x = LAYERS[kind](2, 3), torch.randn(4, 2, requires_grad=True)
    (expected,) = torch.autograd.grad(layer(x)[0].mul(2).sum(), x)
    assert torch.equal(torch.autograd.grad(layer(x)[0].mul_(2).sum(), x)[0], expected)


@each_layer
def test_an_empty_batch_and_a_weight_that_shrank(kind):
    layer = LAYERS[kind](2, 3)
    assert layer(torch.ones(4, 0, 2))[0].shape == (4, 0, 3)
    loss = layer(torch.ones(4, 5, 2))[0].sum()
    layer.weight_hh_l0.data = torch.ones(1, 1)
    with pytest.raises(RuntimeError):
        loss.backward()
