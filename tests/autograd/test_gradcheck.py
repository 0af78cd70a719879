"""gradcheck passes what is right, and fails each way of being wrong."""

import itertools
import math
import subprocess
import sys

import pytest

import cygrad as torch
from cygrad.autograd import GradcheckError, gradcheck, gradgradcheck
from tests.autograd.helpers import check, const, function, leaf, random_leaf

both_speeds = pytest.mark.parametrize("fast_mode", [False, True])


def square_with(rule):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    return function(forward, lambda ctx, grad: rule(grad, *ctx.saved_tensors))


RIGHT = {
    "pointwise": lambda a, b: (a * b).sin(),
    "several outputs": lambda a, b: (a @ b, a.sum()),
    "unused input": lambda a, b: a * a,
    "view of an input": lambda a, b: [a.t(), b],
    "empty output": lambda a, b: a[:0] * b,
    "to real": lambda a, b: (a * b).abs(),
    "to complex": lambda a, b: a * 2j * b,
    "integer output": lambda a, b: (a * b, a.abs().argmax()),
}


@both_speeds
@pytest.mark.parametrize("complex", [False, True])
@pytest.mark.parametrize("func", RIGHT.values(), ids=RIGHT)
def test_right_gradients_pass_and_inputs_are_untouched(func, complex, fast_mode):
    a, b = random_leaf(2, 3, complex=complex), random_leaf(3, seed=1, complex=complex)
    before = a.tolist()
    assert gradcheck(func, (a, b), fast_mode=fast_mode, check_grad_dtypes=True)
    assert gradgradcheck(func, (a, b), fast_mode=fast_mode)
    assert (a.tolist(), a.grad, a._version) == (before, None, 0)


def test_inputs_of_every_kind():
    x = random_leaf(2, 3)
    assert gradcheck(lambda x, n, c: x**n * c, (x, 3, const(2.0)))
    assert gradcheck(lambda a, b: a * b.exp(), (x, x))
    assert gradcheck(lambda _: x.sin(), x)
    for other in (x.t()[::2], x * 2, leaf(0.5), leaf([])):
        assert gradcheck(torch.sin, other)


WRONG = {
    "factor": lambda grad, x: 2.01 * grad * x,
    "order": lambda grad, x: 2 * (grad * x)[[1, 0, 2]],
    "one element": lambda grad, x: grad * x * const([2, 2, 0]),
    "missing": lambda grad, x: None,
    "nan": lambda grad, x: grad * math.nan,
    "gradient ignored": lambda grad, x: 2 * x,
}


@both_speeds
@pytest.mark.parametrize("rule", WRONG.values(), ids=WRONG)
def test_wrong_gradients_fail(rule, fast_mode):
    x = leaf([1.0, 2.0, 3.0])
    with pytest.raises(GradcheckError, match="mismatch for output 0 with respect to input 0"):
        gradcheck(square_with(rule), x, fast_mode=fast_mode)
    assert gradcheck(square_with(rule), x, fast_mode=fast_mode, raise_exception=False) is False


@pytest.mark.beyond_torch
def test_backward_that_is_right_only_for_a_gradient_of_one_fails():
    with pytest.raises(GradcheckError, match=r"first d output\[0\] / d input\[0\]"):
        gradcheck(square_with(lambda grad, x: 2 * x * grad * grad), leaf([1.0, 2.0]))


@both_speeds
def test_missing_conjugate_fails(fast_mode):
    z = random_leaf(2, complex=True)
    assert gradcheck(square_with(lambda grad, z: 2 * grad * z.conj()), z, fast_mode=fast_mode)
    for rule in (lambda grad, z: 2 * grad * z, lambda grad, z: 2 * (grad * z).conj()):
        with pytest.raises(GradcheckError, match="mismatch"):
            gradcheck(square_with(rule), z, fast_mode=fast_mode)


def test_tolerances_and_step_are_used():
    slightly_off, x = square_with(WRONG["factor"]), leaf([1.0])
    assert gradcheck(slightly_off, x, rtol=0.01)
    assert gradcheck(slightly_off, x, atol=0.02)
    assert not gradcheck(torch.exp, x, eps=0.5, raise_exception=False)


def test_fast_mode_calls_the_function_a_few_times():
    calls = []
    assert gradcheck(lambda x: calls.append(1) or x.sin(), random_leaf(5000), fast_mode=True)
    assert len(calls) < 10


@pytest.mark.beyond_torch
def test_fast_mode_reports_a_large_mismatch_without_the_jacobian():
    with pytest.raises(GradcheckError, match="random directions"):
        gradcheck(square_with(lambda grad, x: grad * x), random_leaf(4000), fast_mode=True)


