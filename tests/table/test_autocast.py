"""What `autocast` casts, and how its state travels."""

import contextlib
import gc
import threading

import pytest

import cygrad as torch
from cygrad import bfloat16, float16, float32, float64, nn
from cygrad._core.dispatch import casting
from cygrad.nn import functional as F
from cygrad.utils.checkpoint import checkpoint
from tests.table.precision import DEVICE, noise, put

KIND = torch.device(DEVICE).type


def lower(dtype=bfloat16, **options):
    return torch.autocast(KIND, dtype, **options)


def leaf(*shape, seed=0):
    return put(noise(*shape, seed=seed), float32).requires_grad_()


@pytest.mark.parametrize("dtype", [bfloat16, float16])
def test_it_is_the_same_as_casting_by_hand(dtype):
    inputs = x, weight, bias = leaf(5, 4), leaf(3, 4, seed=1), leaf(3, seed=2)
    target = put(noise(5, 3), float32)
    with lower(dtype):
        scores = F.linear(x, weight, bias).relu()
        loss = F.mse_loss(scores, target)
    by_hand = F.mse_loss(F.linear(*(each.to(dtype) for each in inputs)).relu().float(), target)
    assert (scores.dtype, loss.dtype, loss.item()) == (dtype, float32, by_hand.item())
    found, expected = (torch.autograd.grad(each, inputs) for each in (loss, by_hand))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_what_is_left_alone():
    x = put(noise(3, 3), float32)
    exact = x @ x
    with lower():
        assert (x.double() @ x.double()).dtype is float64
        assert torch.equal(torch.mm(x, x, out=torch.empty_like(x)), exact)
        assert torch.equal(torch.zeros_like(x).addmm_(x, x), exact)
        assert (x.to("meta") @ x.to("meta")).dtype is float32
        inside = torch.matrix_exp(x), torch.func.jvp(torch.linalg.inv, (x,), (x,))
    outside = torch.matrix_exp(x), torch.func.jvp(torch.linalg.inv, (x,), (x,))
    torch.testing.assert_close(inside, outside, rtol=0, atol=0)


def test_each_device_has_its_own_rules_and_switch():
    x = put(noise(3, 3), bfloat16)
    with lower():
        assert x.exp().dtype is x.softmax(0).dtype is (float32 if KIND == "cuda" else bfloat16)
        assert x.prod().dtype is float32
        assert (torch.eye(2) @ torch.eye(2)).dtype is (float32 if KIND == "cuda" else bfloat16)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_backward_pass_is_not_cast(create_graph):
    x = leaf(3, 3)
    total = (x @ x).sin().sum()
    (expected,) = torch.autograd.grad(total, x, retain_graph=True, create_graph=create_graph)
    with lower():
        (found,) = torch.autograd.grad(total, x, create_graph=create_graph)
        assert torch.is_autocast_enabled(KIND)
    assert torch.equal(found, expected)


def test_blocks_nest_and_belong_to_a_thread():
    x, seen = leaf(2, 2), []

    def look():
        seen.append((x @ x).dtype)

    with lower(float16):
        with contextlib.suppress(KeyError), lower(None, enabled=False):
            look()
            torch.autocast(KIND)(look)()
            raise KeyError
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        lower()(look)()
        look()
    look()
    assert seen == [float32, float16, float32, bfloat16, float16, float32]
    assert (torch.get_autocast_dtype("cpu"), torch.get_autocast_dtype("cuda")) == (
        bfloat16,
        float16,
    )


def test_bad_arguments():
    with pytest.warns(UserWarning, match="float32"), lower(float32):
        assert not torch.is_autocast_enabled(KIND)
    with pytest.raises(RuntimeError, match="serves"):
        torch.autocast("mps")
    with pytest.raises(TypeError, match="dtype"):
        torch.autocast("cpu", "bfloat16")


