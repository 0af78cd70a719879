"""Graphs that are very long, very wide or deeply nested."""

import cygrad as torch
from tests.autograd.helpers import leaf, watched_leaf
from tests.isolation import isolated


def million_op_chain(x):
    half = torch.tensor(0.5, dtype=torch.float64)
    for _ in range(500_000):
        x = (x + x) * half
    return x


@isolated
def test_backward_through_a_million_operations():
    x = leaf(3)
    million_op_chain(x).backward()
    assert x.grad.item() == 1


@isolated
def test_dropping_a_million_operations_without_backward():
    x, memory = watched_leaf()
    end = million_op_chain(x)
    del x
    assert end.grad_fn is not None
    del end
    assert memory() is None


@isolated
def test_one_tensor_with_a_hundred_thousand_consumers():
    x = leaf(1)
    hub = x * 2
    sum(hub * k for k in range(100_000)).backward()
    assert x.grad.item() == 100_000 * 99_999


@isolated
def test_cat_of_fifty_thousand_tensors():
    parts = [leaf([k]) for k in range(50_000)]
    joined = torch.cat(parts)
    (joined * joined).sum().backward()
    assert [part.grad.item() for part in parts] == list(range(0, 100_000, 2))


@isolated
def test_backward_nested_two_hundred_deep():
    class Nested(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, depth):
            ctx.depth = depth
            return x * (depth + 1)

        @staticmethod
        def backward(ctx, grad):
            return grad * (1 + (slope(ctx.depth - 1) if ctx.depth else 0)), None

    def slope(depth):
        with torch.enable_grad():
            x = leaf(1)
            Nested.apply(x, depth).backward()
        return x.grad.item()

    assert slope(200) == 201
    assert torch.is_grad_enabled()
    assert slope(20) == 21