def test_function_without_history_must_be_flat():
    assert gradcheck(lambda x: x.detach() * 0, leaf([1.0]))
    with pytest.raises(GradcheckError):
        gradcheck(lambda x: x.detach(), leaf([1.0]))


def test_nondeterministic_backward_needs_a_tolerance():
    count = itertools.count()
    noisy = square_with(lambda grad, x: grad * (2 * x + 1e-9 * next(count)))
    with pytest.raises(GradcheckError, match="not reentrant"):
        gradcheck(noisy, leaf([1.0]))
    assert gradcheck(noisy, leaf([1.0]), nondet_tol=1e-6)


def test_backward_must_be_multiplied_by_its_gradient():
    with pytest.raises(GradcheckError, match="not multiplied by grad_output"):
        gradcheck(square_with(lambda grad, x: 2 * grad * x + 1e-7), leaf([1.0]))


def test_undefined_gradient_must_mean_zero():
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        return x.clone()

    careless = function(forward, lambda ctx, grad: const([1.0]) if grad is None else grad)
    assert gradcheck(careless, leaf([1.0]), check_undefined_grad=False)
    with pytest.raises(GradcheckError, match="undefined"):
        gradcheck(careless, leaf([1.0]))


@both_speeds
def test_wrong_second_derivative_fails(fast_mode):
    first_order, x = square_with(lambda grad, x: 2 * grad * x.detach()), leaf([1.0, 2.0])
    assert gradcheck(first_order, x)
    with pytest.raises(GradcheckError, match="mismatch"):
        gradgradcheck(first_order, x, fast_mode=fast_mode)


@pytest.mark.beyond_torch
def test_one_gradient_without_history_fails_the_second_order():
    opaque = square_with(lambda grad, x: (2 * grad * x).detach())
    with pytest.raises(GradcheckError, match="does not require gradients"):
        gradgradcheck(lambda a, b: a.sin() + opaque(b), (leaf(1.0), leaf(2.0)))


def test_gradgradcheck_takes_or_makes_grad_outputs():
    seen = []
    spy = square_with(lambda grad, x: seen.append(grad) or 2 * grad * x)
    assert gradgradcheck(spy, leaf([1.0, 2.0]), leaf([3.0, 4.0]))
    check(seen[0], [3, 4])
    seen.clear()
    assert gradgradcheck(spy, leaf([1.0, 2.0]), gen_non_contig_grad_outputs=True)
    assert not seen[0].is_contiguous()


def test_unsuitable_inputs():
    with pytest.raises(ValueError, match="at least one input"):
        gradcheck(torch.sin, const([1.0]))
    with pytest.raises(RuntimeError, match="stride 0"):
        gradcheck(torch.sin, leaf([1.0]).expand(2))
    with pytest.warns(UserWarning, match="double precision"):
        assert gradcheck(torch.sin, torch.ones(1, requires_grad=True), eps=1e-2)


@pytest.mark.beyond_torch
def test_input_is_restored_when_the_function_raises():
    x = leaf([1.0])
    with pytest.raises(ZeroDivisionError):
        gradcheck(lambda x: x * (1 // int(x.item() == 1)), x)
    assert x.item() == 1


@pytest.mark.beyond_torch
@pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
def test_a_sparse_input_needs_masked(checker):
    vector = leaf([1.0, 0.0]).to_sparse()
    assert checker(torch.sin, vector, masked=True)
    with pytest.raises(NotImplementedError, match="masked"):
        checker(torch.sin, vector)


@pytest.mark.beyond_torch
@pytest.mark.parametrize("first", ["import cygrad.autograd.gradcheck", "cygrad.autograd.gradcheck"])
def test_gradcheck_is_a_function_and_a_module(first):
    program = f"""
import cygrad
{first}
from cygrad.autograd.gradcheck import GradcheckError, gradcheck, gradgradcheck
autograd = cygrad.autograd
assert (autograd.gradcheck, autograd.gradgradcheck) == (gradcheck, gradgradcheck)
assert autograd.gradcheck.GradcheckError is autograd.GradcheckError is GradcheckError
assert autograd.gradcheck(cygrad.sin, cygrad.ones(1).double().requires_grad_())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.beyond_torch
def test_a_function_that_returns_no_tensor_does_not_pass():
    with pytest.raises(TypeError, match="nothing to check"):
        torch.autograd.gradcheck(lambda x: x.sum().item(), leaf([1.0]))
