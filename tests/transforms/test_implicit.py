import gc
import itertools
import weakref

import pytest

import cygrad
from cygrad import func
from cygrad.autograd import grad, gradcheck, gradgradcheck
from cygrad.linalg import LinAlgError
from cygrad.nn import functional as F
from cygrad.testing import assert_close


def ramp(*shape):
    count = cygrad.Size(shape).numel()
    return cygrad.linspace(1, 2, count, dtype=cygrad.float64).view(shape)


def explicit(a):
    return (a.flip(0) * a.sin() + 3) ** (1 / 3) + a[0]


def solved(a):
    scale = a.sin()  # It and `a`, from which it comes, are both closed over.
    return func.implicit(lambda x: (x - a[0]) ** 3 - a.flip(0) * scale - 3, explicit(a.detach()))


MODES = [func.jacrev, func.jacfwd]


@pytest.mark.parametrize(
    "transforms",
    [*(each for n in (1, 2, 3) for each in itertools.product(MODES, repeat=n)), (MODES * 3)[:5]],
)
def test_every_order_in_every_mix_of_modes(transforms):
    ours, wanted = (lambda a: solved(a).square() * a), (lambda a: explicit(a).square() * a)
    for transform in transforms:
        ours, wanted = transform(ours), transform(wanted)
    assert_close(ours(ramp(2)), wanted(ramp(2)))


def test_derivatives_with_respect_to_a_tangent():
    def pushed(f):
        return func.grad(lambda t: func.jvp(f, (ramp(2),), (t,))[1].square().sum())(ramp(2))

    assert_close(pushed(solved), pushed(explicit))


def test_repeated_backward_calls():
    a = ramp(3).requires_grad_()
    ours, wanted = solved(a), explicit(a)
    for _ in range(4):
        ours, wanted = (grad(y.sin().sum(), a, create_graph=True)[0] for y in (ours, wanted))
        assert_close(ours, wanted)


def test_batches():
    batch = ramp(4, 2)
    assert_close(*(func.vmap(func.jacrev(f))(batch) for f in (solved, explicit)))
    shared = [lambda a, f=f: func.vmap(lambda b: f(a * b))(batch).sum() for f in (solved, explicit)]
    assert_close(*(func.grad(each)(ramp(2)) for each in shared))
    assert_close(*(func.hessian(each)(ramp(2)) for each in shared))


@pytest.mark.parametrize("compiles", [False, True])
def test_steps_in_a_loop_whose_closure_changes(compiles):
    def implicit_steps(rate):
        u = ramp(2)
        for _ in range(3):
            u = func.implicit(lambda v: v + rate * v - u, (u / (1 + rate)).detach())  # noqa: B023
        return u.sum()

    run = cygrad.compile(implicit_steps) if compiles else implicit_steps
    for _ in range(5):
        rate = ramp(2).requires_grad_()
        calls = []
        rate.register_hook(calls.append)
        (slope,) = grad(run(rate), rate, create_graph=True)
        assert_close(slope, -3 * ramp(2) / (1 + rate) ** 4)
        assert_close(grad(slope.sum(), rate)[0], 12 * ramp(2) / (1 + rate) ** 5)
        assert len(calls) == 2


def test_nested_and_complex_solutions():
    def roots(a, b):
        guess = {"z": a.detach().sqrt(), "r": (a.abs().sqrt() * b).detach()}
        found = func.implicit(lambda s: (s["z"] ** 2 - a, s["r"] - s["z"].abs() * b), guess)
        return found["z"], found["r"]

    inputs = (ramp(2) + 1j).requires_grad_(), ramp(2).requires_grad_()
    assert gradcheck(roots, inputs, check_forward_ad=True)
    assert gradgradcheck(roots, inputs, fast_mode=True)


def test_a_minimum_and_a_residual_that_is_implicit_itself():
    def minimum(a):
        return func.implicit(func.grad(lambda x: (x.exp() - a * x).sum()), a.detach().log())

    def inverse(a):
        return func.implicit(lambda x: minimum(x) - a, a.detach().exp())

    for ours, wanted in ((minimum, cygrad.log), (inverse, cygrad.exp)):
        assert_close(*(func.jacrev(func.jacrev(f))(ramp(2)) for f in (ours, wanted)))


def second_difference(x):
    padded = F.pad(x, (1, 1))
    return 2 * x - padded[2:] - padded[:-2]


def test_a_large_system_needs_no_jacobian():
    truth = ramp(100_000).sin()  # The Jacobian would take 80 GB.

    def operator(x):
        return second_difference(x) + x**3 + 3 * x + x.roll(1)

    load = operator(truth).requires_grad_()
    (slope,) = grad(func.implicit(lambda x: operator(x) - load, truth), load, ramp(100_000))
    assert_close(func.vjp(operator, truth)[1](slope)[0], ramp(100_000), rtol=1e-12, atol=0)


