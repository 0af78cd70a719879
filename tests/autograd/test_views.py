"""Views: what they share, and the rules for writing through them."""

import pytest

import cygrad as torch
from tests.autograd.helpers import cases, check, const, leaf, random_leaf

VIEWS = {
    "view": lambda t: t.view(3, 2),
    "reshape": lambda t: t.reshape(6),
    "flatten": lambda t: t.flatten(),
    "t": lambda t: t.t(),
    "permute": lambda t: t.permute(1, 0),
    "select": lambda t: t[1],
    "element": lambda t: t[1, -1],
    "slice": lambda t: t[:, ::2],
    "reversed": lambda t: t[::-1, 2:0:-1],
    "empty": lambda t: t[:, 1:1],
    "ellipsis": lambda t: t[...],
    "narrow": lambda t: t.narrow(1, 1, 2),
    "unsqueeze": lambda t: t.unsqueeze(1),
    "squeeze": lambda t: t[:1].squeeze(),
    "diagonal": lambda t: t.diagonal(1),
    "expand": lambda t: t.expand(1, 2, 3),
    "row of expand": lambda t: t.expand(4, 2, 3)[2],
    "as_strided": lambda t: t.as_strided((2, 2), (1, 2), 1),
    "chain": lambda t: t.t()[1:].unsqueeze(0)[..., 1],
}
each_view = pytest.mark.parametrize("take", cases(VIEWS, beyond_torch=["reversed"]))
MANY = {
    "unbind": lambda t: t.unbind(),
    "chunk": lambda t: t.chunk(2),
    "split": lambda t: t.split(1),
}


@each_view
def test_view_shares_its_root_base_and_version(take):
    base = random_leaf(2, 3).detach().clone()
    view = take(base)
    assert (view._is_view(), base._is_view(), base._base) == (True, False, None)
    assert view._base is base
    view.fill_(7)
    assert (base == 7).sum().item() == view.numel()
    assert base._version == view._version == 1


@each_view
@pytest.mark.parametrize("target", ["view", "base"])
@pytest.mark.parametrize("tracked_base", [False, True])
def test_write_is_differentiated_through_every_alias(take, target, tracked_base):
    def program(x, w):
        base = x.clone()
        view, sibling = take(base), base[1]
        (view if target == "view" else base).mul_(w)
        return base * base, view * view, sibling * sibling

    inputs = random_leaf(2, 3).detach().requires_grad_(tracked_base), leaf(1.5)
    assert torch.autograd.gradcheck(program, inputs)
    assert torch.autograd.gradgradcheck(program, inputs)


@pytest.mark.parametrize(
    "arrange",
    cases(
        {
            "transposed": lambda t: t.t(),
            "offset and gaps": lambda t: t[1:, 1::2],
            "reversed": lambda t: t[::-1, ::-2],
        },
        beyond_torch=["reversed"],
    ),
)
def test_write_to_a_view_of_a_base_that_is_not_contiguous(arrange):
    def program(w):
        base = arrange(torch.arange(16.0).double().view(4, 4)).detach()
        column = base[:, 1]
        base[1:].mul_(w)
        return base, column

    assert torch.autograd.gradcheck(program, leaf(1.5))


def test_nodes_after_a_write():
    base = leaf([1.0, 2.0]) + 0
    view = base[:1]
    before = view.grad_fn
    view.mul_(2)
    assert type(base.grad_fn).__name__ == "CopySlices"
    assert view.grad_fn is view.grad_fn is not before
    assert view.grad_fn.next_functions[0][0] is base.grad_fn


def test_use_before_a_write_keeps_the_old_history():
    x = leaf([1.0, 2.0])
    base = x + 0
    view = base[:1]
    early = view + 0
    base.mul_(10)
    (early + view).sum().backward()
    check(x.grad, [11, 0])


def test_view_of_a_constant_joins_the_graph_with_its_base():
    base, w = const([0.0, 0.0]), leaf(3.0)
    sibling = base[1:]
    base[1].add_(w)
    assert (sibling.requires_grad, sibling.is_leaf) == (True, False)
    sibling.sum().backward()
    check(w.grad, 1)


def test_view_of_a_leaf_survives_an_unrecorded_update():
    x = leaf([1.0, 2.0])
    view = x[1:]
    with torch.no_grad():
        x.mul_(2)
        view.add_(1)
    (view * view).sum().backward()
    check(x.grad, [0, 10])
    assert x.is_leaf


def test_view_of_a_constant_can_be_a_leaf():
    base = const([1.0, 2.0])
    view = base[1:].requires_grad_()
    (view[0] * 3).backward()
    assert (view.is_leaf, view.grad.tolist(), base.requires_grad) == (True, [3], False)
    with pytest.raises(RuntimeError, match="leaf"):
        view.mul_(2)


@pytest.mark.beyond_torch
def test_leaf_view_of_a_constant_survives_an_unrecorded_update():
    view = const([1.0, 2.0])[1:].requires_grad_()
    inner = view[:1]
    with torch.no_grad():
        view.mul_(2)
    (inner * 3 + view).sum().backward()
    assert view.is_leaf
    check(view.grad, [4])


