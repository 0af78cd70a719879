"""The arguments and results of the differentiating transforms, and their place in autograd."""

import collections
import itertools

import pytest

import cygrad as torch
from cygrad.func import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, linearize, vjp, vmap
from tests.autograd.helpers import const, in_thread, leaf, no_collector, watched
from tests.transforms.helpers import backward_gradient, close, differences, near, values

X, Y, V = values(3), values(3, seed=1), values(3, seed=2)
both_jacobians = pytest.mark.parametrize("jacobian", [jacrev, jacfwd])
Pair = collections.namedtuple("Pair", "first second")


def forward_derivative(f):
    return lambda x: jvp(f, (x,), (torch.ones_like(x),))[1]


DERIVATIVES = [grad, forward_derivative, jacrev, jacfwd]


def test_gradients_are_nested_as_the_arguments_are():
    def f(tree, unused, scale, *, shift):
        return (tree["a"] * tree["b"].first[0] * scale + shift).sum()

    tree = {"a": X, "b": Pair([Y], V)}
    by_unused, by_tree = grad(f, (-2, 0))(tree, X, 2, shift=1)
    close(by_tree, {"a": 2 * Y, "b": ([2 * X], 0 * V)})
    assert type(by_tree["b"]) is Pair
    close(by_unused, 0 * X)


def test_one_tensor_passed_twice_has_two_gradients():
    for x in (X, X.clone().requires_grad_()):
        close(grad(lambda a, b, x=x: (a * b * b * x).sum(), (0, 1))(x, x), (X**3, 2 * X**3))


def test_aux_comes_back_with_no_history():
    def f(x):
        return x.sin().sum(), {"double": 2 * x}

    found = [
        grad(f, has_aux=True)(X)[1],
        grad_and_value(f, has_aux=True)(X)[1][1],
        vjp(f, X, has_aux=True)[2],
        jvp(f, (X,), (V,), has_aux=True)[2],
        jacrev(f, has_aux=True)(X)[1],
        jacfwd(f, has_aux=True)(X)[1],
    ]
    for aux in found:
        close(aux, {"double": 2 * X})
        assert not aux["double"].requires_grad


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize("inner", [grad, jacrev, jacfwd])
def test_aux_is_differentiable_from_outside(outer, inner):
    aux_of = inner(lambda x: (x.sum(), x**3), has_aux=True)
    close(outer(lambda x: aux_of(x)[1])(X), torch.diag(3 * X * X))


def test_aux_that_is_a_view_follows_a_later_write():
    def f(x, w):
        buffer = torch.zeros(3, dtype=x.dtype)
        part = buffer[:2]
        buffer.copy_(x * w)
        return x.sum(), part

    close(
        backward_gradient(lambda w: grad(f, has_aux=True)(X, w)[1].sum(), Y), [*X[:2].tolist(), 0]
    )


@both_jacobians
def test_jacobian_blocks_go_by_result_and_then_by_argument(jacobian):
    def f(matrix, scalar):
        return {"vector": matrix.sin().sum(1) * scalar, "scalar": scalar**2, "constant": Y}

    matrix, scalar = values(2, 3), values()
    found = jacobian(f, (0, 1))(matrix, scalar)
    for key, (by_matrix, by_scalar) in found.items():
        near(by_matrix, differences(lambda m, key=key: f(m, scalar)[key], matrix))
        near(by_scalar, differences(lambda s, key=key: f(matrix, s)[key], scalar))


@both_jacobians
@pytest.mark.beyond_torch
def test_jacobian_of_nothing(jacobian):
    assert jacobian(lambda x: x[:0] * 2)(X).shape == (0, 3)
    assert jacobian(lambda x: x.sum() + Y)(X[:0]).shape == (3, 0)


@pytest.mark.parametrize("chunk_size", [1, 2, 4, 100])
def test_chunks_give_the_same_jacobian(chunk_size):
    def f(x):
        return torch.outer(x, x.sin()), x.prod()

    close(jacrev(f, chunk_size=chunk_size)(X), jacrev(f)(X))


