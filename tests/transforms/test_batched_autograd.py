"""What `autograd` builds on the transforms: batched gradients, vectorised Jacobians and checks."""

import functools

import pytest

import cygrad as torch
from cygrad.autograd import GradcheckError, grad, gradcheck, gradgradcheck
from cygrad.autograd.functional import hessian, jacobian
from tests.autograd.helpers import random_leaf
from tests.transforms.helpers import close, values
from tests.transforms.test_functions import custom

X, WEIGHTS = values(3), values(4, 3, seed=1)
both_speeds = pytest.mark.parametrize("fast_mode", [False, True])
both_strategies = pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
EVERYTHING = {
    "check_forward_ad": True,
    "check_batched_grad": True,
    "check_batched_forward_grad": True,
}


def test_batched_gradients_match_a_loop():
    x, w, unused = random_leaf(3), random_leaf(seed=1), random_leaf(2)
    outputs, weights = ((x * w).sin(), x.prod()), (WEIGHTS, WEIGHTS[:, 0])
    rows = [grad(outputs, (x, w), each, retain_graph=True) for each in zip(*weights, strict=True)]
    batched = functools.partial(grad, outputs, (x, w, unused), weights, is_grads_batched=True)
    *found, absent = batched(retain_graph=True, allow_unused=True)
    close(found, [torch.stack(each) for each in zip(*rows, strict=True)])
    assert absent is None
    with pytest.raises(RuntimeError, match="allow_unused"):
        batched(retain_graph=True)
    assert not batched(materialize_grads=True)[2].any()
    with pytest.raises(RuntimeError, match="second time"):
        batched(allow_unused=True)


def test_batched_gradients_are_differentiable():
    def rows(x, weights):
        return grad(x.sin() * x.sum(), x, weights, create_graph=True, is_grads_batched=True)

    assert gradcheck(rows, (random_leaf(3), random_leaf(2, 3, seed=1)))


def test_batched_gradients_need_a_batch_dim():
    x = random_leaf(3)
    with pytest.raises(RuntimeError, match="shape"):
        grad(x * 2, x, X, is_grads_batched=True)


def test_batched_gradients_go_through_functions_that_have_no_vmap_rule():
    double = custom(forward=lambda ctx, x: x * 2, backward=lambda ctx, grad: double(grad))
    x = random_leaf(3)
    close(grad(double(x), x, WEIGHTS, is_grads_batched=True), [2 * WEIGHTS])


def several(matrix, scalar, unused):
    return matrix.sin() * scalar, matrix.prod(0), scalar.exp(), X


POINT = values(2, 3), values(seed=1), values(2, seed=2)


@both_strategies
@pytest.mark.beyond_torch
def test_vectorised_jacobian_matches_the_loop(strategy):
    close(jacobian(several, POINT, vectorize=True, strategy=strategy), jacobian(several, POINT))
    found = jacobian(torch.sin, X.clone().requires_grad_(), vectorize=True, strategy=strategy)
    close(found, torch.diag(X.cos()))
    assert not found.requires_grad


@both_strategies
def test_vectorised_hessian_matches_the_loop(strategy):
    def f(*point):
        return sum(each.square().sum() for each in several(*point))

    close(hessian(f, POINT, vectorize=True, outer_jacobian_strategy=strategy), hessian(f, POINT))


@pytest.mark.parametrize("call", [jacobian, hessian])
@pytest.mark.parametrize(
    "strategy", ["reverse-mode", pytest.param("forward-mode", marks=pytest.mark.beyond_torch)]
)
def test_vectorised_results_are_differentiable_on_request(call, strategy):
    def result(x):
        return call(lambda x: x.sin().prod(), x, True, False, True, strategy)

    assert gradcheck(result, random_leaf(3))


def square(backward=lambda grad, x: 2 * grad * x, jvp=lambda tangent, x: 2 * tangent * x):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x * x

    return custom(
        forward=forward,
        backward=lambda ctx, grad: backward(grad, *ctx.saved_tensors),
        jvp=lambda ctx, tangent: jvp(tangent, *ctx.saved_tensors),
    )


