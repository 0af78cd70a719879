"""Registration, traversal, conversion and state of `Module`, and the containers."""

import copy
import gc
import inspect
import pickle
import weakref
from collections import OrderedDict

import pytest

import cygrad as torch
from cygrad import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 2)
        self.second = nn.Linear(2, 2, bias=False)
        self.second.weight = self.first.weight
        self.scale = nn.Parameter(torch.ones(()))
        self.register_buffer("count", torch.tensor(3))
        self.scratch = nn.Buffer(torch.zeros(2), persistent=False)

    def forward(self, x, shift=0):
        return self.second(self.first(x)) * self.scale + shift


def test_members_are_listed_once_and_saved_under_every_name():
    net = Net()
    assert list(dict(net.named_parameters())) == ["scale", "first.weight", "first.bias"]
    assert list(dict(net.named_buffers("net"))) == ["net.count", "net.scratch"]
    assert list(net.state_dict()) == [
        "scale",
        "count",
        "first.weight",
        "first.bias",
        "second.weight",
    ]
    assert list(net.modules()) == [net, net.first, net.second]
    assert net.get_parameter("second.weight") is net.first.weight
    assert {"scale", "count", "first"} <= set(dir(net))


def test_parameter_shares_memory_and_gives_plain_tensors():
    data = torch.zeros(2)
    parameter = nn.Parameter(data)
    data += 1
    assert parameter.tolist() == [1, 1]
    assert type(parameter * 2) is type(parameter.detach()) is torch.Tensor
    assert repr(parameter) == "Parameter containing:\ntensor([1., 1.], requires_grad=True)"


@pytest.mark.parametrize(("name", "value"), [("scale", torch.ones(())), ("first", 1), ("count", 1)])
def test_a_bad_assignment_loses_nothing(name, value):
    net = Net()
    before = getattr(net, name)
    with pytest.raises(TypeError, match=name):
        setattr(net, name, value)
    assert getattr(net, name) is before


def test_a_name_moves_between_kinds_and_can_be_deleted():
    net = Net()
    net.first = net.count = nn.Parameter(torch.ones(1))
    assert list(net.children()) == [net.second]
    assert "count" not in dict(net.named_buffers())
    del net.count
    assert not hasattr(net, "count")
    for name in ("a.b", "", "forward"):
        with pytest.raises(KeyError):
            net.register_buffer(name, None)


def test_a_missing_init_or_forward_is_named():
    bare = Net.__new__(Net)
    with pytest.raises(AttributeError, match="before Module.__init__"):
        bare.layer = nn.Tanh()
    with pytest.raises(AttributeError, match="super"):
        bare(1)
    with pytest.raises(NotImplementedError, match="forward"):
        nn.Module()(1)


def test_overridden_lookups_are_honoured():
    class Early(Net):
        def __getattr__(self, name):
            return 7 if name == "magic" else super().__getattr__(name)

    class Late(Net):
        @property
        def doubled(self):
            return self.count * 2

    assert (Early().magic, Early().count.item()) == (7, 3)
    late = Late()
    assert late.doubled.item() == 6
    Late.__getattr__ = lambda self, name: name
    assert late.count == "count"
    late.forward = lambda x, shift: x + shift
    assert late(1, shift=2) == 3


def test_endless_recursion_is_an_error():
    module = nn.Module()
    vars(module)["forward"] = module
    with pytest.raises(RecursionError):
        module()


def test_to_casts_floats_in_place_with_their_gradients():
    net = Net()
    weight = net.first.weight
    net(torch.ones(2)).sum().backward()
    assert net.to("cpu", torch.float64) is net
    assert net.second.weight is weight
    assert weight.dtype is weight.grad.dtype is net.scratch.dtype is torch.float64
    assert net.count.dtype is torch.int64
    net(torch.ones(2).double()).sum().backward()
    assert net.to(torch.ones(1)).scale.grad.dtype is torch.float32
    assert net.to(device="cpu").scale.dtype is torch.float32
    with pytest.raises(TypeError, match="floating point"):
        net.to(torch.uint8)


def test_train_apply_and_zero_grad_reach_every_module():
    net, seen = Net(), []
    net.eval().apply(lambda each: seen.append((each, each.training)))
    assert seen == [(net.first, False), (net.second, False), (net, False)]
    net(torch.ones(2)).sum().backward()
    grad = net.first.bias.grad
    net.zero_grad(set_to_none=False)
    assert net.first.bias.grad is grad
    assert grad.tolist() == [0, 0]
    net.zero_grad()
    assert net.first.bias.grad is None


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net, 0))])
def test_copies_are_independent_and_keep_ties(clone):
    net, x = Net(), torch.ones(2)
    other = clone(net)
    assert other.first.weight is other.second.weight
    assert type(other.scale) is nn.Parameter
    assert torch.equal(other(x), net(x))
    nn.init.zeros_(other.scale)
    assert net.scale.item() == 1