def test_hessian_of_two_arguments():
    blocks = hessian(lambda a, b: (a * a * b).sum(), (0, 1))(X, Y)
    close(blocks, [[torch.diag(2 * Y), torch.diag(2 * X)], [torch.diag(2 * X), values(3, 3) * 0]])


def test_vjp_and_linearize_run_the_function_once_and_serve_many_times():
    calls = []

    def f(x):
        calls.append(x)
        return x.exp()

    for transform, unwrap in ((vjp, lambda found: found[0]), (linearize, lambda found: found)):
        value, derivative = transform(f, X)
        count = len(calls)
        close(value, X.exp())
        for v in (V, Y):
            close(unwrap(derivative(v)), v * X.exp())
        assert len(calls) == count


def test_complex_derivatives_follow_the_conjugate_convention():
    z, v = torch.complex(X, Y), torch.complex(V, X)
    close(jvp(torch.sin, (z,), (v,))[1], v * z.cos())
    close(linearize(torch.sin, z)[1](v), v * z.cos())
    close(vjp(torch.sin, z)[1](v)[0], v * z.cos().conj())
    close(grad(lambda z: z.abs().square().sum())(z), 2 * z)


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(DERIVATIVES, repeat=2)))
def test_perturbations_are_not_confused(outer, inner):
    one = const(1.0)
    close(outer(lambda x: x * inner(lambda y: x + y)(one))(one), 1)
    close(outer(lambda x: x * inner(lambda y: x * y)(x))(const(3.0)), 6)
    close(outer(lambda x: x * inner(lambda y: x)(x))(one), 0)
    close(outer(lambda x: inner(lambda y: y)(x) * x)(one), 1)


def test_fifth_derivative_by_alternating_modes():
    f = torch.sin
    for derivative in (grad, forward_derivative, grad, grad, forward_derivative):
        f = derivative(f)
    close(f(const(0.3)), const(0.3).cos())


@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_ordinary_backward_goes_through_a_transform(derivative):
    x, w = leaf(2.0), leaf(5.0)
    found = derivative(lambda x: w * x**3)(x)
    assert (x.grad, w.grad) == (None, None)
    found.backward()
    close([x.grad, w.grad], [60, 12])


@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_results_have_history_only_if_something_can_use_it(derivative):
    assert not derivative(torch.sin)(const(1.0)).requires_grad
    with torch.no_grad():
        found = derivative(lambda x: x**3)(leaf(2.0))
        assert not torch.is_grad_enabled()
    assert (found.item(), found.requires_grad) == (12, False)


def test_no_grad_inside_stops_gradients_but_not_tangents():
    def f(x):
        with torch.no_grad():
            factor = x * x
        return factor * x

    close(grad(f)(const(2.0)), 4)
    close(forward_derivative(f)(const(2.0)), 12)


@pytest.mark.parametrize("derivative", DERIVATIVES)
def test_detach_stops_every_level(derivative):
    close(derivative(derivative(lambda x: x.detach() * x * x))(const(3.0)), 6)


def test_transforms_work_in_inference_mode():
    with torch.inference_mode():
        x = X.clone()
        close(hessian(lambda x: (x**3).sum())(x), torch.diag(6 * X))
        close(vmap(grad(torch.sin))(x), X.cos())


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize(
    "call",
    [
        lambda f, x: vmap(f)(x),
        lambda f, x: jvp(f, (x,), (V.clone(),))[0],
        pytest.param(lambda f, x: vjp(f, x)[0], marks=pytest.mark.beyond_torch),
    ],
    ids=["vmap", "jvp", "vjp"],
)
def test_a_write_to_an_argument_is_seen_outside(outer, call):
    def f(x):
        y = x * 2
        part = y[1:]
        result = call(lambda a: a.sin_().exp_() * 3, y)
        return result * y + part.sum()

    near(outer(f)(X), differences(f, X))


