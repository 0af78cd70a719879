"""The kernels of cross entropy and negative log-likelihood agree with the CPU's."""

import pytest

import cygrad as torch
from cygrad.nn import functional

from .layer_checks import assert_like_cpu, normal

pytestmark = pytest.mark.usefixtures("gpu")


def check(name, shape, reduction, weighted, dtype=torch.float32):
    target = (normal(shape[0], *shape[2:]).abs() * 1000).long() % shape[1]
    target.view(-1)[1::3] = -100
    weights = [normal(shape[1], dtype=dtype).abs()] if weighted else []
    assert_like_cpu(
        lambda *inputs: getattr(functional, name)(*inputs, reduction=reduction),
        normal(*shape, dtype=dtype) * 3,
        target,
        *weights,
        uses=f"{name} {name}_backward",
        frozen=(2,),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("shape", [(5, 7), (2, 4200), (1100, 3), (3, 5, 4, 9)], ids=str)
@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
def test_shapes(name, shape, reduction):
    check(name, shape, reduction, weighted=reduction != "sum")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
def test_dtypes(dtype):
    check("cross_entropy", (6, 40), "mean", False, dtype)


def test_ignored_rows_may_hold_anything():
    scores = normal(3, 4)
    scores[0], scores[1, 2] = torch.nan, -torch.inf
    for target in ([-100, 1, 3], [-100] * 3):
        assert_like_cpu(
            functional.cross_entropy, scores, torch.tensor(target), uses="cross_entropy"
        )


@pytest.mark.parametrize("bad", [4, -1])
def test_a_bad_class_raises_at_the_next_wait(bad):
    loss = functional.cross_entropy(normal(2, 4).cuda(), torch.tensor([0, bad], device="cuda"))
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
        loss.item()