@pytest.mark.parametrize("split", cases(MANY))
def test_one_of_many_views_cannot_be_rewritten(split):
    base = leaf([[1.0], [2.0]]) + 0
    first, second = split(base)
    for target in (first, first[:1]):
        with pytest.raises(RuntimeError, match="multiple views"):
            target.mul_(2)
    check(base, [[1], [2]])
    base.mul_(2)
    with pytest.raises(RuntimeError, match="multiple views"):
        second.sum()


@pytest.mark.parametrize("split", cases(MANY))
def test_one_of_many_views_of_a_constant_takes_only_constants(split):
    base = const([[1.0], [2.0]])
    first, _ = split(base)
    first.mul_(5)
    check(base, [[5], [2]])
    with pytest.raises(RuntimeError, match="multiple views"):
        first.mul_(leaf(2.0))


@pytest.mark.parametrize(
    ("mode", "word"), [("no_grad", "no_grad"), ("inference_mode", "inference")]
)
def test_view_made_without_recording_cannot_be_written_while_recording(mode, word):
    base = leaf([1.0, 2.0]) + 0
    with getattr(torch, mode)():
        view = base[:1]
    assert (view.requires_grad, view.grad_fn, view.is_inference()) == (True, None, False)
    with pytest.raises(RuntimeError, match=word):
        view.mul_(2)
    with torch.no_grad():
        view.mul_(2)
    check(base, [2, 2])


def test_view_made_without_recording_passes_no_gradient():
    x, w = leaf([1.0, 2.0]), leaf(1.0)
    base = x + 0
    with torch.no_grad():
        view = base[1:]
    (view * w).sum().backward()
    assert (x.grad, w.grad.item()) == (None, 2)
    base.mul_(2)
    with pytest.raises(RuntimeError, match="no_grad"):
        view * w


def test_detached_tensor_is_no_view_and_has_its_own_history():
    base, w = leaf([1.0, 2.0]) + 0, leaf(2.0)
    node, detached = base.grad_fn, base[:1].detach()
    assert not detached._is_view()
    detached.mul_(w).sum().backward()
    assert (base.grad_fn is node, base.tolist(), w.grad.item()) == (True, [2, 2], 1)


def test_detach_in_place():
    x = leaf([1.0, 2.0])
    y = x * 2
    earlier = y.sum()
    with pytest.raises(RuntimeError, match="view"):
        y[:1].detach_()
    assert y.detach_() is y
    assert (y.requires_grad, y.grad_fn) == (False, None)
    earlier.backward()
    check(x.grad, [2, 2])


def test_copies_are_not_views_and_no_ops_return_their_input():
    x = random_leaf(2, 3).clone()
    for copied in (x.t().contiguous(), x[[0]], x[x > 0], x.clone(), x.float(), x.t().reshape(6)):
        copied.zero_()
    assert x._version == 0
    assert x.contiguous() is x.double() is x.to("cpu") is x


def test_write_to_repeated_elements_is_refused():
    base = leaf([1.0]) + 0
    with pytest.raises(RuntimeError, match="memory location"):
        base.expand(3).add_(1)
    check(base, [1])


def test_overlapping_views_are_differentiable():
    assert torch.autograd.gradcheck(lambda x: x.as_strided((3, 2), (1, 1)), random_leaf(5))
    assert torch.autograd.gradcheck(lambda x: x[2:].as_strided((2,), (2,)), random_leaf(5))


@pytest.mark.parametrize("part", ["real", "imag"])
def test_write_to_one_part_of_a_complex_tensor(part):
    def program(z, w):
        z = z.clone()
        view = getattr(z, part)
        view[1:].mul_(w)
        return z * z, view

    assert torch.autograd.gradcheck(program, (random_leaf(2, complex=True), leaf(1.5)))


@pytest.mark.parametrize(
    "change",
    cases(
        {
            "t_": lambda t: t.t_(),
            "transpose_": lambda t: t.transpose_(0, 1),
            "unsqueeze_": lambda t: t.unsqueeze_(0),
            "squeeze_": lambda t: t.unsqueeze_(0).squeeze_(),
        }
    ),
)
@pytest.mark.parametrize("of_view", [False, True])
def test_layout_changed_in_place(change, of_view):
    def program(x):
        base = x.clone()
        target = base[:, 1:] if of_view else base
        assert change(target) is target
        return target.mul_(2), base.sin()

    assert torch.autograd.gradcheck(program, random_leaf(2, 3))


def test_in_place_change_of_a_view_reaches_its_base_and_siblings():
    x, factor = leaf([[1, 2], [3, 4]]), leaf(5)
    base = x.clone()
    top_row = base[0]
    base.t()[1].mul_(factor)
    (base.sum() + 10 * top_row.sum()).backward()
    check(x.grad, [[11, 55], [1, 5]])
    check(factor.grad, 26)


def test_overwriting_a_saved_value_through_a_view_is_an_error():
    x = leaf([1, 2])
    y = x.clone()
    needs_y, does_not = (y[:1] ** 2).sum(), (y + 1).sum()
    y.view(2, 1)[0] = 9
    with pytest.raises(RuntimeError, match="inplace operation"):
        needs_y.backward()
    does_not.backward()
    check(x.grad, [1, 1])


@pytest.mark.beyond_torch
def test_view_replay_is_off_and_cannot_be_switched_on():
    with torch.autograd._force_original_view_tracking(False):
        assert not torch.autograd.is_view_replay_enabled()
    with pytest.raises(NotImplementedError, match="replayed"):
        torch.autograd._force_original_view_tracking(True)
