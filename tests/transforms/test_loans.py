"""Writes to memory that a transformed function shares with its caller."""

import pytest

import cygrad as torch
from cygrad._core.transforms.lending import lent
from cygrad.func import jvp, vjp, vmap
from tests.autograd.helpers import cases, check, const, leaf

TRANSFORMS = {
    "vmap": lambda f, x: vmap(f)(x),
    "jvp": lambda f, x: jvp(f, (x,), (torch.ones_like(x),))[0],
    "vjp": lambda f, x: vjp(f, x)[0],
}
transforms = pytest.mark.parametrize("transform", cases(TRANSFORMS))


@pytest.mark.beyond_torch
@transforms
@pytest.mark.parametrize(
    "body",
    cases(
        {
            "read after the write": lambda a, y: a.mul_(2) + y.sum(),
            "through a view": lambda a, y: a.mul_(2) + y[0],
            "in a list": lambda a, y: a.mul_(2) + torch.stack([y, y]).sum(),
            "written from outside": lambda a, y: (y.mul_(2), a + 0)[1],
        }
    ),
)
def test_a_write_to_what_is_also_captured_is_refused(transform, body):
    def outer(x):
        y = x * 1
        return transform(lambda a: body(a, y), y)

    with pytest.raises(RuntimeError, match="another way"):
        outer(leaf([1.0, 2.0]))
    with pytest.raises(RuntimeError, match="another way"):
        jvp(outer, (const([1.0, 2.0]),), (const([1.0, 1.0]),))
    assert not lent


@pytest.mark.beyond_torch
def test_a_captured_constant_that_the_write_brings_into_the_graph_is_refused():
    y, weight = const([1.0, 2.0]), leaf(3.0)
    with pytest.raises(RuntimeError, match="another way"):
        vmap(lambda a: a.mul_(weight) + y.sum())(y)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda a, y: y.sum() + a.mul_(2), [3, 1]),
        (lambda a, y: a.mul_(2) + y[1:].sum(), [2, 1]),
        (lambda a, y: a.mul_(2) + y.detach().sum(), [2, 0]),
    ],
    ids=["read before the write", "other memory", "detached"],
)
def test_a_harmless_capture_works(body, expected):
    x = leaf([1.0, 2.0])
    y = x * 1
    check(torch.autograd.grad(vmap(lambda a: body(a, y))(y[:1]).sum(), x)[0], expected)


def test_constants_may_be_written_and_captured():
    y = const([1.0, 2.0])
    check(vmap(lambda a: a.mul_(2) + y.sum())(y), [8, 10])


@transforms
@pytest.mark.parametrize("tracked", [False, True])
def test_a_view_of_an_argument_comes_back_as_one(transform, tracked):
    x, weight = const([[1.0, 2.0]]).requires_grad_(tracked), leaf(3.0)
    y = x * 1
    transform(lambda a: a[..., 1:], y).mul_(weight)
    y.sum().backward()
    check(y, [[1, 6]])
    check(weight.grad, 2)
    if tracked:
        check(x.grad, [[1, 3]])
