"""Forward and backward hooks on modules."""

import copy

import pytest

import cygrad as torch
from cygrad import nn


class Product(nn.Module):
    def forward(self, a, b=2):
        return a * b


def leaf(value):
    return torch.tensor(value, requires_grad=True)


def test_forward_hooks_replace_values_in_order_until_removed():
    module = Product()
    with (
        module.register_forward_pre_hook(lambda _, args: args[0] + 1),
        module.register_forward_pre_hook(
            lambda _, args, kwargs: (args, {"b": 5}), with_kwargs=True
        ),
        module.register_forward_hook(lambda _, args, output: output + 1),
        module.register_forward_hook(lambda _, args, output: output * 10, prepend=True),
    ):
        assert module(1) == 101
    assert module(1) == 2


def test_only_always_call_hooks_see_a_failure():
    module, seen = Product(), []
    module.register_forward_hook(lambda *_: seen.append("plain"))
    module.register_forward_hook(lambda _, args, output: seen.append(output), always_call=True)
    with pytest.raises(TypeError):
        module(None)
    assert seen == [None]


def test_global_hooks_see_every_module():
    seen = []
    model = nn.Sequential(Product())
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        model(1)
    model(1)
    assert seen == [model[0], model]


def test_backward_hooks_see_and_replace_gradients():
    module, seen = Product(), []

    def after(_, grad_input, grad_output):
        seen.append((grad_input[0].item(), grad_input[1], grad_output[0].item()))
        return grad_input[0] + 1, None

    module.register_full_backward_pre_hook(lambda _, grad_output: (grad_output[0] * 10,))
    module.register_full_backward_hook(after)
    x = leaf(2.0)
    (module(x, torch.tensor(3.0)) + x).backward()
    assert seen == [(30, None, 10)]
    assert x.grad.item() == 32


def test_a_backward_hook_fires_when_only_parameters_have_gradients():
    layer, seen = nn.Linear(1, 1), []
    layer.register_full_backward_hook(
        lambda _, inputs, outputs: seen.append((inputs, outputs[0].item()))
    )
    layer(torch.ones(1)).backward()
    assert seen == [((None,), 1)]
    assert layer.bias.grad.item() == 1


def test_second_derivatives_pass_through_backward_hooks():
    module, x = Product(), leaf(3.0)
    module.register_full_backward_hook(lambda *_: None)
    (slope,) = torch.autograd.grad(module(x, x), x, create_graph=True)
    assert (slope.item(), torch.autograd.grad(slope, x)[0].item()) == (6, 2)


def test_a_wrong_number_of_gradients_is_refused():
    module = Product()
    module.register_full_backward_hook(lambda *_: (None, None))
    with pytest.raises(RuntimeError, match="2 gradients"):
        module(leaf(1.0)).backward()


def test_the_older_backward_hook_sees_the_last_node():
    module, seen = nn.Tanh(), []
    module.register_backward_hook(lambda _, inputs, outputs: seen.append(inputs[0].item()))
    (module(leaf(0.0)) * 4).backward()
    assert seen == [4]


def test_transforms_pass_through_backward_hooks():
    module, x = Product(), torch.tensor([1.0, 3.0])
    module.register_full_backward_hook(lambda *_: None)
    assert torch.vmap(torch.func.grad(lambda x: module(x, x)))(x).tolist() == [2, 6]
    assert torch.func.hessian(lambda x: module(x, x).sum())(x).tolist() == [[2, 0], [0, 2]]


def test_a_copied_handle_removes_the_copied_hook():
    module = Product()
    module.handle = module.register_forward_hook(lambda *_: "hooked")
    other = copy.deepcopy(module)
    other.handle.remove()
    assert (module(1), other(1)) == ("hooked", 2)


def test_older_hooks_of_the_state():
    layer = nn.Linear(1, 1, bias=False)
    layer._register_state_dict_hook(lambda module, state, prefix, notes: {"w": state["weight"] + 1})
    layer._register_load_state_dict_pre_hook(lambda state, *_: state.update(weight=state.pop("w")))
    before = layer.weight.item()
    layer.load_state_dict(layer.state_dict())
    assert layer.weight.item() == pytest.approx(before + 1)
