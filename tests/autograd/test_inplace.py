"""In-place operators, assignment, out= and version counters."""

import operator

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import cases, check, const, leaf, random_leaf

WRITES = {
    "add_": lambda t, w: t.add_(w, alpha=2),
    "sub_": lambda t, w: t.sub_(w),
    "mul_": lambda t, w: t.mul_(w),
    "div_": lambda t, w: t.div_(w),
    "pow_": lambda t, w: t.pow_(3),
    "sin_": lambda t, w: t.sin_(),
    "exp_": lambda t, w: t.exp_(),
    "relu_": lambda t, w: t.relu_(),
    "clamp_": lambda t, w: t.clamp_(-0.3, 0.3),
    "copy_": lambda t, w: t.copy_(w),
    "fill_": lambda t, w: t.fill_(w[0]),
    "zero_": lambda t, w: t.zero_(),
    "masked_fill_": lambda t, w: t.masked_fill_(w > 0, 2.0),
    "+=": operator.iadd,
    "-=": operator.isub,
    "*=": operator.imul,
    "/=": operator.itruediv,
    "[row]": lambda t, w: t.__setitem__(0, w) or t,
    "[slice]": lambda t, w: t.__setitem__((..., slice(1, None)), w[:2]) or t,
    "[list]": lambda t, w: t.__setitem__([1, 0], w) or t,
    "[mask]": lambda t, w: t.__setitem__(t > 0, w[1]) or t,
    "[number]": lambda t, w: t.__setitem__((0, 1), 4.0) or t,
    "[leading ones]": lambda t, w: t.__setitem__(0, w[None, None]) or t,
    "accumulate": lambda t, w: t.index_put_((torch.tensor([1, 1]),), w, accumulate=True),
}
each_write = pytest.mark.parametrize("write", cases(WRITES))


def operand():
    return leaf([1.5, -0.7, 2.0])


@each_write
@pytest.mark.parametrize("through_view", [False, True])
def test_derivatives(write, through_view):
    def program(x, w):
        base = x.clone()
        write(base[1:] if through_view else base, w)
        return base * base

    assert torch.autograd.gradcheck(program, (random_leaf(3, 3), operand()))
    assert torch.autograd.gradgradcheck(program, (random_leaf(3, 3), operand()))


@each_write
def test_write_returns_its_target_and_invalidates_it(write):
    target = random_leaf(2, 3).clone()
    earlier = target.cos().sum()
    assert write(target, operand()) is target
    assert target._version == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        earlier.backward()


@each_write
def test_leaf_is_written_only_without_recording(write):
    x = random_leaf(2, 3)
    before = x.tolist()
    for target in (x, x[:]):
        with pytest.raises(RuntimeError, match="leaf"):
            write(target, operand())
    assert (x.tolist(), x._version) == (before, 0)
    with torch.no_grad():
        write(x, operand())
    assert (x.is_leaf, x.requires_grad, x.tolist() != before) == (True, True, True)


@pytest.mark.parametrize(
    "write",
    cases(
        {
            "add": lambda t: t.add_(t),
            "copy": lambda t: t.copy_(t),
            "other row": lambda t: t[0].add_(t[1]),
            "row to row": lambda t: t.__setitem__(0, t[1]),
            "augmented slice": lambda t: t.__setitem__(0, operator.imul(t[0], 3)),
            "augmented list": lambda t: t.__setitem__([0], operator.iadd(t[[0]], t[1])),
        }
    ),
)
def test_operand_that_aliases_the_target(write):
    def program(x):
        y = x.clone()
        write(y)
        return y

    assert torch.autograd.gradcheck(program, random_leaf(2, 2))


@pytest.mark.beyond_torch
def test_product_with_itself():
    x = leaf(3.0)
    y = x.clone()
    y.mul_(y).backward()
    check(x.grad, 6)


def test_only_what_a_needed_gradient_reads_is_checked():
    x, factor = leaf([1.0]), const([3.0])
    y = x + 0
    z = y * factor
    y.add_(1)
    z.sum().backward(retain_graph=True)
    check(x.grad, [3])
    factor.add_(1)
    with pytest.raises(RuntimeError, match="is at version 1; expected version 0"):
        z.sum().backward()


def test_saved_output_is_checked():
    y = leaf(1.0).exp()
    y.add_(1)
    with pytest.raises(RuntimeError, match="Exp"):
        y.backward()


