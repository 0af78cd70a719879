"""The layers' host kernels against the same layers composed from operators."""

import numpy as np
import pytest

import cygrad
import cygrad.nn.functional as F
from cygrad._ops import fused

CLASSES = cygrad.tensor(np.arange(300) * 7 % 11)
attention = F.scaled_dot_product_attention


def split_heads(packed):
    return [part.view(2, 70, 3, 8).transpose(1, 2) for part in packed.split(24, -1)]


CASES = {
    "conv in bands": (
        lambda x, w, b: F.conv2d(x, w, b, 1, 1),
        (3, 30, 19, 21),
        (5, 30, 3, 3),
        (5,),
    ),
    "conv of many channels": (
        lambda x, w, b: F.conv2d(x, w, b, 1, 1, 1, 2),
        (5, 166, 7, 6),
        (14, 83, 3, 3),
        (14,),
    ),
    "conv of small images": (lambda x, w: F.conv2d(x, w, None, 1, 2), (37, 8, 4, 3), (9, 8, 5, 3)),
    "conv with steps": (
        lambda x, w: F.conv2d(x, w, None, (2, 3), (3, 4), (2, 1), 2),
        (3, 4, 9, 11),
        (6, 2, 3, 2),
    ),
    "conv of one pixel": (F.conv2d, (2, 401, 17, 18), (4, 401, 1, 1)),
    "depthwise conv": (lambda x, w: F.conv2d(x, w, groups=4), (2, 4, 6, 6), (4, 1, 3, 3)),
    "depthwise conv with steps": (
        lambda x, w, b: F.conv3d(x, w, b, (1, 2, 3), (0, 3, 1), (1, 3, 1), 3),
        (2, 3, 3, 12, 14),
        (6, 1, 2, 3, 2),
        (6,),
    ),
    "long conv": (lambda x, w: F.conv1d(x, w, padding=7), (1, 2, 9000), (3, 2, 5)),
    "conv of volumes": (
        lambda x, w: F.conv3d(x, w, None, (2, 1, 1), 1),
        (2, 2, 5, 4, 3),
        (3, 2, 2, 3, 3),
    ),
    "transposed conv": (
        lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 1),
        (2, 3, 4, 5),
        (3, 2, 3, 3),
    ),
    "layer norm": (lambda x, w, b: F.layer_norm(x, (701,), w, b), (130, 701), (701,), (701,)),
    "rms norm": (lambda x, w: F.rms_norm(x, (5,), w), (3, 2, 5), (5,)),
    "group norm": (lambda x, w, b: F.group_norm(x, 2, w, b), (20, 6, 17, 19), (6,), (6,)),
    "group norm of rows": (lambda x, w: F.group_norm(x, 2, w), (3, 10), (10,)),
    "batch norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), (9, 5, 43), (5,), (5,)),
    "batch norm of rows": (
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        (9, 70),
        (70,),
        (70,),
    ),
    "cross entropy": (lambda x: F.cross_entropy(x, CLASSES, ignore_index=3), (300, 133)),
    "weighted nll": (
        lambda x: F.nll_loss(x, CLASSES, cygrad.arange(11).to(x.dtype), reduction="none"),
        (300, 11),
    ),
    "causal attention": (lambda x: attention(*split_heads(x), is_causal=True), (2, 70, 72)),
    "attention to more keys": (
        lambda q, k, v: attention(q, k, v, is_causal=True),
        (2, 35, 1),
        (2, 50, 1),
        (2, 50, 3),
    ),
    "attention to fewer keys": (
        lambda q, k, v: attention(q, k, v, is_causal=True),
        (50, 4),
        (9, 4),
        (9, 1),
    ),
    "biased attention": (attention, (2, 2, 140, 5), (2, 1, 33, 5), (2, 1, 33, 6), (140, 33)),
}


def value_and_gradients(layer, shapes, dtype):
    random = np.random.default_rng(0)
    inputs = [cygrad.tensor(random.normal(size=s), dtype=dtype, requires_grad=True) for s in shapes]
    output = layer(*inputs)
    grad = cygrad.tensor(random.normal(size=output.shape), dtype=dtype)
    return [each.detach().numpy() for each in (output, *cygrad.autograd.grad(output, inputs, grad))]


@pytest.mark.usefixtures("either_multiplier")
@pytest.mark.parametrize("name", CASES)
def test_host_kernel_matches_the_composed_layer(name, monkeypatch, three_threads):
    layer, *shapes = CASES[name]
    found = {
        tolerance: value_and_gradients(layer, shapes, dtype)
        for dtype, tolerance in ((cygrad.float64, 1e-12), (cygrad.float32, 1e-5))
    }
    asked = []
    for check in ("takes", "takes_indexed"):
        monkeypatch.setattr(fused, check, lambda *tensors: asked.append(1))
    expected = value_and_gradients(layer, shapes, cygrad.float64)
    assert asked
    for tolerance, arrays in found.items():
        for got, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * abs(wanted).max())


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: F.layer_norm(x, (4,)),
        lambda x: F.conv1d(x, cygrad.ones(2, 3, 2, requires_grad=True)),
        lambda x: attention(x, x.clone(), x.clone()),
    ],
)
def test_a_saved_tensor_that_shrank_is_an_error(layer):
    x = cygrad.ones(2, 3, 4, requires_grad=True)
    loss = layer(x).sum()
    x.data = cygrad.ones(1, 1, 2)
    with pytest.raises(RuntimeError):
        loss.backward()
