"""Tensors as Python objects: flags, copies, subclasses and replaced data."""

import copy
import gc
import operator
import pickle
import warnings
import weakref

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import cases, check, const, leaf, random_leaf

COPIES = {"pickle": lambda value: pickle.loads(pickle.dumps(value)), "deepcopy": copy.deepcopy}
each_copy = pytest.mark.parametrize("duplicate", cases(COPIES))


class Tagged(torch.Tensor):
    def doubled(self):
        return self * 2


def test_only_inexact_tensors_can_require_grad():
    for attempt in (
        lambda: torch.tensor([1], requires_grad=True),
        lambda: torch.tensor([True]).requires_grad_(),
        lambda: setattr(const(1.0), "requires_grad", "yes"),
    ):
        with pytest.raises((RuntimeError, TypeError)):
            attempt()
    x = leaf([1.0])
    assert not any(t.requires_grad for t in (x.long(), x > 0, x.argmax(), torch.ones_like(x)))
    assert (x * 2).requires_grad_().grad_fn is not None


def test_gradient_can_be_cleared():
    x = leaf(1.0)
    x.backward()
    del x.grad
    assert x.grad is None


@each_copy
def test_copy_keeps_values_flags_and_attributes(duplicate):
    x = torch.arange(6.0).view(2, 3).t().detach().requires_grad_()
    x.note = ["kept"]
    twin = duplicate(x)
    assert (twin.tolist(), twin.dtype, twin.stride()) == (x.tolist(), x.dtype, x.stride())
    assert (twin.requires_grad, twin.is_leaf, twin.note) == (True, True, ["kept"])
    twin.detach().zero_()
    assert x.sum().item() == 15


@each_copy
@pytest.mark.parametrize("values", [True, 3, [], [[1j]]], ids=str)
def test_copy_of_any_dtype_and_rank(duplicate, values):
    x = torch.tensor(values)
    twin = duplicate(x)
    assert (twin.tolist(), twin.dtype, twin.shape) == (values, x.dtype, x.shape)


@each_copy
def test_copy_keeps_identity_but_not_hooks(duplicate):
    x = leaf(1.0)
    x.register_hook(lambda grad: grad * 10)
    with warnings.catch_warnings(action="ignore"):
        first, second = duplicate([x, x])
    first.backward()
    assert (second.grad.item(), x.grad) == (1, None)


def test_deep_copy_keeps_shared_memory_shared():
    base = const([1.0, 2.0])
    twin, view = copy.deepcopy([base, base[1:]])
    view.zero_()
    assert (twin.tolist(), base.tolist()) == ([1, 0], [1, 2])


def test_history_cannot_be_copied():
    y = leaf([1.0]) * 2
    with pytest.raises(RuntimeError, match="lea[fv]"):
        copy.deepcopy(y)
    twin = COPIES["pickle"](y)
    assert (twin.tolist(), twin.is_leaf, twin.requires_grad) == ([2], True, True)


def test_shallow_copy_shares_memory():
    x = const([1.0])
    copy.copy(x).zero_()
    check(x, [0])


def test_attributes_live_as_long_as_the_tensor():
    x = leaf(1.0)
    x.note = 1
    y = x + 1
    del x
    x = y.grad_fn.next_functions[0][0].variable
    assert (vars(x), vars(y)) == ({"note": 1}, {})
    del x.note
    assert not hasattr(x, "note")


@pytest.mark.parametrize("make", cases({"result": lambda t: t + 1, "subclass": Tagged}))
def test_cycle_through_an_attribute_is_collected(make):
    x = make(torch.ones(1))
    x.me, died = x, []
    weakref.finalize(x, died.append, True)
    del x
    gc.collect()
    assert died == [True]


def test_tensors_hash_by_identity():
    a, b = const([1.0, 2.0]), const([1.0, 2.0])
    assert {a: "a", b: "b"}[b] == "b"


@pytest.mark.filterwarnings("ignore:.*requires_grad")
def test_conversions_to_python():
    assert (float(leaf([2.5])), int(const(2.5)), complex(const(1.0))) == (2.5, 2, 1)
    assert (bool(const([0.0])), "ab"[torch.tensor(1)], f"{const(0.25):.1f}") == (False, "b", "0.2")
    for attempt in (lambda: bool(const([1.0, 2.0])), const([]).item):
        with pytest.raises(RuntimeError):
            attempt()
    for attempt in (lambda: iter(const(1.0)), lambda: operator.index(const(1.0))):
        with pytest.raises(TypeError):
            attempt()


def test_iteration_is_differentiable():
    x = leaf([2.0, 3.0])
    a, b = x
    (a * b).backward()
    check(x.grad, [3, 2])