def test_a_module_dies_without_the_collector():
    gc.disable()
    try:
        net = Net()
        net(torch.ones(2)).sum().backward()
        alive = weakref.ref(net), weakref.ref(net.scale)
        del net
        assert [each() for each in alive] == [None, None]
    finally:
        gc.enable()


def test_load_state_dict_reports_every_problem():
    net = Net()
    state = Net().state_dict() | {"first.extra": torch.ones(1), "scale": torch.tensor(5.0)}
    del state["count"]
    assert net.load_state_dict(state, strict=False) == (["count"], ["first.extra"])
    assert net.scale.item() == 5
    state["first.bias"] = torch.ones(1)
    with pytest.raises(
        RuntimeError, match=r'(?s)Missing.*"count".*Unexpected.*mismatch for first.bias'
    ):
        net.load_state_dict(state)


def test_assign_adopts_the_tensors():
    layer, state = nn.Linear(2, 1), nn.Linear(2, 1).double().state_dict()
    layer.load_state_dict(state, assign=True)
    assert layer.weight.data_ptr() == state["weight"].data_ptr()
    assert layer.weight.requires_grad


def test_extra_state_and_state_hooks():
    class Tagged(nn.Module):
        tag = "old"

        def get_extra_state(self):
            return self.tag

        def set_extra_state(self, state):
            self.tag = state

    model = nn.Sequential(Tagged())
    model.register_state_dict_post_hook(lambda _, state, *rest: state.update(added=1))
    assert model.state_dict() == {"0._extra_state": "old", "added": 1}
    model.register_load_state_dict_pre_hook(lambda _, state, *rest: state.pop("added"))
    model.load_state_dict({"0._extra_state": "new", "added": 1})
    assert model[0].tag == "new"


@pytest.mark.parametrize("make", [lambda items: nn.Sequential(*items), nn.ModuleList])
def test_sequences_behave_as_lists(make):
    a, b, c, d = (nn.Linear(1, 1) for _ in range(4))
    modules = make([a, b, c])
    assert list(modules[1:].append(d)) == [b, c, d]
    assert modules.pop(0) is a
    modules.insert(1, d)
    modules[-1] = a
    assert dict(modules.named_children()) == {"0": b, "1": d, "2": a}
    assert len(modules + modules) == 6
    with pytest.raises(IndexError):
        modules[3]
    with pytest.raises(TypeError):
        modules.insert(0, len)


def test_named_containers():
    model = nn.Sequential(
        OrderedDict(a=nn.ModuleList([nn.Tanh()] * 2), b=nn.ModuleDict({"c": nn.ReLU()}))
    )
    assert repr(model) == (
        "Sequential(\n  (a): ModuleList(\n    (0-1): 2 x Tanh()\n  )\n"
        "  (b): ModuleDict(\n    (c): ReLU()\n  )\n)"
    )
    values = nn.ParameterDict({"b": torch.ones(1), "a": torch.ones(2), "note": "text"})
    assert list(values.state_dict()) == ["a", "b"]
    assert values.pop("note") == "text"
    listed = nn.ParameterList(values.values()).append(torch.ones(3))
    assert [len(each) for each in listed.parameters()] == [2, 1, 3]
    assert listed[0] is values["a"]


@pytest.mark.beyond_torch
@pytest.mark.filterwarnings("ignore:.*create_graph")
def test_zero_grad_replaces_a_gradient_that_has_history():
    model = torch.nn.Linear(2, 1, bias=False)
    (model.weight**3).sum().backward(create_graph=True)
    old = model.weight.grad
    values = old.tolist()
    model.zero_grad(set_to_none=False)
    assert model.weight.grad is not old
    assert model.weight.grad.tolist() == [[0, 0]]
    assert old.tolist() == values
    assert old.grad_fn is not None


def test_members_signatures_and_calls():
    class Doubled(nn.Identity):
        def _call_impl(self, x):
            return 2 * super()._call_impl(x)

    class Strict(nn.ModuleDict):
        def update(self, modules):
            raise AssertionError

    model = nn.Sequential(nn.Linear(1, 1), Strict())
    members = model._named_members(lambda module: module._parameters.items(), prefix="net")
    assert list(dict(members)) == ["net.0.weight", "net.0.bias"]
    assert list(inspect.signature(model).parameters) == ["args", "kwargs"]
    assert "in_features" in inspect.signature(nn.Linear).parameters
    handle = model.register_forward_hook(print, with_kwargs=True)
    assert (list(model._forward_hooks_with_kwargs), Doubled()(3)) == ([handle.id], 6)