@pytest.mark.parametrize("dtype", [cygrad.float32, cygrad.float64])
def test_iteration_gives_higher_derivatives_and_batches(dtype):
    def spread(function):
        return lambda a: function(a[0] * ramp(150).to(dtype) + a[1]).sum()

    point = ramp(2).to(dtype)
    assert_close(*(func.hessian(spread(f))(point) for f in (solved, explicit)), rtol=1e-4, atol=0)


@pytest.mark.parametrize(("n", "helped"), [(600, False), (50_000, True)])
def test_a_stiff_system(n, helped):
    load, places = cygrad.zeros(n, dtype=cygrad.float64, requires_grad=True), cygrad.arange(n)
    near = None
    if helped:
        indices = cygrad.stack([places.repeat(3), cygrad.cat([places, places - 1, places + 1]) % n])
        values = cygrad.tensor([2.0, -1, -1]).repeat_interleave(n) * (
            indices.diff(dim=0)[0].abs() < 2
        )
        near = cygrad.sparse_coo_tensor(indices, 1.5 * values)
    x = func.implicit(lambda x: second_difference(x) - load, load.detach(), jacobian=near)
    assert_close(
        grad(x.sum(), load)[0], (places + 1.0).double() * (n - places) / 2, rtol=1e-6, atol=0
    )


@pytest.mark.parametrize("n", [2, 50, 300, 5000])
@pytest.mark.parametrize(
    "operator", [lambda x: x * x, lambda x: 0.1 * (x - x.roll(1)), lambda x: x.detach()]
)
def test_a_singular_system_raises(n, operator):
    a = cygrad.zeros(n, dtype=cygrad.float64, requires_grad=True)
    with pytest.raises(LinAlgError, match="singular"):
        func.implicit(lambda x: operator(x) - a, a.detach()).sum().backward()


def test_units_do_not_make_a_system_singular():
    a, units = ramp(2).requires_grad_(), cygrad.tensor([1e-30, 1e30], dtype=cygrad.float64)
    x = func.implicit(lambda x: (x + 2 * x.flip(0) - 3 * a) * units, a.detach())
    assert_close(grad(x.sum(), a)[0], cygrad.ones_like(a))


def test_a_residual_may_use_sparse_tensors():
    stiffness, load = ramp(3).requires_grad_(), ramp(3)
    matrix = cygrad.sparse_coo_tensor([[0, 1, 2], [0, 1, 2]], stiffness * 2)
    func.implicit(lambda x: matrix @ x - load, cygrad.full_like(load, 0.5)).sum().backward()
    assert_close(stiffness.grad, -0.5 / load)


def test_history_only_where_something_needs_it():
    a = ramp(2).requires_grad_()
    assert not solved(a.detach()).requires_grad
    for mode in (cygrad.no_grad, cygrad.inference_mode):
        with mode():
            assert not solved(a).requires_grad
    with cygrad.no_grad():
        assert_close(*(func.jvp(f, (a,), (a,)) for f in (solved, explicit)))
    assert_close(
        grad(func.implicit(lambda x: x - 2 * a, 2 * a).sum(), a)[0], 2 * cygrad.ones_like(a)
    )


def test_the_graph_is_checked_and_freed_as_any_other():
    a, weight = ramp(2).requires_grad_(), ramp(2)
    loss = func.implicit(lambda x: x * weight - a, (a / weight).detach()).sum()  # noqa: F821
    weight += 1
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    loss = func.implicit(lambda x: x * weight - a, (a / weight).detach()).sum()  # noqa: F821
    seen = weakref.ref(weight)
    gc.disable()
    try:
        del weight
        loss.backward()
        assert seen() is None
    finally:
        gc.enable()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_bad_arguments():
    with pytest.raises(RuntimeError, match="has 1 real numbers, but the solution has 2"):
        func.implicit(lambda x: x.sum(), ramp(2))
    with pytest.raises(TypeError, match="floating-point"):
        func.implicit(lambda x: x, cygrad.arange(2))
    with pytest.raises(RuntimeError, match="does not fit"):
        func.implicit(lambda x: x, ramp(2), jacobian=cygrad.eye(3))


def test_backward_refuses_what_has_escaped_from_the_residual():
    a, kept = ramp(3).requires_grad_(), {}

    def residual(s):
        kept.update(outer=2 * a, inner=s * a)
        return s**3 - kept["outer"]

    root = func.implicit(residual, (2 * a.detach()) ** (1 / 3))
    assert_close(grad((root + kept["outer"]).sum(), a, retain_graph=True)[0], root / a / 3 + 2)
    loss = (root + kept["inner"]).sum()
    with pytest.raises(RuntimeError, match="inside the residual"):
        loss.backward()
    with pytest.raises(RuntimeError, match="inside the residual"):
        grad(loss, a)
