"""Custom functions under the transforms."""

import numpy as np
import pytest

import cygrad as torch
from cygrad.autograd import Function
from cygrad.autograd.forward_ad import dual_level, make_dual, unpack_dual
from cygrad.func import grad, hessian, jacfwd, jacrev, jvp, vjp, vmap
from tests.transforms.helpers import backward_gradient, close, looped, values

X, W, V = values(4, 3), values(3, seed=1), values(3, seed=2)


def wave(x, w):
    return (x * w).sin()


class Generated(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x, w):
        return wave(x, w)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx, grad):
        x, w = ctx.saved_tensors
        return grad * w * (x * w).cos(), grad * x * (x * w).cos()

    @staticmethod
    def jvp(ctx, x_t, w_t):
        x, w = ctx.saved_tensors
        return (x_t * w + x * w_t) * (x * w).cos()


class ByTransforms(Generated):
    """Its formulas start passes of their own, also after the `vmap` around it has ended."""

    @staticmethod
    def backward(ctx, grad):
        return vjp(wave, *ctx.saved_tensors)[1](grad)

    @staticmethod
    def jvp(ctx, *tangents):
        return jvp(wave, ctx.saved_tensors, tangents)[1]


class NumpyProduct(Function):
    @staticmethod
    def forward(a, b):
        return torch.from_numpy(np.asarray(a.detach().numpy() * b.detach().numpy()))

    setup_context = staticmethod(Generated.setup_context)

    @staticmethod
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        return NumpyProduct.apply(grad, b), NumpyProduct.apply(grad, a)

    @staticmethod
    def jvp(ctx, a_t, b_t):
        a, b = ctx.saved_tensors
        return NumpyProduct.apply(a_t, b) + NumpyProduct.apply(a, b_t)

    @staticmethod
    def vmap(info, in_dims, *args):
        whole = [
            x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
            for x, dim in zip(args, in_dims, strict=True)
        ]
        return NumpyProduct.apply(*whole).movedim(0, -1), -1


WAVES = {
    "generated": Generated.apply,
    "by transforms": ByTransforms.apply,
    "numpy": lambda x, w: NumpyProduct.apply(x, w).sin(),
}


def loss(f):
    return lambda w, x: f(x * w, w).square().sum()


def total(f):
    return lambda w: vmap(loss(f), (None, 0))(w, X).square().sum()


def total_gradient(f):
    return lambda w: vmap(grad(loss(f)), (None, 0))(w, X).square().sum()


NESTS = {
    "vmap": lambda f: vmap(f, (0, None))(X, W),
    "vmap vmap": lambda f: vmap(vmap(f, (0, None)), (None, 1))(X, X.t()),
    "jacrev": lambda f: jacrev(f, (0, 1))(V, W),
    "jacfwd": lambda f: jacfwd(f, (0, 1))(V, W),
    "vmap grad": lambda f: vmap(grad(loss(f)), (None, 0))(W, X),
    "vmap jacfwd": lambda f: vmap(jacfwd(loss(f)), (None, 0))(W, X),
    "vmap hessian": lambda f: vmap(hessian(loss(f)), (None, 0))(W, X),
    "backward vmap": lambda f: backward_gradient(total(f), W),
    "jacfwd vmap": lambda f: jacfwd(total(f))(W),
    "hessian vmap": lambda f: hessian(total(f))(W),
    "jacrev jacrev vmap": lambda f: jacrev(jacrev(total(f)))(W),
    "jacrev jacfwd vmap": lambda f: jacrev(jacfwd(total(f)))(W),
    "jacfwd jacfwd": lambda f: jacfwd(jacfwd(loss(f)))(W, V),
    "grad vmap grad": lambda f: grad(total_gradient(f))(W),
    "hessian vmap grad": lambda f: hessian(total_gradient(f))(W),
}


@pytest.mark.parametrize("f", WAVES.values(), ids=WAVES)
@pytest.mark.parametrize("nest", NESTS.values(), ids=NESTS)
@pytest.mark.beyond_torch
def test_a_function_does_what_its_operators_do(nest, f):
    close(nest(f), nest(wave))


def custom(base=Function, **methods):
    members = {k: staticmethod(v) if callable(v) else v for k, v in methods.items()}
    return type(Function)("Custom", (base,), members).apply


def no_context(ctx, inputs, output):
    pass


def test_the_formulas_are_used_in_place_of_the_operators():
    f = custom(
        forward=lambda x: x * 2,
        setup_context=no_context,
        backward=lambda ctx, grad: grad * 3,
        jvp=lambda ctx, tangent: tangent * 5,
        vmap=lambda info, in_dims, x: (x * 2, in_dims[0]),
    )
    close(vmap(grad(f))(W), [3, 3, 3])
    close(vmap(jacfwd(f))(W), [5, 5, 5])