@pytest.mark.beyond_torch
def test_errors_name_the_node_that_needed_the_tensor():
    x = leaf(1.0) + 0
    modified, released = x.sin(), x.cos()
    released.backward()
    x.add_(1)
    with pytest.raises(RuntimeError, match="SinBackward0"):
        modified.backward()
    with pytest.raises(RuntimeError, match="CosBackward0"):
        released.backward()


def test_saved_index_is_checked():
    index = torch.tensor([0])
    y = leaf([1.0, 2.0])[index]
    index.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()


def test_list_index_is_copied():
    x, index = leaf([1.0, 2.0]), [0]
    y = x[index]
    index[0] = 1
    y.sum().backward()
    check(x.grad, [1, 0])


def test_data_shares_memory_but_not_the_version():
    x = leaf([1.0])
    y = x * x
    x.data.mul_(5)
    assert (x._version, x.data.requires_grad, x.data._is_view()) == (0, False, False)
    y.sum().backward()
    check(x.grad, [10])


def test_refused_write_changes_nothing():
    target = torch.tensor([1, 2])
    for write in (lambda: target.mul_(0.5), lambda: target.add_(torch.ones(2, 2).long())):
        with pytest.raises(RuntimeError):
            write()
    assert target.tolist() == [1, 2]


def test_write_keeps_the_dtype_of_each_side():
    target, w = torch.ones(2), leaf([2.0])
    target.mul_(w).sum().backward()
    assert (target.dtype, w.grad.dtype, w.grad.tolist()) == (torch.float32, torch.float64, [2])


def test_integer_target_stays_a_constant():
    target = torch.tensor([0, 0])
    target.copy_(leaf([1.5, 2.5]))
    assert (target.tolist(), target.requires_grad) == ([1, 2], False)


def test_random_fill_cuts_the_gradient():
    x = leaf([1.0, 2.0])
    y = x + 0
    y[:1].normal_()
    y.sum().backward()
    check(x.grad, [0, 1])


def test_out_is_refused_where_a_gradient_would_be_lost():
    x, plain = leaf([1.0]), const([2.0])
    for source, out in ((x, plain), (plain, x), (plain, x + 0)):
        with pytest.raises(RuntimeError, match="out="):
            torch.mul(source, source, out=out)
    assert (x.tolist(), plain.tolist()) == ([1], [2])


def test_out_writes_in_place():
    x, base = leaf([3.0]), const([0.0, 0.0])
    out = base[1:]
    with torch.no_grad():
        assert torch.mul(x, x, out=out) is out
    assert (base.tolist(), base._version, base.requires_grad) == ([0, 9], 1, False)


def test_out_is_resized_and_cast():
    source, out = torch.ones(2), const([])
    torch.add(source, source, out=out)
    assert (out.tolist(), out.dtype) == ([2, 2], torch.float64)
    with pytest.warns(UserWarning, match="resized"):
        assert torch.sin(source[:1], out=out).shape == (1,)
    with pytest.raises(RuntimeError, match="cast"):
        torch.sin(source, out=torch.tensor([0, 0]))


@pytest.mark.beyond_torch
def test_volatile_spreads_from_a_view_to_its_base():
    base = leaf([1.0, 2.0]) + 0
    base[:1].mul_(torch.autograd.Variable(const(3.0), volatile=True))
    assert (base.volatile, base.requires_grad, base.tolist()) == (True, False, [3, 2])


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_unrecorded_write_still_invalidates_a_saved_tensor(mode):
    x = leaf([1.0, 2.0])
    square = (x * x).sum()
    with getattr(torch, mode)():
        x[0] = 5
    with pytest.raises(RuntimeError, match="in-?place"):
        square.backward()


def test_assigning_rows_into_a_constant_makes_it_differentiable():
    table = torch.zeros(3, 2, dtype=torch.float64)
    a, b = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    table[0] = a
    table[2] = 5 * b
    assert table.requires_grad
    assert not table.is_leaf
    table.sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([1, 1], [5, 5])


def test_writing_to_a_leaf_that_requires_grad_is_refused_before_the_write():
    x = leaf([1.0, 2.0])
    for write in (lambda: x.add_(1), lambda: x.__setitem__(0, 9), lambda: x[:1].zero_()):
        with pytest.raises(RuntimeError, match="leaf"):
            write()
    assert x.tolist() == [1, 2]


@pytest.mark.beyond_torch
def test_in_place_update_from_overlapping_memory():
    start = np.arange(12.0).reshape(3, 4)
    x, expected = torch.tensor(start), start.copy()
    x[:, 1:].add_(x[:, :-1])
    expected[:, 1:] += start[:, :-1]
    check(x, expected)
