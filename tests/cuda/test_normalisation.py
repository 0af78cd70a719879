"""The kernels of the normalisation layers agree with the CPU's."""

import pytest

import cygrad as torch
from cygrad.nn import functional

from .layer_checks import NARROW_AND_SINGLE, assert_close, assert_like_cpu, normal

pytestmark = pytest.mark.usefixtures("gpu")
USES = "normalise normalise_backward"


def layer_norm(x, *parameters):
    return functional.layer_norm(x, x.shape[-1:], *parameters)


def batch_norm(x, *parameters):
    return functional.batch_norm(x, None, None, *parameters, training=True)


def group_norm(x, *parameters):
    return functional.group_norm(x, 2, *parameters)


def rms_norm(x, weight, bias):
    return functional.rms_norm(x, x.shape[-1:], weight, 1e-5) + bias


def instance_norm(x, *parameters):
    return functional.instance_norm(x, None, None, *parameters)


def check(function, x, parameter_dtype=None, **options):
    count = x.shape[-1 if function in (layer_norm, rms_norm) else 1]
    parameters = [normal(count, dtype=parameter_dtype or x.dtype, seed=seed) for seed in (1, 2)]
    assert_like_cpu(function, x, *parameters, uses=USES, **options)


# Packs and single elements, teams within and across warps, and groups that several blocks share.
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        *((layer_norm, shape) for shape in [(3, 5, 8), (7, 67), (2100, 12), (2, 4099), (1, 16400)]),
        *((batch_norm, shape) for shape in [(5, 3, 4, 2), (4, 3, 7), (300, 40), (70, 2, 61)]),
        *((group_norm, shape) for shape in [(3, 6, 4), (2, 4, 3, 3), (5, 8), (1, 4, 2101)]),
        (rms_norm, (5, 12)),
        (instance_norm, (3, 2, 8)),
    ],
)
def test_shapes(function, shape):
    check(function, normal(*shape) * 3 + 1, slack=8)


@pytest.mark.parametrize("dtype", NARROW_AND_SINGLE[:2], ids=str)
def test_narrow_floats_with_parameters_of_either_width(dtype):
    check(layer_norm, normal(6, 20, dtype=dtype), slack=1)
    check(batch_norm, normal(6, 3, 4, dtype=dtype), torch.float32, slack=16)


@pytest.mark.parametrize("frozen", [(0,), (1,), (2,), (1, 2)])
@pytest.mark.parametrize("function", [layer_norm, batch_norm])
def test_only_some_gradients(function, frozen):
    check(function, normal(4, 3, 8), frozen=frozen, slack=8)


def test_without_parameters_and_in_other_layouts():
    assert_like_cpu(lambda x: layer_norm(x.T), normal(8, 5), uses=USES)
    assert_like_cpu(lambda x: layer_norm(x[1:].view(3, 8)), normal(25), uses=USES)


@pytest.mark.parametrize(("scale", "shift"), [(1e37, 0), (1e-30, 0), (1, 1e6), (1e-3, -1e3)])
def test_values_far_from_one(scale, shift):
    x = normal(3, 16) * scale + shift
    assert_like_cpu(lambda x: functional.layer_norm(x, (16,), eps=0), x, uses=USES, slack=8)


def test_a_nan_spoils_its_own_group_alone():
    x = normal(3, 8)
    x[0, 0], x[1, 3] = torch.inf, torch.nan
    assert layer_norm(x.cuda()).isnan().sum(1).tolist() == [8, 8, 0]


@pytest.mark.parametrize("make", [torch.nn.BatchNorm1d, torch.nn.InstanceNorm1d])
def test_running_statistics(make):
    ours, theirs = (make(3, track_running_stats=True, device=place) for place in ("cuda", "cpu"))
    saved = (torch.ones(3, device="cuda", requires_grad=True) * ours.running_var).sum()
    for seed in range(2):
        ours(normal(4, 3, 8, seed=seed).cuda())
        theirs(normal(4, 3, 8, seed=seed))
    assert_close(ours.running_mean, theirs.running_mean)
    assert_close(ours.running_var, theirs.running_var)
    with pytest.raises(RuntimeError, match="modified"):
        saved.backward()