@both_speeds
@pytest.mark.parametrize("complex", [False, True])
def test_right_derivatives_pass_every_check(fast_mode, complex):
    def f(a, b, unused, scale):
        return (a * b).sin() * scale, a.abs().sum(), b * 1j, a.real.argmax()

    inputs = (*(random_leaf(2, seed=seed, complex=complex) for seed in range(3)), 2)
    assert gradcheck(f, inputs, fast_mode=fast_mode, **EVERYTHING)
    assert gradgradcheck(
        f, inputs, fast_mode=fast_mode, check_fwd_over_rev=True, check_batched_grad=True
    )
    assert gradcheck(square(), random_leaf(3), fast_mode=fast_mode, **EVERYTHING)


@pytest.mark.beyond_torch
def test_one_tensor_may_be_passed_twice():
    x = random_leaf(3)
    assert gradcheck(lambda a, b: a * b.sin(), (x, x), **EVERYTHING)


@both_speeds
@pytest.mark.parametrize(
    ("jvp", "complex"),
    [
        (lambda tangent, x: tangent * x, False),
        (lambda tangent, x: None, False),
        (lambda tangent, x: 2 * tangent.flip(0) * x, False),
        (lambda tangent, x: 2 * tangent * x.conj(), True),
        (lambda tangent, x: 2 * tangent.conj() * x, True),
    ],
)
@pytest.mark.beyond_torch
def test_a_wrong_tangent_fails(fast_mode, jvp, complex):
    f, x = square(lambda grad, x: 2 * grad * x.conj(), jvp), random_leaf(3, complex=complex)
    check = functools.partial(gradcheck, f, x, fast_mode=fast_mode)
    assert check()
    assert not check(check_forward_ad=True, raise_exception=False)
    with pytest.raises(GradcheckError, match="forward mode mismatch"):
        check(check_forward_ad=True, check_backward_ad=False)


def test_the_forward_check_can_stand_alone():
    f = square(backward=lambda grad, x: grad)
    assert gradcheck(f, random_leaf(3), check_forward_ad=True, check_backward_ad=False)


def test_a_jvp_that_mistakes_a_missing_tangent_fails():
    def forward(ctx, a, b):
        ctx.set_materialize_grads(False)
        return a + b

    def push(ctx, a, b):
        return X if a is None or b is None else a + b

    inputs = random_leaf(3), random_leaf(3, seed=1)
    check = functools.partial(
        gradcheck,
        custom(forward=forward, jvp=push),
        inputs,
        check_forward_ad=True,
        check_backward_ad=False,
    )
    assert check(check_undefined_grad=False)
    with pytest.raises(GradcheckError, match="Mismatch in tangent"):
        check()


def through_numbers(vector, x):
    return 2 * x * torch.tensor(vector.tolist(), dtype=x.dtype)


def test_formulas_that_cannot_be_batched_fail_the_batched_checks():
    f, x = square(through_numbers, through_numbers), random_leaf(3)
    assert gradcheck(f, x, check_forward_ad=True)
    with pytest.raises(GradcheckError, match="batched gradients"):
        gradcheck(f, x, check_batched_grad=True)
    with pytest.raises(GradcheckError, match="batched"):
        gradcheck(f, x, check_forward_ad=True, check_batched_forward_grad=True)


@pytest.mark.beyond_torch
def test_a_wrong_vmap_rule_fails_the_batched_check():
    product = custom(
        forward=lambda ctx, a, b: a * b, vmap=lambda info, dims, a, b: ((a * b).flip(0), 0)
    )
    with pytest.raises(GradcheckError, match="differ from those of a loop"):
        gradcheck(
            square(lambda grad, x: 2 * product(grad, x)), random_leaf(3), check_batched_grad=True
        )


def test_forward_over_reverse_finds_a_wrong_tangent_in_backward():
    inner = square(jvp=lambda tangent, x: tangent * x)
    cube = square(lambda grad, x: grad * inner(x) * 2 / x)
    x = random_leaf(3)
    assert gradgradcheck(cube, x)
    with pytest.raises(GradcheckError, match="forward mode mismatch"):
        gradgradcheck(cube, x, check_fwd_over_rev=True)


@pytest.mark.parametrize(
    ("checker", "options"),
    [
        (gradcheck, {"check_backward_ad": False}),
        (gradcheck, {"check_batched_forward_grad": True}),
        (gradcheck, {**EVERYTHING, "check_backward_ad": False}),
        (gradgradcheck, {"check_rev_over_rev": False}),
        (gradgradcheck, {"check_rev_over_rev": False, "check_fwd_over_rev": True}),
    ],
)
def test_options_that_contradict_each_other_are_refused(checker, options):
    with pytest.raises(AssertionError, match="check_"):
        checker(torch.sin, random_leaf(3), **options)