def test_numpy_needs_a_detached_tensor():
    x = leaf([1.0])
    for attempt in (x.numpy, lambda: np.asarray(x)):
        with pytest.raises(RuntimeError, match="detach"):
            attempt()
    x.numpy(force=True)[0] = 5
    check(x, [5])


def test_subclass_spreads_and_stays_in_the_graph():
    x = leaf([1.0, 2.0])
    tagged = x.as_subclass(Tagged)
    results = [tagged.doubled(), x + tagged, tagged[0], torch.cat([x, tagged]), *tagged.unbind()]
    assert {type(result) for result in results} == {Tagged}
    assert tagged.data_ptr() == x.data_ptr()
    tagged.doubled().sum().backward()
    check(x.grad, [2, 2])


def test_subclass_with_its_own_constructor_is_a_leaf():
    class Weight(torch.Tensor):
        def __new__(cls, data, label):
            return torch.Tensor._make_subclass(cls, data, True)

        def __init__(self, data, label):
            self.label = label

    weight = Weight(leaf([3.0]) + 0, "w")
    (weight * weight).sum().backward()
    assert (weight.is_leaf, weight.label, weight.grad.tolist()) == (True, "w", [6])


@pytest.mark.parametrize("duplicate", cases(COPIES, beyond_torch=["deepcopy"]))
def test_copy_keeps_the_subclass(duplicate):
    assert type(duplicate(Tagged([1.0]))) is Tagged


def test_legacy_constructors():
    assert (torch.Tensor().shape, torch.Tensor(2, 3).shape) == ((0,), (2, 3))
    assert torch.Tensor([1, 2]).dtype == torch.float32
    source = leaf([1.0]) * 2
    variable = torch.autograd.Variable(source, requires_grad=True)
    assert (variable.is_leaf, variable.data_ptr()) == (True, source.data_ptr())
    assert isinstance(source, torch.autograd.Variable)


def test_assigning_data_keeps_identity_and_hooks():
    x, replacement = leaf([1.0]), torch.tensor([2.0, 3.0])
    x.register_hook(lambda grad: grad * 10)
    old_graph = x * 2
    x.data = replacement
    (x * x).sum().backward()
    assert (x.data_ptr(), x._version, x.grad.dtype) == (replacement.data_ptr(), 0, torch.float32)
    check(x.grad, [40, 60])
    assert old_graph.requires_grad
    for wrong in ([1.0], torch.tensor([1])):
        with pytest.raises((RuntimeError, TypeError)):
            x.data = wrong


def test_resize_keeps_the_leading_elements():
    x = torch.arange(6.0)
    view = x[:2]
    assert x.resize_(2, 2).tolist() == [[0, 1], [2, 3]]
    assert x.resize_(1000)[:6].tolist() == [0, 1, 2, 3, 4, 5]
    assert view.tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="resize"):
        leaf([1.0]).resize_(2)


def test_set_shares_another_tensors_memory():
    x, source = const([1.0]), const([[2.0, 3.0]])
    y = leaf([1.0]) * x
    assert x.set_(source) is x
    source.add_(1)
    check(x, [[3, 4]])
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()
    assert x.set_().shape == (0,)
    with pytest.raises(RuntimeError):
        leaf([1.0]).set_(source)


@pytest.mark.parametrize("length", [0, 1])
def test_set_is_no_write_to_its_source(length):
    x, source, weight = const([1.0] * length).add_(1), const([2.0]), leaf([1.0])
    y = weight * source
    x.set_(source)
    y.backward()
    check(weight.grad, [2])


def test_memory_formats():
    x = random_leaf(2, 3, 4, 5)
    last = x.contiguous(memory_format=torch.channels_last)
    assert (
        last.stride() == last.clone().stride() == torch.ones_like(last).stride() == (60, 1, 15, 3)
    )
    assert (last.is_contiguous(), last.is_contiguous(memory_format=torch.channels_last)) == (0, 1)
    assert last.clone(memory_format=torch.contiguous_format).is_contiguous()
    check(last, x)
    last.backward(last.detach())
    check(x.grad, x)
    assert x.grad.is_contiguous()
    with pytest.raises(RuntimeError, match="4"):
        x[0].contiguous(memory_format=torch.channels_last)


def test_deep_copy_has_its_own_values_and_gradient():
    x = leaf([1, 2])
    (x * x).sum().backward()
    twin = copy.deepcopy(x)
    twin.sum().backward()
    twin.detach().zero_()
    check(twin.grad, [3, 5])
    check(x.grad, [2, 4])
    check(x, [1, 2])
