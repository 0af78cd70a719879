"""`__torch_function__` on subclasses, on other classes, and in modes."""

import copy
import io
import pickle
import threading

import pytest

import cygrad
import cygrad.numpy as cnp
from cygrad import Tensor, nn
from cygrad.nn import functional as F
from cygrad.overrides import TorchFunctionMode, has_torch_function, resolve_name
from cygrad.utils.checkpoint import checkpoint

seen = []


@pytest.fixture(autouse=True)
def _forget():
    seen.clear()


class Logged(Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        seen.append(func)
        return super().__torch_function__(func, types, args, kwargs)


class Duck:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, types


class Logging(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        seen.append(func)
        return func(*args, **(kwargs or {}))


# An expression, and what PyTorch offers it as.
CALLS = {
    "cygrad.sin(x)": "cygrad.sin", "cygrad.add(p, other=x)": "cygrad.add",
    "cygrad.cat([p, x])": "cygrad.cat", "cygrad.zeros_like(x)": "cygrad.zeros_like",
    "cygrad.einsum('ij,jk', p, x)": "cygrad.einsum", "F.relu(x)": "F.relu",
    "F.linear(p, x)": "F.linear", "F.dropout(x)": "F.dropout", "F.softmax(x, 0)": "F.softmax",
    "cygrad.linalg.norm(x)": "cygrad.linalg.norm", "x.sum()": "Tensor.sum",
    "p.mul(x)": "Tensor.mul", "x.double()": "Tensor.double", "x.detach()": "Tensor.detach",
    "p.type_as(x)": "Tensor.type_as", "x.new_zeros(2)": "Tensor.new_zeros",
    "x + 1": "Tensor.add", "p - x": "Tensor.sub", "1 - x": "Tensor.__rsub__",
    "1 / x": "Tensor.__rtruediv__", "x ** 2": "Tensor.__pow__", "2 ** x": "Tensor.__rpow__",
    "p @ x": "Tensor.matmul", "-x": "Tensor.neg", "abs(x)": "Tensor.abs", "x < 1": "Tensor.lt",
    "x == p": "Tensor.__eq__", "x.__iadd__(1)": "Tensor.add_", "x[0]": "Tensor.__getitem__",
    "x.T": "Tensor.T.__get__",
}  # fmt: skip


@pytest.mark.parametrize("call", CALLS)
def test_a_subclass_is_offered_each_call_once(call):
    names = globals() | {"x": cygrad.ones(2, 2).as_subclass(Logged), "p": cygrad.ones(2, 2)}
    assert type(eval(call, names)) is Logged
    assert seen == [eval(CALLS[call])]


@pytest.mark.parametrize("call", CALLS)
def test_a_mode_is_offered_each_call_once_even_when_compiled(call):
    names = globals() | {"x": cygrad.ones(2, 2), "p": cygrad.ones(2, 2), "F": F}
    function = cygrad.compile(eval(f"lambda: {call}", names))
    for _ in range(4):
        function()
    with Logging(), Logging():
        function()
    assert seen[0] == eval(CALLS[call])
    assert len(seen) == (1 if call == "x.T" else 2)


def test_reading_writing_and_iterating():
    x = cygrad.arange(3.0).as_subclass(Logged)
    x[0] = 5
    assert (x.shape, len(x), x.tolist()) == ((3,), 3, [5, 1, 2])
    assert seen == [Tensor.__setitem__, Tensor.shape.__get__, Tensor.__len__, Tensor.tolist]
    assert [type(row) for row in x] == [Logged] * 3
    assert type(x.max(0).values) is Logged
    assert repr(x) == "Logged([5., 1., 2.])"
    assert resolve_name(seen[1]) == "torch.Tensor.shape.__get__"


def test_other_classes_take_calls():
    x, duck = cygrad.ones(2), Duck()
    assert cygrad.sin(duck) == (cygrad.sin, (Duck,))
    assert cygrad.stack([x, duck])[0] is cygrad.stack
    assert cygrad.ones_like(duck)[0] is cygrad.ones_like
    assert F.relu(duck)[0] is F.relu
    assert ((x * duck)[0], x[0, duck][0]) == (Tensor.mul, Tensor.__getitem__)


def test_order_and_declining():
    class Shy(Duck):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented

        def __rmatmul__(self, other):
            return "reflected"

    assert cygrad.add(Duck(), Shy()) == (cygrad.add, (Shy, Duck))
    assert cygrad.ones(2) @ Shy() == "reflected"
    with pytest.raises(TypeError, match="no implementation found for 'sin'"):
        cygrad.sin(Shy())


@pytest.mark.parametrize("create_graph", [False, True])
def test_gradient_formulas_are_not_offered(create_graph):
    class Doubling(Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            return result.as_subclass(Tensor) * 2 if func is Tensor.mul else result

    x = cygrad.tensor(3.0, requires_grad=True)
    y = x * cygrad.tensor(5.0).as_subclass(Doubling)
    assert cygrad.autograd.grad(y, x, None, True, create_graph)[0].item() == 10
    y.backward(create_graph=False)
    assert (y.item(), x.grad.item()) == (30, 10)


def test_a_parameter_keeps_a_class_that_takes_calls():
    layer = nn.Linear(2, 2)
    layer.weight = nn.Parameter(cygrad.eye(2).as_subclass(Logged))
    assert isinstance(layer.weight, nn.Parameter)
    assert len(list(layer.parameters())) == 2
    seen.clear()
    result = layer(cygrad.ones(2))
    assert seen == [F.linear]
    result.sum().backward()
    assert layer.weight.grad.tolist() == [[1, 1], [1, 1]]


def test_a_mode_sees_factories_and_only_its_own_thread():
    class Wide(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is nn.init.normal_:
                return kwargs["tensor"].fill_(7)
            return func(*args, **kwargs | ({"dtype": cygrad.int8} if func is cygrad.ones else {}))

    with Wide():
        thread = threading.Thread(target=lambda: seen.append(cygrad.ones(1).dtype))
        thread.start()
        thread.join()
        assert cygrad.ones(1).dtype is cygrad.int8
        assert nn.init.normal_(cygrad.empty(1)).item() == 7
        assert has_torch_function([1])
        with pytest.raises(RuntimeError):
            cygrad.ones(-1)
        assert cygrad.ones(1).dtype is cygrad.int8
    assert seen == [cygrad.float32] == [cygrad.ones(1).dtype]
    assert not has_torch_function([cygrad.ones(1), nn.Parameter()])


def test_a_class_that_needs_dispatch_is_refused_on_use():
    class Deep(Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            pass

    with pytest.raises(NotImplementedError, match="Deep needs __torch_dispatch__"):
        cygrad.ones(1).as_subclass(Deep)


class Packed(Logged):
    __slots__ = ("unit",)

    def __getstate__(self):
        return self.unit.upper()

    def __setstate__(self, state):
        self.unit = state


def test_pickling_uses_the_state_of_the_class():
    x = cygrad.ones(2).as_subclass(Packed)
    x.unit = "m"
    file = io.BytesIO()
    cygrad.save(x, file)
    file.seek(0)
    for twin in pickle.loads(pickle.dumps(x)), cygrad.load(file, weights_only=False):
        assert (type(twin), twin.unit, twin.tolist()) == (Packed, "M", [1, 1])
    assert type(copy.deepcopy(x)) is Packed
    for function in (cygrad.zeros, F.relu, Tensor.to, cygrad.autograd.grad, nn.init.normal_):
        assert pickle.loads(pickle.dumps(function)) is function


def test_a_function_can_be_overridden_by_its_arguments():
    class Base:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented if kwargs else (cls, func, args)

    class Derived(Base):
        pass

    overrides, values = cygrad.overrides, (cygrad.ones(1), Base(), Derived())
    assert overrides.has_torch_function(values)
    assert not overrides.has_torch_function(values[:1])
    assert overrides.handle_torch_function(max, values, 1) == (Derived, max, (1,))
    with pytest.raises(TypeError, match="no implementation"):
        overrides.handle_torch_function(max, values, key=1)


@pytest.mark.parametrize(
    "slope",
    [
        cygrad.func.grad(cygrad.cos),
        cygrad.func.jacrev(cygrad.cos),
        cygrad.func.jacfwd(cygrad.cos),
        cygrad.func.grad(lambda x: cygrad.func.implicit(lambda s: s - x.cos(), x.cos())),
        lambda x: cygrad.func.linearize(cygrad.cos, x)[1](cygrad.ones_like(x)),
        lambda x: cygrad.autograd.functional.jacobian(cygrad.cos, x),
        lambda x: cygrad.autograd.functional.jacobian(cygrad.cos, x, vectorize=True),
        lambda x: cnp.grad(cnp.cos)(x),
    ],
)
def test_a_mode_does_not_reach_into_the_formulas_of_derivatives(slope):
    class NoSines(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **(kwargs or {})) if func.__name__ != "sin" else args[0] * 0

    x = cygrad.tensor(1.0, dtype=cygrad.float64)
    with NoSines():
        found = slope(x)
    assert float(found) == pytest.approx(-x.sin().item())


def test_an_operator_that_is_handed_to_a_transform_or_a_checkpoint_is_offered():
    class Hyperbolic(Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            func = cygrad.sinh if func is cygrad.sin else func
            return super().__torch_function__(func, types, args, kwargs)

    x = cygrad.tensor(1.0, requires_grad=True)
    found = checkpoint(cygrad.sin, x.as_subclass(Hyperbolic), use_reentrant=False)
    assert found.item() == x.sinh().item()
    (found + x).backward()
    assert x.grad.item() == pytest.approx(x.cosh().item() + 1)
    with Logging():
        cygrad.func.grad(cygrad.tan)(x)
    assert seen.count(cygrad.tan) == 1
