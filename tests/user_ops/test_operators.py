"""What a loaded table gives, and what it leaves alone."""

import copy
import inspect
import math
import pickle

import pytest

import cygrad
from cygrad.func import grad, jvp, vmap
from cygrad.testing import assert_close

from .conftest import TABLES, output_of, start


def values(*numbers):
    return cygrad.tensor(numbers, dtype=cygrad.float64, requires_grad=True)


def test_an_operator_is_one_node_with_every_transform(ops):
    def reference(x):
        return (x**3).tanh()

    x = values(-0.7, 0.2, 0.9)
    y = ops.softcube(x)
    assert_close(y, reference(x))
    assert y.grad_fn.name() == "SoftcubeBackward0"
    assert y.grad_fn.next_functions[0][0].variable is x
    assert_close(*(cygrad.autograd.grad(f(x).sum(), x) for f in (ops.softcube, reference)))
    x = x.detach()
    assert_close(*(vmap(grad(grad(grad(f))))(x) for f in (ops.softcube, reference)))
    assert_close(*(jvp(f, (x,), (x + 1,)) for f in (ops.softcube, reference)))


def test_forms_and_names(ops):
    x = cygrad.tensor([0.5, 2.0])
    expected = ops.softcube(x)
    out = cygrad.empty(2)
    assert ops.softcube(input=x, out=out) is out
    assert ops.flat_cube_(x) is x
    assert_close([out, x], [expected, expected])
    assert ops.cube(cygrad.tensor([2, -3])).tolist() == [8, -27]
    assert ops.inside(cygrad.tensor([0.5, 2.0])).tolist() == [True, False]
    assert ops.cube(values(1.0)).grad_fn.name() == "CubedBackward"
    assert {"softcube", "softcube_", "flat_cube", "spread"} <= set(ops.__all__)
    assert not {"_centred", "gate_", "inside_"} & set(ops.__all__)
    assert "A cube that flattens out." in ops.softcube.__doc__
    assert list(inspect.signature(ops.blend).parameters)[:3] == ["input", "other", "weight"]


def test_kernels_overloads_and_named_results(ops):
    x = cygrad.tensor([[1.0, 2.0], [3.0, 6.0]])
    assert ops.energy(x, 1).tolist() == [5, 45]
    assert (ops.moments(x).first.item(), ops.moments(x).second.item()) == (12, 50)
    assert (ops.spread(x).item(), ops.spread(x, 0).tolist()) == (1.5, [1, 2])
    assert ops.total([x, x], cygrad.tensor(0.5)).tolist() == x.tolist()


def test_a_kernel_never_returns_a_view_of_its_input(ops):
    x = cygrad.ones(2, 3)
    ops.flipped(x).zero_()
    assert x.sum().item() == 6


def test_bad_calls_are_refused(ops, odd):
    x = cygrad.ones(2)
    with pytest.raises(TypeError, match="softcube"):
        ops.softcube(None)
    with pytest.raises(NotImplementedError, match="complex"):
        ops.softcube(x * 1j)
    with pytest.raises(RuntimeError, match="kind='other'"):
        ops.gate(x, x > 0, kind="other")
    for form in (odd.fibs, odd.fibs_):
        with pytest.raises(TypeError, match=r"fibs\(Tensor self\) -> Tensor gave"):
            form(x)


def test_operators_and_results_can_be_pickled_and_copied(ops, odd):
    for each in (ops.softcube, ops.softcube_, odd.sin):
        assert pickle.loads(pickle.dumps(each)) is copy.deepcopy(each) is each
    assert pickle.loads(pickle.dumps(ops.moments(cygrad.ones(2)))).second.item() == 2


def test_names_that_others_have_change_nothing(ops, odd):
    x = values(0.5)
    assert odd.sin(x).item() == pytest.approx(2 * math.sin(0.5))
    assert odd.softcube(x).item() == pytest.approx(3 * math.sin(0.5))
    assert ops.softcube(x).item() == pytest.approx(math.tanh(0.125))
    assert x.sin().item() == cygrad.sin(x).item() == pytest.approx(math.sin(0.5))
    assert odd.sigmoid(x).item() == 3.5
    for create_graph in (False, True):
        (found,) = cygrad.autograd.grad(odd.softcube(x), x, create_graph=create_graph)
        assert found.item() == pytest.approx(3 * math.cos(0.5))
    assert vmap(odd.mm)(cygrad.ones(2)).tolist() == [3, 3]
    for owner in (cygrad, cygrad.Tensor, cygrad.nn.functional):
        assert not hasattr(owner, "softcube")


def test_namesakes_that_load_first_do_not_take_the_place_of_built_in_ones(odd):
    program = """
odd = cygrad.load_ops(sys.argv[1])
x = cygrad.ones(3, requires_grad=True)
assert odd.max(x)._fields == ("low", "high") and x.max(0)._fields == ("values", "indices")
cygrad.autograd.backward([odd.mm(x), odd.mm(x)], [cygrad.ones(3), cygrad.ones(3)])
print(x.grad.tolist())
"""
    assert output_of(start(program, TABLES / "odd.yaml")) == "[6.0, 6.0, 6.0]\n"


def test_odd_text_stays_text(odd):
    assert odd.cdef.__doc__.endswith("\"\"\" ''' */ \\n {{ 1 }} ??/ \0 é \U0001f600 #include <x>")
    a, b = values(2.0), values(5.0)
    assert odd.cdef(a, b, include=10, NULL=1).item() == 101
    assert inspect.signature(odd._1st).parameters["errno"].default == "*/ \", (  '\\"
    assert (odd._1st(a, b).item(), odd._1st(a, b, "\n#error").item()) == (10, 7)
    extreme = odd.extremes(values(-math.inf, 0.0, 1e301))
    assert_close(extreme, values(-math.inf, 5e-324, math.nan), rtol=0, atol=0, equal_nan=True)
    assert cygrad.autograd.grad(odd.literals(a), a)[0].item() == -4


def test_an_edited_table_gives_new_operators_and_the_old_ones_stay(load):
    text = "- name: scale(Tensor self) -> Tensor\n  composite: self * {}\n"
    first, second, again = (load(text.format(factor)) for factor in (2, 3, 2))
    assert [each.scale(cygrad.ones(())).item() for each in (first, second)] == [2, 3]
    assert again is first
