"""The layers' host kernels against the same layers composed from operators."""

import numpy as np
import pytest

import cygrad
import cygrad.nn.functional as F
from cygrad._compile.record import Recording
from cygrad._core.dispatch.native import prefer_decompositions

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
    "transposed conv with a bias": (
        lambda x, w, b: F.conv_transpose1d(x, w, b, 3, 2, 1, 2),
        (3, 6, 700),
        (6, 5, 2),
        (10,),
    ),
    "transposed depthwise conv": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, (1, 3), 0, (0, 2), 3),
        (2, 3, 4, 5),
        (3, 1, 3, 2),
        (3,),
    ),
    "layer norm": (lambda x, w, b: F.layer_norm(x, (701,), w, b), (130, 701), (701,), (701,)),
    "layer norm of long rows": (lambda x, b: F.layer_norm(x, (5003,), None, b), (3, 5003), (5003,)),
    "plain layer norm": (lambda x: F.layer_norm(x, (3, 1501)), (30, 3, 1501)),
    "group norm of large planes": (lambda x, w: F.group_norm(x, 2, w), (2, 4, 4099), (4,)),
    "local response norm": (lambda x: F.local_response_norm(x, 4, 0.9), (3, 11, 37, 29)),
    "local response norm of few channels": (lambda x: F.local_response_norm(x, 9, 2.0), (2, 3, 1)),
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
    "attention to transposed operands": (
        lambda q, k, v, mask: attention(q.mT, k.mT, v.mT, mask.mT),
        (3, 4, 131),
        (3, 4, 9),
        (3, 2, 9),
        (3, 9, 131),
    ),
}


LAYERS = [name for name in CASES if any(word in name for word in ("conv", "norm", "attention"))]


def value_and_gradients(layer, shapes, dtype, wanted=None):
    random = np.random.default_rng(0)

    def values(shape):  # Every dtype holds them exactly.
        return cygrad.tensor(random.normal(size=shape).astype(np.float16)).to(dtype)

    inputs = [values(shape) for shape in shapes]
    leaves = [each.requires_grad_() for each in (inputs if wanted is None else [inputs[wanted]])]
    output = layer(*inputs)
    grads = cygrad.autograd.grad(output, leaves, values(output.shape))
    return [each.detach().numpy() for each in (output, *grads)]


def assert_near(found, expected, tolerance):
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * abs(wanted).max())


@pytest.mark.usefixtures("either_multiplier", "three_threads")
@pytest.mark.parametrize("name", CASES)
def test_host_kernel_matches_the_composed_layer(name):
    layer, *shapes = CASES[name]
    with Recording() as launched:
        found = value_and_gradients(layer, shapes, cygrad.float64)
    before = prefer_decompositions(True)
    try:
        with Recording() as composed:
            expected = value_and_gradients(layer, shapes, cygrad.float64)
    finally:
        prefer_decompositions(before)
    assert name not in LAYERS or set(launched.names) - set(composed.names)
    assert_near(found, expected, 1e-12)
    assert_near(value_and_gradients(layer, shapes, cygrad.float32), expected, 1e-5)
    if name in LAYERS:
        assert_near(value_and_gradients(layer, shapes, cygrad.float16), expected, 1.5e-3)


@pytest.mark.usefixtures("three_threads")
@pytest.mark.parametrize("dtype", [cygrad.float16, cygrad.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_a_gradient_is_the_same_when_it_alone_is_wanted(name, dtype):
    layer, *shapes = CASES[name]
    _, *grads = value_and_gradients(layer, shapes, dtype)
    for wanted, expected in enumerate(grads):
        np.testing.assert_array_equal(
            value_and_gradients(layer, shapes, dtype, wanted)[1], expected
        )


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("shape", [(7, 4), (3, 4, 5)])
@pytest.mark.parametrize(
    ("dtype", "size"), [(cygrad.float32, 2.0**125), (cygrad.float64, 2.0**1021)]
)
def test_one_huge_channel_among_ordinary_ones(dtype, size, shape, create_graph):
    x, grad, weight = cygrad.randn(shape).clamp(-3, 3), cygrad.randn(shape), cygrad.randn(4)

    def outcome(x):
        inputs = [each.to(x.dtype, copy=True).requires_grad_() for each in (x, weight, weight)]
        mean, var = x.new_zeros(2, 4)
        output = F.batch_norm(inputs[0], mean, var, *inputs[1:], True, 1.0, 1e-15)
        grads = cygrad.autograd.grad(output, inputs, grad.to(x.dtype), create_graph=create_graph)
        return output, *grads, mean

    sizes = cygrad.tensor([1, size, 1, 1], dtype=dtype)
    spread = sizes.view(4, *[1] * (len(shape) - 2))
    output, for_x, for_weight, for_bias, mean = outcome(x.to(dtype) * spread)
    found = [each.double() for each in (output, for_x * spread, for_weight, for_bias, mean / sizes)]
    cygrad.testing.assert_close(found, list(outcome(x.double())), rtol=0, atol=1e-4)


@pytest.mark.parametrize("create_graph", [False, True])
def test_local_response_of_values_whose_squares_overflow(create_graph):
    def outcome(x):
        output = F.local_response_norm(x.requires_grad_(), 2, 1.0, 0.5, 0.0)
        return output, *cygrad.autograd.grad(output.sin().sum(), x, create_graph=create_graph)

    x, sizes = cygrad.randn(2, 4, 3).double(), cygrad.tensor([1, 1e250, 3], dtype=cygrad.float64)
    output, grad = outcome(x * sizes)
    cygrad.testing.assert_close((output, grad * sizes), outcome(x))


def test_complex_convolution_builds_no_columns():
    x, w, b = (cygrad.randn(*s, dtype=cygrad.complex128) for s in ((1, 2, 9), (3, 2, 4), (3,)))
    with Recording() as recording:
        found = F.conv1d(x, w, b)
    assert recording.names.count("convolve") == 4
    expected = (x.unfold(2, 4, 1)[:, None] * w[:, :, None]).sum((2, 4)) + b[:, None]
    cygrad.testing.assert_close(found, expected)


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


@pytest.mark.parametrize(
    ("samples", "rows", "columns", "outputs"),
    [(3000, 40, 30, 21), (0, 2, 3, 4), (2, 0, 3, 4), (2, 3, 0, 4), (2, 3, 4, 0)],
)
def test_bilinear_in_blocks_matches_one_product(samples, rows, columns, outputs):
    def at_once(first, second, weight):
        return (first[:, :, None] * second[:, None]).flatten(1) @ weight.flatten(1).mT

    shapes = (samples, rows), (samples, columns), (outputs, rows, columns)
    found, expected = (
        value_and_gradients(layer, shapes, cygrad.float64) for layer in (F.bilinear, at_once)
    )
    cygrad.testing.assert_close(found, expected)


def test_results_of_a_kernel_are_not_copied():
    x = cygrad.randn(50, 50)
    with Recording() as recording:
        F.layer_norm(x, (50,))
    assert recording.names == ["normalise"]
