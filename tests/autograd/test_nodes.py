"""What Python can see of the graph's nodes."""

import copy
import functools
import math
import weakref

import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf, no_collector

NAMES = {
    "AddBackward0": lambda x: x + x,
    "SubBackward0": lambda x: x - 1,
    "MulBackward0": lambda x: 2 * x,
    "DivBackward0": lambda x: x / x,
    "NegBackward0": lambda x: -x,
    "PowBackward0": lambda x: x**2,
    "PowBackward1": lambda x: x**x,
    "TanhBackward0": lambda x: x.tanh(),
    "SumBackward0": lambda x: x.sum(),
    "SumBackward1": lambda x: x.sum(0),
    "MeanBackward0": lambda x: x.mean(),
    "MmBackward0": lambda x: x @ x,
    "ViewBackward0": lambda x: x.view(4),
    "TBackward0": lambda x: x.t(),
    "SelectBackward0": lambda x: x[0],
    "SliceBackward0": lambda x: x[1:],
    "IndexBackward0": lambda x: x[[0]],
    "CatBackward0": lambda x: torch.cat([x, x]),
    "UnbindBackward0": lambda x: x.unbind()[0],
    "CloneBackward0": lambda x: x.clone(),
    "ToCopyBackward0": lambda x: x.float(),
    "ExpBackward0": lambda x: x.clone().exp_(),
}


@pytest.mark.parametrize("name", NAMES)
def test_name(name):
    node = NAMES[name](leaf([[1.0, 2.0], [3.0, 4.0]])).grad_fn
    assert node.name() == type(node).__name__ == name
    assert repr(node).startswith(f"<{name} object at 0x")


def test_next_functions_and_output_nr():
    x = leaf([1.0, 2.0])
    first, second = x.unbind()
    assert (x.output_nr, first.output_nr, second.output_nr) == (0, 0, 1)
    assert (const(1.0) * second).grad_fn.next_functions == ((None, 0), (first.grad_fn, 1))
    ((accumulator, number),) = first.grad_fn.next_functions
    assert (accumulator.variable is x, number, accumulator.next_functions) == (True, 0, ())


def test_list_argument_has_an_edge_for_each_tensor():
    y = leaf([1.0]) * 2
    edges = torch.cat([y, const([1.0]), y]).grad_fn.next_functions
    assert [node for node, _ in edges] == [y.grad_fn, None, y.grad_fn]


def test_metadata_lives_as_long_as_the_node():
    y = leaf(1.0).sin()
    y.grad_fn.metadata["layer"] = 3
    z = y + 1
    del y
    assert z.grad_fn.next_functions[0][0].metadata == {"layer": 3}
    assert z.grad_fn.metadata == {}


def test_sequence_numbers_follow_creation():
    y = leaf(1.0).sin()
    assert y.grad_fn._sequence_nr() < y.cos().grad_fn._sequence_nr()


def test_only_needed_inputs_are_saved():
    x, factor = leaf(2.0), const(3.0)
    node = (x * factor).grad_fn
    assert (node._saved_self, node._saved_other is factor) == (None, True)
    assert x.sin().grad_fn._saved_self is x


def test_saved_result_is_rebuilt_with_its_node():
    y = leaf([1.0]).exp()
    saved = y.grad_fn._saved_result
    assert (saved.data_ptr(), saved.grad_fn) == (y.data_ptr(), y.grad_fn)


def test_saved_arguments_outlive_backward():
    y = (leaf([[1.0, 2.0]]) ** 3).sum(1, keepdim=True)
    y.backward()
    power = y.grad_fn.next_functions[0][0]
    assert (y.grad_fn._saved_dim, y.grad_fn._saved_keepdim) == ((1,), True)
    assert power._saved_exponent == 3
    with pytest.raises(RuntimeError, match="retain_graph"):
        power._saved_self


def test_saved_tensor_is_checked_and_read_only():
    y = leaf(1.0) + 0
    node = y.sin().grad_fn
    with pytest.raises(AttributeError):
        node._saved_self = y
    y.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        node._saved_self


def test_calling_a_node():
    a, b = leaf(2.0), leaf(3.0)
    node, seed = (a * b).grad_fn, const(10.0)
    for _ in range(2):
        assert [each.item() for each in node(seed)] == [30, 20]
    assert node(seed)[0].requires_grad
    assert (a * const(3.0)).grad_fn(seed)[1] is None
    check(a.sin().grad_fn(seed), 10 * math.cos(2))
    assert (seed.item(), a.grad) == (10, None)


def test_calling_a_node_with_missing_gradients():
    check(leaf([1.0, 2.0]).unbind()[0].grad_fn(None, const(5.0)), [0, 5])
    assert leaf(1.0).sin().grad_fn(None) is None


def test_calling_an_accumulator():
    x = leaf(1.0)
    with torch.no_grad():
        torch.autograd.graph.get_gradient_edge(x).node(const(4.0))
    check(x.grad, 4)


@pytest.mark.parametrize("arguments", [(), (1.0,), ([1.0, 2.0, 3.0],), ([1.0], [1.0])], ids=str)
def test_calling_a_node_wrongly(arguments):
    node = leaf([1.0, 2.0]).sin().grad_fn
    with pytest.raises((TypeError, RuntimeError)):
        node(*(const(each) if isinstance(each, list) else each for each in arguments))


def test_nodes_cannot_be_built_or_copied():
    y = leaf(1.0).sin()
    for node in (y.grad_fn, y.grad_fn.next_functions[0][0]):
        for attempt in (type(node), functools.partial(copy.copy, node)):
            with pytest.raises((RuntimeError, TypeError)):
                attempt()


def test_grad_fn_cannot_be_assigned():
    y = leaf(1.0).sin()
    with pytest.raises(AttributeError):
        y.grad_fn = None


def test_node_keeps_its_leaf_but_not_its_output():
    with no_collector():
        x = leaf(1.0)
        y = x.exp()
        node, input_alive, output_alive = y.grad_fn, weakref.ref(x), weakref.ref(y)
        del x, y
        assert (input_alive() is None, output_alive() is None) == (False, True)
        del node
        assert input_alive() is None
