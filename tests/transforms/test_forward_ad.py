"""Dual tensors made by hand."""

import copy

import pytest

import cygrad as torch
from cygrad.autograd.forward_ad import dual_level, make_dual, unpack_dual
from tests.autograd.helpers import cases
from tests.transforms.helpers import close, values

X, V = values(4), values(4, seed=1)


@pytest.fixture
def x():
    with dual_level():
        yield make_dual(X.clone(), V.clone())


def tangent(tensor):
    return unpack_dual(tensor).tangent


def test_a_tangent_lasts_as_long_as_its_level():
    with dual_level():
        y = make_dual(X, V).sin()
        primal, pushed = unpack_dual(y)
        assert tangent(X) is tangent(primal) is tangent(pushed) is None
    close([y, primal, pushed], [X.sin(), X.sin(), V * X.cos()])
    assert tangent(y) is None
    with dual_level():
        assert tangent(y * 2) is None


def test_a_dual_shares_memory_with_a_plain_primal():
    primal = X.clone()
    with dual_level():
        make_dual(primal, V.clone()).mul_(2)
        assert tangent(primal) is None
    close(primal, 2 * X)


@pytest.mark.beyond_torch
def test_a_write_leaves_the_given_tangent_alone():
    given = V.clone()
    with dual_level():
        close(tangent(make_dual(X.clone(), given).mul_(2)), 2 * V)
    close(given, V)


