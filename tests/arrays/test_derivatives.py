"""`grad` and its kin."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize

import cygrad as torch
import cygrad.numpy as cnp


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_results_are_plain_and_suit_scipy():
    x = np.linspace(-1, 1, 40)
    value, gradient = cnp.value_and_grad(rosenbrock)(x)
    assert (type(value), type(gradient), gradient.flags.writeable) == (np.float64, np.ndarray, True)
    np.testing.assert_allclose(gradient, scipy.optimize.rosen_der(x))
    np.testing.assert_allclose(cnp.hessian(rosenbrock)(x), scipy.optimize.rosen_hess(x))
    found = scipy.optimize.minimize(
        cnp.value_and_grad(rosenbrock), x[:3], jac=True, hess=cnp.hessian(rosenbrock),
        method="trust-exact",
    )  # fmt: skip
    np.testing.assert_allclose(found.x, 1, 1e-3)


def test_nested_arguments_and_argnums():
    def function(scale, parts, unused, *, shift):
        return scale * (parts["a"] * parts["b"][0]).sum() + parts["b"][1] + shift

    parts = {"a": np.array([1, 2], np.float32), "b": [3.0, 4]}
    scale, found, unused = cnp.grad(function, (0, 1, -1))(2.0, parts, np.ones(2), shift=1)
    assert (scale, found["b"], unused.tolist()) == (9, [6, 1], [0, 0])
    assert (found["a"].tolist(), found["a"].dtype) == ([6, 6], np.float32)


def test_jacobians_have_the_results_axes_first():
    matrix = np.arange(6.0).reshape(2, 3)
    found = cnp.jacobian(lambda x, s: {"y": s * (matrix @ x), "c": 1.0}, (0, 1))(np.ones(3), 2.0)
    assert [each.tolist() for each in found["y"]] == [(2 * matrix).tolist(), [3, 12]]
    assert [each.tolist() for each in found["c"]] == [[0, 0, 0], 0]
    assert cnp.jacobian(lambda x: x[x > 9])(np.ones(3)).shape == (0, 3)
    (xx, xy), (yx, yy) = cnp.hessian(lambda x, y: x**2 * y**3, (0, 1))(2.0, 1.0)
    assert (xx, xy, yx, yy) == (2, 12, 12, 24)


def test_derivatives_nest_without_confusion():
    assert cnp.grad(cnp.grad(cnp.grad(lambda x: x**4)))(2.0) == 48
    assert cnp.grad(lambda x: x * cnp.grad(lambda y: x + y)(x))(3.0) == 1
    assert cnp.grad(lambda x: cnp.grad(lambda y: x * y * y)(2.0))(3.0) == 4
    x = cnp.array(3.0, requires_grad=True)
    cnp.grad(lambda y: y**3)(x).backward()
    assert x.grad == 18
    cnp.grad(lambda y: x * y * y)(1.0).backward()
    assert x.grad == 20
    assert type(cnp.grad(np.sin)(1.0)) is np.float64


def test_it_works_under_no_grad_and_with_tensors_inside():
    layer = torch.nn.Linear(2, 1).double()
    with torch.no_grad():
        found = cnp.grad(lambda x: layer(x.tensor).sum())(np.ones(2))
    assert found.tolist() == layer.weight[0].tolist()
    assert layer.weight.grad is None
    assert cnp.grad(lambda x: (torch.ones(2) * x + x * torch.ones(2)).sum())(1.0) == 4


def test_the_transforms_of_tensors_see_through_arrays():
    def function(tensor):
        y = cnp.asarray(tensor) * 1
        y[0] = y[1] * y[2]
        y[1:] *= np.sin(y[:2])
        return y.tensor

    x = torch.tensor([[1.0, 2, 3], [4, 5, 6]], dtype=torch.float64)
    assert torch.equal(torch.vmap(function)(x), torch.stack([function(each) for each in x]))
    assert torch.allclose(torch.func.jacfwd(function)(x[0]), torch.func.jacrev(function)(x[0]))


def test_a_singular_matrix_raises_numpys_error():
    for function in (np.linalg.inv, np.linalg.cholesky, lambda a: np.linalg.solve(a, a[0])):
        with pytest.raises(np.linalg.LinAlgError):
            cnp.jacobian(function)(np.ones((2, 2)))


def test_has_aux():
    (value, aux), slope = cnp.value_and_grad(lambda x: (x * x, [x, "a"]), has_aux=True)(3.0)
    assert (value, aux, type(aux[0]), slope) == (9, [3, "a"], np.float64, 6)
    assert cnp.grad(lambda x: (x * x, None), has_aux=True)(3.0) == (6, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cnp.grad(np.sin)(np.ones(2)), "use jacobian"),
        (lambda: cnp.grad(lambda x: (x, x))(1.0), "has_aux"),
        (lambda: cnp.grad(lambda x: None)(1.0), "not NoneType"),
        (lambda: cnp.grad(lambda x: x * 1j)(1.0), "must be real"),
        (lambda: cnp.grad(np.sin, 1)(1.0), "argnums is 1"),
        (lambda: cnp.grad(np.sin, "x"), "argnums must be"),
        (lambda: cnp.grad(np.add, (1, -1))(1.0, 2.0), "twice"),
        (lambda: cnp.grad(np.sin)("text"), "not str"),
        (lambda: cnp.grad(np.sum)(np.ma.ones(2)), "not MaskedArray"),
        (lambda: cnp.grad(np.sin, has_aux=True)(1.0), "a pair"),
        (lambda: cnp.grad(1.0), "expected a function"),
    ],
)
def test_misuse(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_derivative_on_another_thread_keeps_what_it_closes_over():
    def outer(x):
        with ThreadPoolExecutor(1) as pool:
            unrelated = pool.submit(cnp.grad(np.sin), 0.0).result()
            assert type(unrelated) is np.float64
            return x + pool.submit(cnp.grad(lambda y: x * x * y), 1.0).result()

    assert cnp.grad(outer)(3.0) == 7


def test_a_derivative_inside_a_transform_keeps_what_it_closes_over():
    def square(t):
        return cnp.asarray(cnp.grad(lambda y: cnp.asarray(t) ** 2 * y)(1.0)).tensor

    def cube(t):
        return cnp.asarray(cnp.grad(lambda y: y**4 / 4)(cnp.asarray(t))).tensor

    x = torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
    assert torch.func.grad(lambda t: square(t) + t)(x) == 7
    assert torch.func.grad(lambda t: torch.no_grad()(square)(t) + t)(x) == 1
    for recording in (True, False):
        with torch.set_grad_enabled(recording):
            value, slope = torch.func.jvp(lambda t: square(t) + cube(t), (x,), (x / 3,))
        assert (value.item(), slope.item(), value.requires_grad) == (36, 33, recording)
