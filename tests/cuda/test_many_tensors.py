"""Joins, optimisers and clipping, in which many tensors share a launch."""

import pytest

import cygrad as torch
from cygrad import optim
from cygrad._compile.record import Recording
from cygrad.nn import functional
from cygrad.nn.utils import clip_grad_norm_

from .layer_checks import assert_close, assert_like_cpu, normal

pytestmark = pytest.mark.usefixtures("gpu")

PARTS = {
    "aligned": lambda x: [x[:, :4].clone(), x.clone(), x[:, :8].clone()],
    "strided": lambda x: [x[:, 1:4], x[:, ::2], x[:, :1].expand(-1, 3), x[:, :0]],
    "many": lambda x: [x[:, i % 5 : i % 5 + 2] for i in range(200)],
    "mixed": lambda x: [x, x.double(), x.T.contiguous().T],
    "deep": lambda x: [x.view(2, 2, 3, 2, 5, 5).permute(5, 3, 1, 4, 2, 0)] * 2,
}


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_cat(parts, dtype):
    x = (normal(50, 12) * 30).to(dtype)
    assert torch.equal(torch.cat(PARTS[parts](x.cuda()), 1).cpu(), torch.cat(PARTS[parts](x), 1))


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_stack(dim):
    x = normal(20, 70, 16)
    assert torch.equal(torch.stack(x.cuda().unbind(), dim).cpu(), torch.stack(x.unbind(), dim))


def test_progressions_are_those_of_the_cpu():
    for make in (
        lambda **place: torch.arange(2**60, 2**60 - 900, -3, **place),
        lambda **place: torch.arange(0.1, 7, 0.01, dtype=torch.float64, **place),
        lambda **place: torch.linspace(-1, 0.7, 300, **place),
        lambda **place: torch.arange(0, **place),
    ):
        assert torch.equal(make(device="cuda").cpu(), make())


@pytest.mark.parametrize("depth", [5, 70], ids=["our kernel", "cuBLAS"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_linear_adds_its_bias_before_it_rounds(dtype, depth):
    inputs = [normal(*shape, dtype=dtype) for shape in [(2, 3, depth), (4, depth), (8,)]]
    slack = 0.6 if dtype is torch.bfloat16 else None
    assert_like_cpu(
        lambda x, w, b: functional.linear(x, w, b[::2]), *inputs, uses="matmul", slack=slack
    )


def parameters(device, dtypes=(torch.float32,)):
    """More than one launch holds. Some are long, empty, transposed or off a pack's alignment."""
    made = [normal(1 + i % 7, seed=i).to(device, dtypes[i % len(dtypes)]) for i in range(90)]
    made += [normal(*shape).to(device) for shape in [(4100,), (0,), ()]]
    return [*made, normal(5, 3).to(device).T, normal(10).to(device)[1:]]


def trained(make, params):
    optimizer = make(params)
    for step in range(2):
        for i, param in enumerate(params):
            if step or i % 3:  # Their counts of steps differ.
                param.grad = torch.empty_like(param).copy_(normal(*param.shape, seed=step))
        optimizer.step()
    return params


@pytest.mark.parametrize(
    "make",
    [
        lambda params: optim.AdamW(params, 0.1),
        lambda params: optim.Adam(params, 0.1, weight_decay=0.1, amsgrad=True, maximize=True),
        lambda params: optim.AdamW(params, torch.tensor(0.1, device=params[0].device)),
        lambda params: optim.AdamW(params, torch.tensor(0.1)),
        lambda params: optim.SGD(params, 0.1, 0.9, nesterov=True),
        lambda params: optim.NAdam(params, 0.1),
        lambda params: optim.RMSprop(params, centered=True, momentum=0.5),
    ],
)
def test_optimisers(make):
    found, expected = (trained(make, parameters(place)) for place in ("cuda", "cpu"))
    assert_close(*(torch.cat([x.flatten() for x in each]) for each in (found, expected)))


def test_parameters_of_several_dtypes():
    dtypes = torch.bfloat16, torch.float32, torch.float64
    found, expected = (trained(optim.AdamW, parameters(place, dtypes)) for place in ("cuda", "cpu"))
    for got, want in zip(found, expected, strict=True):
        assert_close(got, want, slack=2)


def test_an_observer_sees_each_parameter():
    with Recording() as recording:
        trained(optim.SGD, [torch.ones(2, device="cuda") for _ in range(3)])
    assert recording.names.count("staged_update") == 5


def test_parameters_that_overlap_are_updated_in_turn():
    def run(place):
        whole = normal(6000).to(place)
        params = [whole[:5000], whole[1:], whole[7:99]]
        trained(lambda params: optim.SGD(params, 0.1, weight_decay=2), params)
        return whole

    assert_close(run("cuda"), run("cpu"))


@pytest.mark.parametrize(("dtype", "size"), [(torch.float32, 1e30), (torch.float16, 1e3)], ids=str)
def test_clipping(dtype, size):
    def clipped(place):
        params = [each.to(dtype) for each in parameters(place) * 2 if each.numel()]
        params = [each.clone() for each in params]
        for each in params:
            each.grad = each * size
        norm = clip_grad_norm_(params, 100.0)
        return norm, torch.cat([each.grad.flatten() for each in params])

    for got, want in zip(clipped("cuda"), clipped("cpu"), strict=True):
        assert got.dtype is want.dtype
        assert_close(got, want)


@pytest.mark.parametrize(("value", "steps"), [(8.0, True), (3e38, True), (torch.inf, False)])
def test_a_scaler_unscales_and_skips(value, steps):
    params = [torch.zeros(3, device="cuda") for _ in range(3)]
    scaler, optimizer = torch.amp.GradScaler(init_scale=4.0), optim.SGD(params, 1.0)
    scaler.scale(params[0])
    for each, grad in zip(params, (4.0, value, -4.0), strict=True):
        each.grad = torch.full_like(each, grad)
    scaler.step(optimizer)
    expected = [-1, -value / 4, 1] if steps else [0, 0, 0]
    assert [each[0].item() for each in params] == pytest.approx(expected)