@pytest.mark.beyond_torch
@pytest.mark.parametrize(
    "call", [lambda x: vmap(lambda a: a)(x), lambda x: jvp(lambda a: a, (x,), (V,))[0]]
)
def test_a_write_to_a_result_that_was_an_argument_has_right_gradients(call):
    def f(x):
        y = x * 2
        result = call(y)
        result.mul_(3)
        return (result * y).sum()

    x = X.clone().requires_grad_()
    value = f(x)
    close(torch.autograd.grad(value, x)[0] @ X, 2 * value.detach())  # It is quadratic.


@pytest.mark.beyond_torch
def test_a_write_that_two_aliases_would_disagree_on_is_refused():
    y = X.clone().requires_grad_() * 2
    with pytest.raises(RuntimeError, match="clone"):
        vmap(lambda a, b: a.mul_(2) + b)(y, y)
    with pytest.raises(RuntimeError, match="clone"):
        vmap(lambda a: y.mul_(2).sum() + a)(y)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (RuntimeError, "scalar", lambda: grad(torch.sin)(X)),
        (RuntimeError, "argnum", lambda: grad(torch.sum, 1)(X)),
        (RuntimeError, "unique", lambda: grad(torch.dot, (0, -2))(X, Y)),
        (RuntimeError, "argnums", lambda: grad(torch.sum, ())(X)),
        (RuntimeError, "has_aux", lambda: grad(torch.sum, has_aux=True)(X)),
        (RuntimeError, "floating", lambda: grad(torch.sum)(torch.arange(3))),
        (ValueError, "float", lambda: grad(lambda x: X.sum())(1.0)),
        (RuntimeError, "floating", lambda: vjp(torch.argmax, X)),
        (RuntimeError, "structure", lambda: vjp(torch.sin, X)[1]((V,))),
        (RuntimeError, "shape", lambda: vjp(torch.sin, X)[1](V[:2])),
        (RuntimeError, "tuple", lambda: jvp(torch.sin, X, V)),
        (RuntimeError, "structure", lambda: jvp(torch.sin, (X,), (V, V))),
        (RuntimeError, "size", lambda: jvp(torch.sin, (X,), (V[:2],))),
        (RuntimeError, "independent", lambda: jvp(lambda x: Y, (X,), (V,), strict=True)),
        (RuntimeError, "(?i)tensors", lambda: jvp(lambda x: 1.0, (X,), (V,))),
        (RuntimeError, "real", lambda: jacrev(torch.sin)(X * 1j)),
        (RuntimeError, "real", lambda: jacfwd(lambda x: x * 1j)(X)),
        (ValueError, "chunk_size", lambda: jacrev(torch.sin, chunk_size=0)(X)),
        (RuntimeError, "shape", lambda: linearize(torch.sin, X)[1](V[:2])),
    ],
)
def test_misuse_is_explained(error, message, call):
    with pytest.raises(error, match=message):
        call()


def test_an_exception_leaves_no_transform_running():
    with torch.no_grad():
        with pytest.raises(ZeroDivisionError):
            vmap(hessian(lambda x: 1 // 0))(X)
        assert not torch.is_grad_enabled()
    assert torch.rand(2).shape == (2,)
    close(hessian(torch.sin)(const(1.0)), -const(1.0).sin())


def test_another_thread_is_outside_the_transform():
    def f(x):
        assert len(in_thread(lambda: torch.rand(2).tolist())) == 2
        return x * in_thread(lambda: forward_derivative(torch.square)(const(2.0)))

    close(vmap(forward_derivative(f))(X), [4, 4, 4])


@pytest.mark.beyond_torch
@pytest.mark.parametrize("transform", [grad, jacfwd, hessian, vmap, lambda f: jacrev(jacfwd(f))])
def test_a_transform_frees_what_it_used_without_the_collector(transform):
    with no_collector():
        x, memory = watched([1.0, 2.0])
        transform(lambda x: (x.exp() * x).sum())(x)
        del x
        assert memory() is None
