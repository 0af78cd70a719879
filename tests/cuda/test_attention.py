"""Attention on the GPU agrees with the CPU's, however it is cut into blocks."""

import pytest

import cygrad as torch
from cygrad._core.registry import ops
from cygrad.nn.functional import scaled_dot_product_attention as attend

from .layer_checks import assert_like_cpu, blocks_of, normal

pytestmark = pytest.mark.usefixtures("gpu")
USES = "attend attend_backward"


def heads(leading, queries, keys, dtype=torch.float32):
    shapes = (queries, 4), (keys, 4), (keys, 3)
    return [normal(*leading, *shape, dtype=dtype, seed=i) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("nbytes", [1 << 20, 1500, 200], ids=["whole", "heads", "queries"])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("lengths", [(9, 9), (5, 13), (13, 5)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_blocks(dtype, lengths, causal, nbytes):
    with blocks_of(nbytes):
        inputs = heads((2, 3), *lengths, dtype)
        assert_like_cpu(lambda *x: attend(*x, is_causal=causal), *inputs, uses=USES)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("keys", [1, 300, 8300])
def test_rows_within_and_beyond_a_teams_registers(dtype, keys):
    query, key, value = heads((), 2, keys, dtype)
    frozen = (0, 1) if keys == 1 else ()  # Their gradients are zero, so no error is relative.
    assert_like_cpu(attend, query, key, value, uses=USES, slack=32, frozen=frozen)


@pytest.mark.parametrize("shape", [(5, 7), (2, 1, 1, 7), (1, 3, 5, 7), (5, 1)], ids=str)
def test_masks(shape):
    visible = normal(*shape) > -0.5
    visible[..., -1, :] &= shape[-2] == 1  # A query that may look nowhere.
    with blocks_of(100):
        assert_like_cpu(attend, *heads((2, 3), 5, 7), visible, uses=USES)
    assert_like_cpu(attend, *heads((2, 3), 5, 7), normal(*shape), uses=USES, frozen=(3,))


def test_heads_that_are_split_off_one_tensor():
    def split_and_attend(x):
        return attend(*[each.unflatten(2, (3, 4)).transpose(1, 2) for each in x.chunk(3, 2)])

    assert_like_cpu(split_and_attend, normal(2, 5, 36), uses=USES)


@pytest.mark.parametrize("frozen", [(0,), (1, 2), (0, 1)])
def test_only_some_gradients(frozen):
    assert_like_cpu(attend, *heads((2,), 3, 5), uses=USES, frozen=frozen)


@pytest.mark.parametrize("nbytes", [1 << 20, 200])
def test_the_kernel_drops_what_the_operators_do(nbytes):
    def dropping(query, key, value, seed):
        return ops._dropping_attention(query, key, value, None, seed, True, 0.5, 0.3)

    uses = "attend_dropping attend_dropping_backward"
    with blocks_of(nbytes):
        assert_like_cpu(dropping, *heads((2, 3), 9, 9), torch.tensor(12345), uses=uses)


def test_dropout_has_its_rate_and_follows_the_generator():
    def weights():
        zeros = torch.zeros(2, 32, 1, device="cuda")
        return attend(zeros, zeros, torch.eye(32, device="cuda"), dropout_p=0.25).cpu()

    torch.manual_seed(1)
    first, second = weights(), weights()
    torch.manual_seed(1)
    assert torch.equal(weights(), first)
    assert first.unique().tolist() == pytest.approx([0, 1 / 32 / 0.75])
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.04)
    for one, other in (first, second), (first[0], first[1]), (first[:, 1:], first[:, :-1]):
        assert ((one == 0) & (other == 0)).float().mean().item() == pytest.approx(1 / 16, abs=0.03)


def test_float16_keeps_weights_below_its_range():
    key = torch.tensor([[0.0], [-20.0]], dtype=torch.float16)
    value = torch.tensor([[0.0], [6e4]], dtype=torch.float16)
    assert_like_cpu(attend, key.new_ones(1, 1), key, value, uses=USES, frozen=(0, 1))