def test_the_rule_is_told_about_the_batch_and_skipped_without_one():
    seen = []

    def rule(info, in_dims, x, w, scale):
        seen.append((info.batch_size, info.randomness, in_dims, x.shape))
        return (x * scale, w), (0, None)

    f = custom(forward=lambda x, w, scale: (x * scale, w), setup_context=no_context, vmap=rule)
    close(vmap(lambda x: f(x, W, 2), randomness="same")(X), (2 * X, W.expand(4, 3)))
    vmap(lambda x: f(V, W, 2))(X)
    assert seen == [(4, "same", (0, None, None), (4, 3))]


def test_a_backward_that_cannot_be_batched_works_outside_vmap():
    f = custom(
        NumpyProduct,
        backward=lambda ctx, grad: (torch.from_numpy(grad.numpy() * 2), None),
        vmap=lambda info, in_dims, a, b: (f(a, b), 0),
    )
    close(backward_gradient(lambda x: vmap(f)(x, X).sum(), X), 0 * X + 2)


@pytest.mark.parametrize(
    ("error", "message", "methods"),
    [
        (RuntimeError, "vmap support", {}),
        (RuntimeError, "generate_vmap_rule", {"generate_vmap_rule": True, "vmap": print}),
        (RuntimeError, "two returns", {"vmap": lambda info, dims, x: x}),
        (RuntimeError, "out_dims", {"vmap": lambda info, dims, x: (x, (0, 0))}),
    ],
)
def test_a_missing_or_bad_rule_is_explained(error, message, methods):
    with pytest.raises(error, match=message):
        vmap(custom(forward=lambda x: x * 2, setup_context=no_context, **methods))(X)


@pytest.mark.beyond_torch
def test_a_rule_never_sums_gradients_that_belong_to_examples():
    w = W.clone().requires_grad_()
    with pytest.raises(RuntimeError, match="would sum"):
        vmap(lambda x: torch.autograd.grad(NumpyProduct.apply(x, w).sum(), w))(X)

    def pushed(x, v):
        with dual_level():
            return unpack_dual(NumpyProduct.apply(x, make_dual(W, v))).tangent

    with pytest.raises(RuntimeError, match="still batched"):
        vmap(pushed)(X, X)


def test_a_missing_or_bad_jvp_is_explained():
    with dual_level():
        x = make_dual(W, V)
        with pytest.raises(NotImplementedError, match="jvp"):
            custom(forward=lambda ctx, x: x * 2)(x)
        with pytest.raises(RuntimeError, match="invalid number"):
            custom(forward=lambda ctx, x: x * 2, jvp=lambda ctx, t: (t, t))(x)
        with pytest.raises(RuntimeError, match="shape|size"):
            custom(forward=lambda ctx, x: x * 2, jvp=lambda ctx, t: t[:2])(x)


@pytest.mark.parametrize("materialize", [True, False])
def test_what_jvp_gets_for_arguments_with_no_tangent(materialize):
    def forward(ctx, x, w, scale):
        assert unpack_dual(x).tangent is None
        ctx.set_materialize_grads(materialize)
        return x * w

    def push(ctx, x_t, w_t, scale_t):
        assert scale_t is None
        assert (w_t.tolist() == [0, 0, 0]) if materialize else w_t is None
        return x_t * W

    with dual_level():
        close(unpack_dual(custom(forward=forward, jvp=push)(make_dual(V, V), W, 2)).tangent, V * W)


@pytest.mark.beyond_torch
def test_a_non_differentiable_result_has_no_tangent():
    def forward(ctx, x):
        constants = x * 2, x[1:]
        ctx.mark_non_differentiable(*constants)
        return x * 3, *constants

    with dual_level():
        results = custom(forward=forward, jvp=lambda ctx, t: (t * 3, None, None))(make_dual(W, V))
        assert [unpack_dual(each).tangent is None for each in results] == [False, True, True]


def test_a_dirty_view_changes_the_tangent_of_its_base():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    double = custom(forward=forward, jvp=lambda ctx, tangent: tangent.mul_(2))
    with dual_level():
        x = make_dual(W.clone(), V.clone())
        shifted = x + 1
        double(x[1:])
        close(unpack_dual(x), [each * torch.tensor([1, 2, 2]) for each in (W, V)])
        close(unpack_dual(shifted).tangent, V)


@pytest.mark.beyond_torch
def test_saved_results_carry_higher_derivatives():
    def keep(ctx, inputs, output):
        ctx.save_for_backward(output)
        ctx.save_for_forward(output)

    def scaled(ctx, vector):
        return vector * ctx.saved_tensors[0]

    exp = custom(
        forward=lambda x: x.exp(),
        setup_context=keep,
        backward=scaled,
        jvp=scaled,
        generate_vmap_rule=True,
    )
    for outer in (jacrev, jacfwd):
        for inner in (jacrev, jacfwd):
            close(looped(outer(inner(exp)))(W), W.exp())