WRITES = {
    "dual": lambda primal, dual: dual.mul_(3),
    "primal": lambda primal, dual: primal.mul_(3),
    "unpacked": lambda primal, dual: unpack_dual(dual).primal.mul_(3),
    "views": lambda primal, dual: [dual[:1].mul_(3), dual[1:].view(1, 3).mul_(3)],
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_reaches_the_values_and_the_history_of_every_alias(name):
    source = X.clone().requires_grad_()
    primal = source * 2
    with dual_level():
        dual = make_dual(primal, V.clone())
        unpacked, part = unpack_dual(dual).primal, dual[2:]
        WRITES[name](primal, dual)
        assert tangent(primal) is tangent(unpacked) is tangent(unpacked[1:]) is None
        expected = V * (3 if name in ("dual", "views") else 1)
        close([tangent(dual), tangent(part)], [expected, expected[2:]])
        for each in (primal, dual, unpacked):
            close(each, 6 * X)
            close(torch.autograd.grad(each.sum(), source, retain_graph=True)[0], [6] * 4)


def test_a_constant_primal_joins_the_graph_with_its_dual():
    primal, weight = X.clone(), V.clone().requires_grad_()
    with dual_level():
        make_dual(primal, V.clone()).mul_(weight)
    close(torch.autograd.grad(primal.sum(), weight)[0], X)


def test_the_dual_of_a_leaf_is_written_to_as_the_leaf_is():
    source = X.clone().requires_grad_()
    with dual_level():
        dual = make_dual(source, V.clone())
        with pytest.raises(RuntimeError, match="leaf"):
            dual.mul_(2)
        with torch.no_grad():
            dual.mul_(2)
        close([source, tangent(dual)], [2 * X, 2 * V])


@pytest.mark.beyond_torch
def test_a_write_to_an_inner_dual_reaches_the_outer_tangent_of_its_primal(x):
    with dual_level():
        inner = make_dual(x, X.clone())
        inner[1:].mul_(3)
        scale = torch.tensor([1, 3, 3, 3])
        close(tangent(inner), scale * X)
        assert tangent(x) is None
    close([x, tangent(x), tangent(inner)], [scale * X, scale * V, scale * V])


@pytest.mark.beyond_torch
@pytest.mark.parametrize(
    "alias",
    cases(
        {
            "subclass": lambda x: x.as_subclass(type("Mine", (torch.Tensor,), {})),
            "reshaped in place": lambda x: x.view(4).unsqueeze_(0),
            "one of many": lambda x: x.split(4)[0],
            "function": type(torch.autograd.Function)(
                "Same",
                (torch.autograd.Function,),
                {"forward": lambda ctx, x: x, "jvp": lambda ctx, v: v.view_as(v)},
            ).apply,
            "vmap": torch.vmap(lambda x: x),
        }
    ),
)
def test_every_kind_of_view_of_a_dual_follows_its_tangent(x, alias):
    view = alias(x)
    x.mul_(2)
    close(tangent(view).flatten(), 2 * V)


def test_the_tangent_of_a_view_is_a_view_of_the_tangent(x):
    view = x[:2]
    x.mul_(2)
    tangent(view).zero_()
    close(tangent(x), torch.cat([0 * V[:2], 2 * V[2:]]))


@pytest.mark.parametrize("func", cases({"add": lambda x: x + 1, "frac": torch.frac}))
def test_a_new_value_has_a_tangent_of_its_own(x, func):
    direction = V.clone()
    tangent(func(x)).zero_()
    torch.func.jvp(func, (X,), (direction,))[1].zero_()
    close([tangent(x), direction], [V, V])


@pytest.mark.beyond_torch
def test_a_real_primal_refuses_a_complex_tangent(x):
    with pytest.raises(ValueError, match="complex tangent"):
        make_dual(X, V * 1j)


def test_jvp_reads_only_what_was_saved_for_it(x):
    seen = []

    class Saving(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, for_forward):
            ctx.save_for_backward(x, x)
            if for_forward:
                ctx.save_for_forward(V)
            return x.clone()

        @staticmethod
        def jvp(ctx, direction, _):
            seen.append([each is V for each in ctx.saved_tensors])
            return direction.clone()

    tracked = x * X.clone().requires_grad_()
    results = [Saving.apply(tracked, flag) for flag in (False, True)]
    assert seen == [[], [True]]
    assert [len(each.grad_fn.saved_tensors) for each in results] == [2, 2]


def test_a_dual_prints_its_tangent():
    with dual_level():
        dual = make_dual(torch.ones(2, requires_grad=True), torch.tensor([2.0, 3.0]))
        assert repr(dual) == "tensor([1., 1.], grad_fn=<ViewBackward0>, tangent=tensor([2., 3.]))"
        assert repr(dual.detach()) == "tensor([1., 1.])"
        assert repr(make_dual(torch.tensor(1.0), torch.tensor(2.0))) == "tensor(1., tangent=2.0)"
    assert "tangent" not in repr(dual)


CONSTANTS = {
    "detach": lambda x: x.detach(),
    "detach_": lambda x: x.clone().detach_(),
    "data": lambda x: x.data,
    "comparison": lambda x: x > 0,
    "integers": lambda x: x.long(),
    "indices": lambda x: x.sort().indices,
    "zeros_like": torch.zeros_like,
    "tensor": lambda x: torch.tensor(x.tolist()),
}


@pytest.mark.parametrize("constant", cases(CONSTANTS, ["detach_"]))
def test_constants_have_no_tangent(x, constant):
    assert tangent(constant(x)) is None


OVERWRITES = {
    "zero_": lambda x: x.zero_(),
    "fill_": lambda x: x.fill_(2),
    "copy_": lambda x: x.copy_(V),
    "copy_ of integers": lambda x: x.copy_(torch.arange(len(x))),
    "uniform_": lambda x: x.uniform_(),
    "normal_": lambda x: x.normal_(),
    "bernoulli_": lambda x: x.bernoulli_(0.5),
    "random_": lambda x: x.random_(5),
    "floor_": lambda x: x.floor_(),
    "sign_": lambda x: x.sign_(),
    "gt_": lambda x: x.gt_(0),
    "index_fill_": lambda x: x.index_fill_(0, torch.arange(4), 1.0),
    "out": lambda x: torch.sin(V, out=x),
}


@pytest.mark.parametrize("overwrite", cases(OVERWRITES, ["out"]))
def test_an_overwritten_value_loses_its_tangent(x, overwrite):
    whole = torch.cat([x, x])
    overwrite(x)
    overwrite(whole[4:])
    assert tangent(x) is None or not tangent(x).any()
    close(tangent(whole), torch.cat([V, 0 * V]))


LOSSES = {
    "set_": lambda x: x.set_(V),
    "source of set_": lambda x: V.clone().set_(x),
    "resize_": lambda x: x.resize_(2),
    "deepcopy": copy.deepcopy,
    "full": lambda x: torch.full((2,), x[0]),
    "linspace": lambda x: torch.linspace(x[0], 1, 3),
    "alpha": lambda x: V.add(V, alpha=x[0]),
}


@pytest.mark.beyond_torch
@pytest.mark.parametrize("call", cases(LOSSES))
def test_what_would_lose_a_tangent_is_refused(x, call):
    with pytest.raises((RuntimeError, TypeError), match="detach|invalid combination"):
        call(x)


def test_a_tangent_has_the_dtype_and_shape_of_its_value(x):
    for y in (x.float(), x * 1j, x[0] * V.float(), x[0] + V, x.float() + V):
        assert (tangent(y).dtype, tangent(y).shape) == (y.dtype, y.shape)


def test_a_view_of_a_constant_gets_the_tangent_of_a_write(x):
    base = torch.zeros(2, 4, dtype=torch.float64)
    column = base[:, 1]
    base[1] = x
    close(tangent(column), [0, V[1].item()])
    close(tangent(base), torch.stack([0 * V, V]))


def test_backward_carries_tangents():
    source = X.clone().requires_grad_()
    with dual_level():
        y = (make_dual(source, V) ** 3).sum()
        (gradient,) = torch.autograd.grad(y, source)
        close(tangent(gradient), 6 * X * V)


def test_a_tangent_has_history_that_outlives_the_level():
    source, direction = X.clone().requires_grad_(), V.clone().requires_grad_()
    with dual_level():
        pushed = tangent(make_dual(source, direction).exp())
    close(torch.autograd.grad(pushed.sum(), (source, direction)), [V * X.exp(), X.exp()])


def test_no_grad_keeps_tangents_and_inference_mode_drops_them(x):
    with torch.no_grad():
        close(tangent(x * 2), 2 * V)
    with torch.inference_mode():
        y = x * 2
    assert tangent(y) is None


def test_misuse_is_explained(x):
    with pytest.raises(RuntimeError, match="size"):
        make_dual(X, V[:2])
    with pytest.raises(ValueError, match="floating"):
        make_dual(torch.arange(4), V)
    with pytest.raises(RuntimeError, match="forward gradient"):
        make_dual(X, x)


def test_a_dual_needs_a_level():
    with pytest.raises(RuntimeError, match="level"):
        make_dual(X, V)


@pytest.mark.beyond_torch
def test_levels_nest(x):
    with dual_level():
        y = make_dual(x, V) ** 3
        with pytest.raises(RuntimeError, match="later level"):
            unpack_dual(y, level=0)
        with pytest.raises(RuntimeError, match="later level"):
            make_dual(X, make_dual(X, V), level=0)
        first = tangent(y)
    close(tangent(first), 6 * X * V * V)
