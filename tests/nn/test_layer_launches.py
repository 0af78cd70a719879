"""The layers do all their work in launches, and none for gradients that nobody wants."""

import pytest

import cygrad as torch
from cygrad import nn
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions
from cygrad._core.registry import ops
from cygrad.nn import functional as F

SEQUENCE, IMAGE = (3, 2, 4), (2, 4, 5, 3)
CAUSAL = torch.ones(3, 3, dtype=torch.bool).triu(1)
PADDING = torch.tensor([[False, False, True], [False] * 3])


def attending(**options):
    return lambda layer, x: layer(x, x, x, PADDING, attn_mask=CAUSAL, **options)[0]


def recurring(layer, x):
    return layer(x)[0]


# What makes the layer, the shape of its input, and how it is called if not on that alone.
LAYERS = {
    "Linear": (lambda: nn.Linear(4, 3), SEQUENCE),
    "Bilinear": (lambda: nn.Bilinear(4, 4, 2), SEQUENCE, lambda layer, x: layer(x, x)),
    "Conv1d": (lambda: nn.Conv1d(2, 3, 2, padding="same"), SEQUENCE),
    "Conv2d": (lambda: nn.Conv2d(4, 4, 2, groups=4), IMAGE),
    "Conv3d": (lambda: nn.Conv3d(2, 3, 2), IMAGE),
    "ConvTranspose1d": (lambda: nn.ConvTranspose1d(2, 3, 2, 1, 0, 1, dilation=2), SEQUENCE),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(4, 3, 2, 2), IMAGE),
    "ConvTranspose3d": (lambda: nn.ConvTranspose3d(2, 3, 2), IMAGE),
    "Unfold": (lambda: nn.Sequential(nn.Unfold(2), nn.Fold((5, 3), 2)), IMAGE),
    "LayerNorm": (lambda: nn.LayerNorm(4), SEQUENCE),
    "RMSNorm": (lambda: nn.RMSNorm(4), SEQUENCE),
    "GroupNorm": (lambda: nn.GroupNorm(2, 4), IMAGE),
    "BatchNorm1d": (lambda: nn.BatchNorm1d(4), (5, 4)),
    "BatchNorm2d": (lambda: nn.BatchNorm2d(4), IMAGE),
    "averaging BatchNorm2d": (lambda: nn.BatchNorm2d(4, momentum=None), IMAGE),
    "InstanceNorm2d": (lambda: nn.InstanceNorm2d(4, affine=True, track_running_stats=True), IMAGE),
    "LocalResponseNorm": (lambda: nn.LocalResponseNorm(3), IMAGE),
    "MultiheadAttention": (lambda: nn.MultiheadAttention(4, 2), SEQUENCE, attending()),
    "MultiheadAttention without weights": (
        lambda: nn.MultiheadAttention(4, 2),
        SEQUENCE,
        attending(need_weights=False),
    ),
    "Transformer": (
        lambda: nn.Transformer(4, 2, 1, 1, 8),
        SEQUENCE,
        lambda layer, x: layer(x, x, tgt_mask=CAUSAL, src_key_padding_mask=PADDING),
    ),
    "RNN": (lambda: nn.RNN(4, 3, 2), SEQUENCE, recurring),
    "GRU": (lambda: nn.GRU(4, 3, bidirectional=True), SEQUENCE, recurring),
    "LSTM": (lambda: nn.LSTM(4, 3, 2, dropout=0.5), SEQUENCE, recurring),
    "projected LSTM": (lambda: nn.LSTM(4, 3, proj_size=2), SEQUENCE, recurring),
}


@pytest.fixture(params=[False, True], ids=["primitives", "decompositions"])
def either_way(request):
    before = prefer_decompositions(request.param)
    yield
    prefer_decompositions(before)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_reads_no_value(name, training, dtype):
    make, shape, call = (*LAYERS[name], lambda layer, x: layer(x))[:3]
    layer, x = make().to(dtype).train(training), torch.randn(shape, dtype=dtype, requires_grad=True)
    with Recording() as recording:
        call(layer, x).sum().backward()
    assert recording.names and not recording.reads


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_batch_norm_without_momentum_averages_all_batches(dtype):
    layer, batches = nn.BatchNorm1d(3, momentum=None, dtype=dtype), torch.randn(5, 4, 3).to(dtype)
    for batch in batches:
        layer(batch)
    found = torch.stack([layer.running_mean, layer.running_var]).double()
    expected = torch.stack([batches.double().mean((0, 1)), batches.double().var(1).mean(0)])
    torch.testing.assert_close(found, expected, rtol=0, atol=4 * torch.finfo(dtype).eps)


