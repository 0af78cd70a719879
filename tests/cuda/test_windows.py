"""Convolution and max pooling on the GPU agree with the CPU's."""

import pytest

import cygrad as torch
from cygrad.nn import functional

from .layer_checks import assert_like_cpu, blocks_of, normal

pytestmark = pytest.mark.usefixtures("gpu")
USES = "convolve convolve_to_input convolve_to_weight"
# The image, the weight and the settings. Up to 16 pairs of channels in a group need no columns.
CONVOLUTIONS = [
    ((5, 5, 9, 8), (4, 5, 3, 3), {"padding": 1}),
    ((2, 10, 41, 35), (8, 5, 3, 2), {"stride": (2, 1), "dilation": (2, 3), "groups": 2}),
    ((2, 5, 1300), (4, 5, 2), {"stride": 3, "padding": 4}),
    ((1, 5, 9, 8, 9), (4, 5, 2, 3, 2), {"padding": (2, 0, 1)}),
    ((2, 5, 1, 1), (4, 5, 1, 1), {"stride": 3, "padding": 1}),
    ((3, 4, 9, 8), (4, 1, 7, 7), {"padding": 3, "groups": 4}),
    ((2, 4, 9000), (6, 2, 11), {"stride": 2, "dilation": 2, "groups": 2}),
    ((2, 1, 4, 5, 6), (2, 1, 2, 3, 2), {"stride": (1, 2, 3), "padding": 1}),
]


def convolution(rank, settings):
    return lambda *inputs: getattr(functional, f"conv{rank}d")(*inputs, **settings)


@pytest.mark.parametrize("nbytes", [1 << 29, 1], ids=["whole", "stretches"])
@pytest.mark.parametrize(("image", "weight", "settings"), CONVOLUTIONS, ids=str)
def test_convolution(image, weight, settings, nbytes):
    inputs = normal(*image), normal(*weight), normal(weight[0])
    with blocks_of(nbytes):
        assert_like_cpu(convolution(len(image) - 2, settings), *inputs, uses=USES, slack=32)


# The bytes hold the columns of three channels, of one group, and of two groups.
@pytest.mark.parametrize("nbytes", [60_000, 120_000, 200_000])
def test_a_long_reach_takes_some_channels_at_a_time(nbytes):
    def transposed(*inputs):
        return functional.conv_transpose1d(*inputs, dilation=50, groups=5)

    with blocks_of(nbytes):
        inputs = normal(2, 25, 700), normal(25, 4, 3), normal(20)
        assert_like_cpu(transposed, *inputs, uses=USES, slack=32)


@pytest.mark.parametrize("case", [0, 5])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_convolution_rounds_once(dtype, case):
    image, weight, settings = CONVOLUTIONS[case]
    inputs = [normal(*shape, dtype=dtype) for shape in (image, weight, weight[:1])]
    with blocks_of(1):
        slack = 0.6 if dtype is torch.float16 else 16
        assert_like_cpu(convolution(2, settings), *inputs, uses=USES, slack=slack)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_one_by_one_convolution(layout):
    image = normal(2, 5, 6, 6).contiguous(memory_format=layout)
    assert_like_cpu(functional.conv2d, image, normal(4, 5, 1, 1), uses=USES)


@pytest.mark.parametrize("channels", [2, 6])
def test_transposed_convolution(channels):
    def transposed(*inputs):
        return functional.conv_transpose2d(*inputs, stride=(3, 2), padding=1, output_padding=1)

    inputs = normal(2, channels, 20, 17), normal(channels, 3, 2, 3), normal(3)
    with blocks_of(1):
        assert_like_cpu(transposed, *inputs, uses=USES, slack=32)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((2, 3, 9, 8), (3, 2, 1)),
        ((2, 3, 9, 8), (2, 3, 1, 2, True)),
        ((2, 3, 20), (5, 1, 2, 3)),
        ((1, 2, 5, 4, 6), ((2, 1, 3), 2, 0, 1, True)),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_max_pooling_with_ties_and_nan(dtype, shape, settings):
    x = normal(*shape, dtype=dtype).round()
    x.view(-1)[::17], x[0, 0] = torch.nan, -torch.inf
    pool = getattr(functional, f"max_pool{len(shape) - 2}d")
    uses = "max_pool max_pool_backward"
    assert_like_cpu(lambda x: pool(x, *settings, return_indices=True), x, uses=uses)


def test_other_max_pooling():
    x = normal(2, 3, 7, 10)
    pool = functional.adaptive_max_pool2d
    assert_like_cpu(
        lambda x: pool(x.mT, (4, 9), True), x, uses="adaptive_max_pool max_pool_backward"
    )
    assert_like_cpu(lambda x: functional.max_pool2d(x, 2), (x * 9).long(), uses="max_pool_values")
