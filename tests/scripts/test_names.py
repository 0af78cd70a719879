"""The smaller names that scripts and libraries reach for."""

import importlib
import operator
from collections import OrderedDict, defaultdict, deque, namedtuple

import pytest

import cygrad as torch
from cygrad.utils import _pytree as pytree


def test_scripted_code_is_the_code_itself():
    def halve(x):
        return x / 2 if x.sum() > 0 else x

    jit, layer = torch.jit, torch.nn.Linear(1, 1)
    for wrap in (torch.compile(disable=True), jit.script, jit.ignore, jit.ignore()):
        assert wrap(halve) is halve
        assert wrap(layer) is layer
    assert jit.trace(halve, torch.ones(1))(-torch.ones(1)) == -1
    with pytest.raises(RuntimeError):
        jit.trace(layer, (torch.ones(2),))
    with pytest.raises(NotImplementedError, match="no graph"):
        layer.compile(backend=lambda graph, inputs: graph)
    with pytest.raises(RuntimeError, match="mode"):
        torch.compile(halve, mode="fastest")
    with pytest.raises(NotImplementedError, match="state_dict"):
        jit.save(layer, "layer.pt")


def test_foreach_operators():
    xs, ys = [torch.ones(2), torch.ones(1)], [torch.full((2,), 2.0), torch.full((1,), 3.0)]
    torch._foreach_add_(xs, ys, alpha=2)
    torch._foreach_mul_(xs, [1, -1])
    torch._foreach_addcmul_(xs, ys, ys, torch.tensor([1.0, 2.0]))
    assert [x.tolist() for x in xs] == [[9, 9], [11]]
    assert [x.item() for x in torch._foreach_norm(xs, ord=1)] == [18, 11]
    assert [x.tolist() for x in torch._foreach_maximum(xs, 10)] == [[10, 10], [11]]
    assert [x.tolist() for x in torch._foreach_pow(2, ys)] == [[4, 4], [8]]
    with pytest.raises(RuntimeError, match="one length"):
        torch._foreach_add_(xs, ys[:1])
    assert not hasattr(torch, "_foreach_backward")


def test_trees():
    point = namedtuple("point", "x y")
    tree = {"b": [1, (2, None)], "a": point(OrderedDict(k=3), deque([4], 2)), 0: defaultdict(int)}
    leaves, spec = pytree.tree_flatten(tree)
    assert leaves == [1, 2, None, 3, 4]
    assert repr(pytree.tree_unflatten(leaves, spec)) == repr(tree)
    assert pytree.tree_leaves(pytree.tree_map_only(int, str, tree)) == ["1", "2", None, "3", "4"]
    assert pytree.tree_map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}
    assert pytree.tree_map(torch.neg, torch.ones(2).max(0)).values == -1
    assert pytree.tree_leaves([[1], 2], is_leaf=lambda x: x == [1]) == [[1], 2]
    for other in ((1, 2), [1], 3):
        with pytest.raises(ValueError, match="differently"):
            pytree.tree_map(max, [1, 2], other)
    with pytest.raises(ValueError, match="5 leaves"):
        spec.unflatten([1])


def test_a_function_can_be_overridden_by_its_arguments():
    class Base:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented if kwargs else (cls, func, args)

    class Derived(Base):
        pass

    overrides, values = torch.overrides, (torch.ones(1), Base(), Derived())
    assert overrides.has_torch_function(values)
    assert not overrides.has_torch_function(values[:1])
    assert overrides.handle_torch_function(max, values, 1) == (Derived, max, (1,))
    with pytest.raises(TypeError, match="no implementation"):
        overrides.handle_torch_function(max, values, key=1)


def test_factors_by_position():
    x, eye = torch.ones(2, 2), torch.eye(2)
    with pytest.warns(UserWarning, match="deprecated") as caught:
        results = [
            x.clone().add_(2, eye), torch.sub(x, torch.tensor(2.0), eye), x.addcmul(3, eye, eye),
            x.addmm(2, 3, eye, eye), x.addmm(2, eye, eye), torch.addmm(2, x, 3, eye, eye),
        ]  # fmt: skip
    assert [each[0].tolist() for each in results] == [
        [3, 1],
        [-1, 1],
        [4, 1],
        [5, 2],
        [3, 2],
        [5, 2],
    ]
    assert {each.filename for each in caught} == {__file__}
    for factor, keywords in ((torch.ones((), requires_grad=True), {}), (x, {}), (2, {"alpha": 1})):
        with pytest.raises(TypeError, match="invalid combination"):
            x.add(factor, eye, **keywords)


def test_storages():
    x = torch.arange(6, dtype=torch.int16)
    raw, typed = x[2:].untyped_storage(), x[4:].storage()
    assert (raw.nbytes(), len(raw), len(typed), typed.element_size()) == (12, 12, 6, 2)
    assert raw.data_ptr() == typed.data_ptr() == x.data_ptr()
    assert typed.tolist() == list(typed) == x.tolist()
    assert x.new_empty(0).set_(raw, 1, (2,), (3,)).tolist() == [1, 4]
    raw.share_memory_()
    assert x.is_shared()
    assert raw.data_ptr() == x.data_ptr()
    assert torch.empty(0).storage().size() == 0


def test_other_devices_can_be_named_but_not_used():
    xpu, x = torch.device("xpu"), torch.ones(1)
    assert x.device != xpu
    assert not x.is_xpu
    with pytest.raises(RuntimeError, match="lacks the device mps"):
        x.to("mps")
    with pytest.raises(RuntimeError, match="lacks the device xpu"), xpu:
        torch.ones(1)
    assert torch.ones(1).is_cpu


@pytest.mark.parametrize(
    "name",
    [
        "accelerator", "backends", "backends.cudnn", "cpu", "jit", "mps", "overrides", "types",
        "version", "xpu",
    ],
)  # fmt: skip
def test_a_module_for_scripts_has_its_public_name(name):
    module = importlib.import_module(f"cygrad.{name}")
    assert module.__name__ == f"cygrad.{name}" and module is operator.attrgetter(name)(torch)