def test_a_weight_is_cast_once_until_it_changes():
    weight, x = leaf(3, 3), put(noise(3, 3), bfloat16).requires_grad_()

    def saved_cast():
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            x @ weight
        return next(each for each in saved if each.data_ptr() != x.data_ptr())

    with lower():
        first = saved_cast()
        assert len(casting.settings.weights) == 1
        assert saved_cast().data_ptr() == first.data_ptr()
        for change in (
            torch.no_grad()(weight.neg_),
            lambda: weight.data.neg_(),
            lambda: weight.data.neg_(),
        ):
            change()
            assert torch.equal(saved_cast(), weight.bfloat16())
        x @ leaf(3, 3).detach().requires_grad_()
        gc.collect()
        assert len(casting.settings.weights) == 1
    assert not casting.settings.weights
    with lower(cache_enabled=False):
        x @ (other := leaf(3, 3))
        assert id(other) not in casting.settings.weights


def test_a_kept_cast_serves_every_mode_and_sums_in_float32():
    weight, x = leaf(1, 1), put([[1.0]], float32)
    with lower():
        for mode in torch.inference_mode, torch.no_grad:
            with mode():
                assert not (x @ weight).requires_grad
        (x @ weight).backward()
        sum((x @ weight).float() for _ in range(300)).backward()
        (slope,) = torch.autograd.grad((weight @ weight).sum(), weight, create_graph=True)
    assert weight.grad.item() == 301
    assert torch.autograd.grad(slope, weight)[0].item() == 2


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_as_it_computed(reentrant):
    grads = []
    for call in lambda f, x: f(x), lambda f, x: checkpoint(f, x, use_reentrant=reentrant):
        x = leaf(3, 3)
        with lower():
            result = call(lambda x: (x @ x).sin() @ x, x)
        result.sum().backward()
        grads.append(x.grad)
    assert torch.equal(*grads)


def test_replicas_inherit_it():
    x = leaf(2, 2)
    with lower():
        results = nn.parallel.parallel_apply([torch.mm] * 2, [(x, x)] * 2)
    assert [each.dtype for each in results] == [bfloat16] * 2


@pytest.mark.parametrize(("cast_inputs", "expected"), [(None, bfloat16), (float32, float32)])
def test_custom_functions(cast_inputs, expected):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type=KIND, cast_inputs=cast_inputs)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type=KIND)
        def backward(ctx, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    with lower():
        result = Square.apply(leaf(2, 2).half())
    result.sum().backward()
    assert [result.dtype, *seen] == [expected] * 2


def test_a_compiled_function_follows_the_state():
    x = leaf(3, 3)
    compiled = torch.compile(lambda x: (x @ x).sin())
    for _ in range(4):
        for state in contextlib.nullcontext(), lower(), lower(float16):
            with state:
                found, expected = compiled(x), (x @ x).sin()
            torch.testing.assert_close(found, expected, rtol=0, atol=0)
            assert torch.equal(
                *(torch.autograd.grad(each.sum(), x)[0] for each in (found, expected))
            )


MODELS = {
    "conv": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 4, 3),
            nn.BatchNorm2d(4),
            nn.PReLU(),
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4, affine=True),
        ),
        (2, 3, 6, 6),
    ),
    "norms": (
        lambda: nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 8), nn.RMSNorm(8)),
        (5, 8),
    ),
    "transformer": (lambda: nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu"), (5, 2, 8)),
    "lstm": (
        lambda: nn.Sequential(nn.Linear(8, 8), nn.LSTM(8, 4, 2, bidirectional=True)),
        (5, 2, 8),
    ),
    "gru": (lambda: nn.GRU(8, 4), (5, 2, 8)),
    "cell": (lambda: nn.Sequential(nn.Linear(8, 8), nn.LSTMCell(8, 4)), (5, 8)),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_with_float32_weights_stay_close(name):
    make, shape = MODELS[name]
    torch.manual_seed(0)
    model, x, outcomes = make().to(DEVICE), leaf(*shape), []
    for enabled in False, True:
        with lower(float16, enabled=enabled):
            result = model(x)
        result = (result[0] if isinstance(result, tuple) else result).float()
        total = (result * put(noise(*result.shape, seed=1), float32)).sum()
        outcomes.append([result, *torch.autograd.grad(total, [x, *model.parameters()])])
    assert not torch.equal(outcomes[0][0], outcomes[1][0])
    torch.testing.assert_close(*outcomes, rtol=0.05, atol=0.05)
