"""`topk` on the GPU picks what a stable sort on the CPU puts first."""

import pytest

import cygrad as torch
from cygrad._compile.record import Recording

from .layer_checks import normal

pytestmark = pytest.mark.usefixtures("gpu")


def check(x, k, dim):
    for largest in (True, False):
        with Recording() as recording:
            found = x.cuda().topk(k, dim, largest).indices
        assert "top_positions" in recording.names
        expected = x.sort(stable=True, dim=dim, descending=largest).indices.narrow(dim, 0, k)
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("shape", "k", "dim"),
    [((9, 8), 2, 1), ((2, 300, 3), 7, 1), ((200,), 200, 0), ((2, 700), 290, -1), ((13000,), 5, 0)],
    ids=str,
)
def test_shapes_with_and_without_ties(shape, k, dim):
    check(normal(*shape), k, dim)
    check(normal(*shape).round(), k, dim)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_every_nan_is_largest_and_the_zeros_are_equal(dtype):
    special = torch.tensor([0.0, -0.0, torch.nan, -torch.nan, torch.inf, -torch.inf, 1e-7, -1e-7])
    check(special.repeat(20).to(dtype), 90, 0)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64], ids=str)
def test_integers(dtype):
    check((normal(300) * 2.0**40).long().to(dtype), 40, 0)
