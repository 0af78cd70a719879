"""autograd.functional, against derivatives worked out on paper."""

import functools

import numpy as np
import pytest

import cygrad as torch
from cygrad.autograd.functional import hessian, hvp, jacobian, jvp, vhp, vjp
from tests.autograd.helpers import check, const, function, leaf

A = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
X, V = np.array([0.5, -1.0]), np.array([2.0, 3.0])
JACOBIAN = np.cos(A @ X)[:, None] * A
HESSIAN = A.T @ (-np.sin(A @ X)[:, None] * A)


def vector_valued(x):
    return (const(A) @ x).sin()


def scalar_valued(x):
    return vector_valued(x).sum()


CALLS = {
    "vjp": (lambda f, x, **k: vjp(f, x, **k)[1], JACOBIAN.sum(0)),
    "jvp": (lambda f, x, **k: jvp(f, x, const(V), **k)[1], JACOBIAN.sum(0) @ V),
    "jacobian": (jacobian, JACOBIAN.sum(0)),
    "hessian": (hessian, HESSIAN),
    "hvp": (lambda f, x, **k: hvp(f, x, const(V), **k)[1], HESSIAN @ V),
    "vhp": (lambda f, x, **k: vhp(f, x, const(V), **k)[1], V @ HESSIAN),
}
each_call = pytest.mark.parametrize(("call", "expected"), CALLS.values(), ids=CALLS)


@each_call
@pytest.mark.parametrize("recording", [False, True])
def test_result_has_no_history_and_the_input_is_untouched(call, expected, recording):
    x = leaf(X)
    with torch.set_grad_enabled(recording):
        result = call(scalar_valued, x, strict=True)
    check(result, expected)
    assert (result.requires_grad, x.grad) == (False, None)


@each_call
def test_result_is_differentiable_on_request(call, expected):
    differentiable = functools.partial(call, scalar_valued, create_graph=True)
    assert torch.autograd.gradcheck(differentiable, leaf(X))


@each_call
def test_constant_function_gives_zeros_unless_strict(call, expected):
    for constant in (lambda x: const(1.0), lambda x: leaf(1.0) * 2):
        check(call(constant, const(X)), np.zeros_like(expected))
        with pytest.raises(RuntimeError, match="strict"):
            call(constant, const(X), strict=True)


@each_call
def test_only_tensors_and_tuples_of_them_are_taken(call, expected):
    with pytest.raises(TypeError, match="Tensor or a tuple"):
        call(scalar_valued, [const(X)])
    with pytest.raises(TypeError, match="Tensor or a tuple"):
        call(lambda x: 1.0, const(X))


def test_vector_valued_function():
    check(jacobian(vector_valued, const(X)), JACOBIAN)
    value, pulled = vjp(vector_valued, const(X), const([1, 2, 3]))
    check(value, np.sin(A @ X))
    check(pulled, [1, 2, 3] @ JACOBIAN)
    check(jvp(vector_valued, const(X), const(V))[1], JACOBIAN @ V)
    assert not value.requires_grad


def test_results_are_nested_like_outputs_then_inputs():
    a, b = const([[1.0, 2.0]]), const(3.0)
    (ya, yb), (za, zb) = jacobian(lambda a, b: (a * b, b * b), (a, b))
    check(ya, 3 * np.eye(2).reshape(1, 2, 1, 2))
    check(yb, [[1, 2]])
    check(za, [[0, 0]])
    check(zb, 6)
    (aa, ab), (ba, bb) = hessian(lambda a, b: (a * b * b).sum(), (a, b))
    check(aa, np.zeros((1, 2, 1, 2)))
    check(ab, [[6, 6]])
    check(ba, [[6, 6]])
    check(bb, 6)
    _, (tangent, constant) = jvp(lambda a, b: (a * b, a.detach()), (a, b), (a, b))
    check(tangent, [[6, 12]])
    check(constant, [[0, 0]])


@pytest.mark.parametrize("create_graph", [False, True])
def test_tensor_passed_twice_counts_as_two_inputs(create_graph):
    x = leaf(3.0)
    partials = jacobian(lambda a, b: a * b * b, (x, x), create_graph=create_graph)
    assert [partial.item() for partial in partials] == [9, 18]


def test_hvp_and_vhp_differ_when_the_second_derivative_is_not_symmetric():
    matrix = const([[1.0, 2.0], [0.0, 1.0]])

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sum()

    skewed = function(forward, lambda ctx, grad: grad * (matrix @ ctx.saved_tensors[0]))
    check(hvp(skewed, const(X), const(V))[1], [8, 3])
    check(vhp(skewed, const(X), const(V))[1], [2, 7])


def test_complex_jvp_is_the_directional_derivative():
    z, v = torch.tensor(np.array([1 + 2j])), torch.tensor(np.array([3 - 1j]))
    check(jvp(lambda z: z * z, z, v)[1], [2 * (1 + 2j) * (3 - 1j)])
    with pytest.raises(RuntimeError, match="real"):
        jacobian(lambda z: z * z, z)


@pytest.mark.beyond_torch
def test_jacobian_of_an_empty_output():
    assert jacobian(lambda x: x[:0], const(X)).shape == (0, 2)


def test_strict_refuses_derivatives_that_are_constant():
    check(hessian(lambda x: x.sum(), const(X)), np.zeros((2, 2)))
    with pytest.raises(RuntimeError, match="independent"):
        hessian(lambda x: x.sum(), const(X), strict=True)
    with pytest.raises(RuntimeError, match="independent"):
        jacobian(lambda x: x * 2, leaf(X), create_graph=True, strict=True)


@pytest.mark.parametrize("product", [vjp, jvp])
@pytest.mark.parametrize("v", [None, [[1.0]], [X, X]], ids=["missing", "shape", "count"])
def test_wrong_vector_is_refused(product, v):
    with pytest.raises(RuntimeError, match=r"\bv\b"):
        product(torch.sin, const(X), v and tuple(map(const, v)))


def test_hessian_needs_a_scalar():
    for func in (vector_valued, lambda x: (x.sum(),)):
        with pytest.raises(RuntimeError, match="single"):
            hessian(func, const(X))


@pytest.mark.parametrize("call", [jacobian, hessian])
def test_options_that_do_not_go_together_are_refused(call):
    with pytest.raises(NotImplementedError, match="vectorize"):
        call(scalar_valued, const(X), False, False, False, "forward-mode")
    with pytest.raises(RuntimeError, match="strict"):
        call(scalar_valued, const(X), strict=True, vectorize=True)
