import threading

import pytest

import cygrad
from cygrad.autograd import grad, strong_zeros
from cygrad.nn import functional as F
from cygrad.utils.checkpoint import checkpoint


def rows(bad):
    x = cygrad.tensor([[1.0, 2, 4], [bad] * 3, [3, 1, 2]], dtype=cygrad.float64)
    return x.requires_grad_(), cygrad.tensor([[0.5, -1, 2]] * 3).cumsum(0).double().requires_grad_()


@pytest.mark.parametrize("bad", [0.0, -1.0, -cygrad.inf, cygrad.nan])
@pytest.mark.parametrize(
    "case",
    [
        "x.sqrt() * x.log()", "w[0] / x", "x ** w[0, 0]", "(x * w[0]).exp() / x", "x @ w",
        "F.linear(x, w, w[0]).log()", "x.softmax(1)", "x.log_softmax(1) * w[0]", "x.logsumexp(1)",
        "x.norm(0.5, dim=1)", "x.std(1)", "x.prod(1)", "x.cumprod(1)", "F.normalize(x, eps=0)",
        "F.layer_norm(x, (3,), w[0], w[1], eps=0)", "F.conv1d(x[:, None], w[:1, None, :2])",
        "x.clone()[:, 1:].sqrt_()", "checkpoint(lambda x: x.log() @ w, x, use_reentrant=False)",
        "cygrad.bmm(x[:, :, None], x[:, None].sqrt())",
    ],
)  # fmt: skip
def test_a_discarded_row_adds_nothing(case, bad):
    x, w = rows(bad)

    def run(x):
        return eval(case, {"x": x, "w": w, "F": F, "cygrad": cygrad, "checkpoint": checkpoint})

    with strong_zeros():
        found = grad(run(x)[::2].sin().sum(), (x, w), materialize_grads=True)
    wanted = grad(run(x[::2]).sin().sum(), (x, w), materialize_grads=True)
    cygrad.testing.assert_close(found, wanted)


@pytest.mark.parametrize("case", ["x.sqrt() * w[0]", "x @ w", "x.softmax(1) * w[0]"])
def test_a_nan_that_is_used_stays(case):
    x, w = rows(cygrad.nan)
    weights = cygrad.tensor([[0.0, 0, 0], [1, -1, 2], [1, 1, 1]]).double()
    plain = grad(eval(case), (x, w), weights)
    with strong_zeros():
        cygrad.testing.assert_close(grad(eval(case), (x, w), weights), plain, equal_nan=True)
    assert plain[1].isnan().any()


def guarded(x):
    return cygrad.where(x > 0, x.sqrt() * x.log(), 0).sum() + ((x - 4) ** 2).square().sum()


def test_higher_derivatives_see_a_gradient_that_happens_to_be_zero():
    x = cygrad.tensor([-1.0, 0.0, 4.0], dtype=cygrad.float64)

    def loss(x):
        return guarded(x) + (x.exp() - x.detach().exp()).square().sum()

    wanted = 12 * (x - 4) ** 2 + 2 * (2 * x).exp()
    wanted[2] -= x[2].log() / 32
    with strong_zeros():
        for hessian in (cygrad.func.hessian(loss), cygrad.func.jacrev(cygrad.func.jacrev(loss))):
            cygrad.testing.assert_close(hessian(x), wanted.diag())


@pytest.mark.parametrize("product", [False, True])
def test_compiled_backward_programs_follow_the_switch(product):
    def loss(x, w):
        y = x.sqrt() @ w if product else x.sqrt() * w[0, 0]
        return cygrad.where(x[:, :1] > 0, y, 0).sum()

    compiled = cygrad.compile(loss)
    for strong in [False] * 6 + [True] * 6 + [False, True] * 2:
        leaves = rows(-1.0)
        losses = compiled(*leaves), loss(*leaves)
        with strong_zeros(strong):
            found, wanted = (grad(each, leaves) for each in losses)
        cygrad.testing.assert_close(found, wanted, equal_nan=True)
        assert all(each.isnan().any() != strong for each in found)


def test_it_is_local_to_a_block_and_a_thread():
    def has_nan():
        x = cygrad.tensor([-1.0], requires_grad=True)
        return bool(grad(guarded(x), x)[0].isnan())

    seen = []
    with strong_zeros():
        thread = threading.Thread(target=lambda: seen.append(has_nan()))
        thread.start()
        thread.join()
        seen.append(has_nan())
    assert [*seen, has_nan(), strong_zeros()(has_nan)()] == [True, False, True, False]


def test_anomaly_mode_points_to_it_and_reports_where_an_infinity_arises():
    x = cygrad.zeros(1, requires_grad=True)
    with cygrad.autograd.set_detect_anomaly(True):
        with pytest.raises(RuntimeError, match="strong_zeros"), pytest.warns(UserWarning):
            guarded(x).backward()
        with strong_zeros():
            guarded(x).backward()
        with pytest.warns(RuntimeWarning, match="SqrtBackward0' returned infinite") as caught:
            (2 * x).sqrt().sum().backward()
    assert len(caught) == 1