def launches_for(function, inputs, wanted):
    inputs = [each.clone().requires_grad_(i in wanted) for i, each in enumerate(inputs)]
    loss = function(*inputs).sum()
    with Recording() as recording:
        loss.backward()
    return len(recording.names) - len(wanted)  # Each leaf may take a copy.


def recur(driven, weight, h, bias):
    return ops._recur(driven, weight, h, None, bias, "GRU", (2, 2), False)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, w, b: F.layer_norm(x, (4,), w, b), [(3, 4), (4,), (4,)]),
        (F.scaled_dot_product_attention, [(3, 4)] * 3),
        (recur, [(4, 6), (6, 2), (2, 2), (6,)]),
    ],
)
def test_a_decomposition_does_less_for_frozen_inputs(function, shapes):
    inputs = [torch.randn(shape) for shape in shapes]
    before = prefer_decompositions(True)
    try:
        assert launches_for(function, inputs, [0]) < launches_for(function, inputs, [0, 1])
    finally:
        prefer_decompositions(before)


def test_a_frozen_recurrent_weight_costs_no_product():
    layer, x = nn.GRU(4, 3), torch.randn(SEQUENCE, requires_grad=True)
    counts = []
    for trains in (True, False):
        layer.weight_hh_l0.requires_grad_(trains)
        loss = layer(x)[0].sum()
        with Recording() as recording:
            loss.backward()
        counts.append(recording.names.count("matmul"))
    assert counts == [3, 2]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    "wanted", [(True, False, False), (False, True, False), (False, False, True)]
)
def test_a_backward_operator_makes_only_the_gradients_that_are_wanted(wanted):
    x, w = torch.randn(3, 4), torch.randn(4)
    for found in (
        ops._normalise_backward(x, x, w, None, None, (3, 1, 4, 1), 0.1, False, True, *wanted),
        ops._attention_backward(x, x, x, x, None, False, 1.0, *wanted),
    ):
        assert tuple(each is not None for each in found) == wanted


def ones(*shapes):
    return [None if shape is None else torch.ones(shape) for shape in shapes]


STEPS = (1,), (0,), (1,)
MISFITS = [
    lambda: ops._convolution(*ones((1, 2, 5), (2, 3, 2), None), *STEPS, 1),
    lambda: ops._convolution(*ones((1, 2, 5), (2, 2, 2), (3,)), *STEPS, 1),
    lambda: ops._convolution(*ones((1, 2, 5), (3, 1, 2), None), *STEPS, 2),
    lambda: ops._convolution(torch.ones(1, 2, 5).half(), *ones((2, 2, 2), None), *STEPS, 1),
    lambda: ops._convolution_to_input(*ones((1, 2, 4), (2, 2, 2), None), (9,), *STEPS, 1),
    lambda: ops._convolution_to_input(*ones((1, 2, 4), (2, 3, 2), (2,)), (5,), *STEPS, 1),
    lambda: ops._convolution_to_weight(*ones((2, 2, 4), (1, 2, 5)), (2,), *STEPS, 1),
    lambda: ops._normalise(*ones((2, 4), None, None), (2, 1, 5, 1), 0.1, False, True),
    lambda: ops._normalise(*ones((2, 4), (3,), None), (2, 1, 4, 1), 0.1, False, True),
    lambda: ops._normalise(*ones((2, 4), (4,), (4,)), (2, 1, 4, 1), 0.1, True, True),
    lambda: ops._normalise_backward(
        *ones((2, 4), (2, 4), None, (1,), (1,)), (2, 1, 4, 1), 0.1, False, True, True, False, False
    ),
    lambda: ops._local_response(torch.ones(2, 3, 4), -2, 1.0, 1.0, 1.0),
    lambda: ops._local_response_backward(*ones((2, 3, 1), (2, 3, 4)), 2, 1.0, 1.0, 1.0),
    lambda: ops._attention(*ones((2, 3, 4), (1, 3, 4), (2, 3, 4), None), False, 1.0),
    lambda: ops._attention(*ones((3, 4), (3, 4), (2, 4), None), False, 1.0),
    lambda: ops._attention(*ones((3, 4), (3, 4), (3, 4), (3, 2)), False, 1.0),
    lambda: ops._recurrence(*ones((3, 4), (4, 1), (2, 1), None, None), "LSTM", (2, 1), False),
    lambda: ops._recurrence(*ones((3, 3), (3, 1), (1, 1), None, None), "GRU", (1, 2), False),
    lambda: ops._recurrence(*ones((3, 3), (3, 1), (2, 1), None, None), "GRU", (2, 2), False),
    lambda: ops._recurrence(*ones((2, 1), (1, 1), (2, 1), None, None), "RNN", (2,), False),
]


@pytest.mark.parametrize("call", MISFITS)
def test_a_kernel_refuses_arguments_that_do_not_fit(call):
    with pytest.raises(RuntimeError, match="do not fit"):
        call()
