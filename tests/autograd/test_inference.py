"""Inference tensors have no history and no base, and change only inside their mode."""

import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf

RESHAPES = [
    lambda x: x.t_(),
    lambda x: x.unsqueeze_(0),
    lambda x: x.resize_(9),
    lambda x: x.set_(torch.zeros(3)),
]


def inference_tensor(requires_grad=False):
    with torch.inference_mode():
        return torch.ones(2, 2, requires_grad=requires_grad)


@pytest.mark.parametrize("mode", [False, True])
@pytest.mark.parametrize("view", [lambda x: x.view(-1), lambda x: x.unbind()[0], lambda x: x[1]])
def test_a_view_is_an_inference_tensor_with_no_base(view, mode):
    x = inference_tensor(requires_grad=True)
    with torch.inference_mode(mode):
        made = view(x)
    assert made.is_inference()
    assert (made.requires_grad, made.grad_fn, made._base) == (False, None, None)


def test_only_an_ordinary_operand_makes_a_call_recorded():
    x = inference_tensor(requires_grad=True)
    assert not (x * x).requires_grad
    assert not (x * x).is_inference()
    (x + torch.ones(2, 2)).sum().backward()
    assert x.grad.sum() == 4


@pytest.mark.parametrize("change", [*RESHAPES, lambda x: x[0].add_(1)])
def test_a_change_outside_the_mode_is_refused(change):
    x = inference_tensor()
    with pytest.raises(RuntimeError, match="inference tensor"):
        change(x)
    assert x.tolist() == [[1, 1]] * 2
    with torch.inference_mode():
        assert change(x).is_inference()


@pytest.mark.parametrize("change", RESHAPES)
def test_an_ordinary_tensor_stays_ordinary(change):
    x = torch.ones(2, 2)
    with torch.inference_mode():
        change(x)
    assert not x.is_inference()
    assert x._version > 0


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("shape", [(2, 2), (2, 3)])
@pytest.mark.parametrize("make", [lambda x: x * 1, lambda x: x[:], lambda x: (x * 1)[:]])
def test_a_tensor_with_history_is_transposed_while_nothing_is_recorded(mode, shape, make):
    x = torch.randn(shape, requires_grad=True)
    y, weights = make(x), torch.randn(shape)
    with mode():
        assert y.t_().unsqueeze_(0) is y
    (y * weights.T).sum().backward()
    assert torch.equal(x.grad, weights)


def test_inference_tensor_is_restricted_outside_the_mode():
    with torch.inference_mode():
        made = const([1.0, 2.0]).add_(1)
    x = leaf([1.0, 1.0])
    for use in (lambda: made * x, lambda: made.add_(1), made.requires_grad_, lambda: made._version):
        with pytest.raises(RuntimeError, match="[Ii]nference"):
            use()
    assert made[0].is_inference()
    assert not (made + 1).is_inference()
    (made + x).sum().backward()
    check(x.grad, [1, 1])


def test_clone_of_an_inference_tensor_is_ordinary():
    with torch.inference_mode():
        made = const([3.0])
    x = leaf([1.0])
    (made.clone() * x).sum().backward()
    check(x.grad, [3])
