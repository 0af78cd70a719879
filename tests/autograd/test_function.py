"""User-defined functions."""

import pytest

import cygrad as torch
from cygrad.autograd import Function
from cygrad.autograd.function import once_differentiable
from tests.autograd.helpers import cases, check, const, function, leaf, no_collector, watched


class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] ** 2 * grad


class Exp(Function):
    @staticmethod
    def forward(x, rate=1.0):
        return (x * rate).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        _, ctx.rate = inputs
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0] * ctx.rate, None


class Double(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


def copy_of(ctx, x, *others):
    return x.clone()


@pytest.mark.parametrize(
    "func",
    cases(
        {
            "saves input": Cube.apply,
            "saves output": lambda x: Exp.apply(x, 2.0),
            "default argument": Exp.apply,
            "keyword argument": lambda x: Exp.apply(x, rate=3.0),
            "dirty": lambda x: Double.apply(x.sin()) ** 2,
            "dirty view": lambda x: Double.apply(x.sin()[1:])._base ** 2,
        }
    ),
)
def test_first_and_second_derivatives(func):
    assert torch.autograd.gradcheck(func, leaf([0.5, -1.0]))
    assert torch.autograd.gradgradcheck(func, leaf([0.5, -1.0]))


def test_context_is_the_node():
    def forward(ctx, a, number, b, c):
        ctx.note = "kept"
        return a * b

    a, b = leaf(1.0), const(2.0)
    node = function(forward, name="Mine")(a, 3, b, a * 2).grad_fn
    assert node.name() == type(node).__name__ == "MineBackward"
    assert (node.note, node.needs_input_grad) == ("kept", (True, False, False, True))
    names = [edge and edge.name().rpartition(":")[2] for edge, _ in node.next_functions]
    assert names == ["AccumulateGrad", None, "MulBackward0"]
    assert isinstance(node, torch.autograd.function.FunctionCtx)


@pytest.mark.parametrize("create_graph", [False, True])
def test_grad_mode_in_forward_and_backward(create_graph):
    modes = []

    def note(ctx, x):
        modes.append((torch.is_grad_enabled(), x.requires_grad))
        return x + 1

    x = leaf(1.0)
    torch.autograd.grad(function(note, note)(x), x, create_graph=create_graph)
    assert modes == [(False, True), (create_graph, False)]


def test_nothing_is_recorded_without_a_reason():
    assert Cube.apply(const(2.0)).grad_fn is None
    with torch.no_grad():
        assert not Cube.apply(leaf(2.0)).requires_grad
    assert not function(lambda ctx, xs: xs[0] + 1)([leaf(1.0)]).requires_grad


def test_results_that_are_not_differentiable_tensors():
    seen = []

    def backward(ctx, *grads):
        seen.extend(grads)
        return grads[1] * 2

    x = leaf([1.0])
    label, y, nothing, count = function(lambda ctx, x: ("a", x * 2, None, x.long()), backward)(x)
    assert (label, nothing, count.requires_grad, y.output_nr) == ("a", None, False, 1)
    y.sum().backward()
    assert (seen[0], seen[2], seen[3].tolist(), x.grad.tolist()) == (None, None, [0], [2])
    assert function(lambda ctx, x: 7)(x) == 7
    assert isinstance(function(lambda ctx, x: (x + 1,))(x), tuple)


@pytest.mark.parametrize("materialize", [False, True])
def test_gradient_of_an_unused_output(materialize):
    seen = []

    def forward(ctx, x):
        ctx.set_materialize_grads(materialize)
        return x.clone(), x.float().expand(3).clone()

    function(forward, lambda ctx, a, b: seen.append(b) or a)(leaf(1.0))[0].backward()
    if materialize:
        assert (seen[0].tolist(), seen[0].dtype) == ([0, 0, 0], torch.float32)
    else:
        assert seen == [None]


def test_returned_gradient_is_reduced_and_cast():
    x = leaf([[1.0], [2.0]])
    function(copy_of, lambda ctx, grad: torch.ones(4, 2, 3))(x).sum().backward()
    check(x.grad, [[12], [12]])
    assert x.grad.dtype == torch.float64


@pytest.mark.parametrize(
    ("returned", "error", "message"),
    [
        (lambda g: g, RuntimeError, "number of gradients"),
        (lambda g: (g, None, g), RuntimeError, "number of gradients"),
        (lambda g: (g, g), RuntimeError, "position 2"),
        (lambda g: (g[:1], None), RuntimeError, "shape"),
        (lambda g: (1.0, None), RuntimeError, "float"),
    ],
    ids=["too few", "too many", "for a number", "shape", "type"],
)
def test_bad_gradients_are_refused(returned, error, message):
    x = leaf([1.0, 2.0])
    y = function(copy_of, lambda ctx, grad: returned(grad))(x, 3)
    with pytest.raises(error, match=message):
        y.sum().backward()
    assert x.grad is None


def test_none_means_no_gradient():
    x = leaf(1.0)
    blocked = function(copy_of, lambda ctx, grad: None)
    blocked(x.sin()).backward()
    assert x.grad is None
    (blocked(x) + x).backward()
    check(x.grad, 1)


def test_gradient_that_backward_keeps_is_not_accumulated_into():
    x, kept = leaf([1.0]), const([5.0])
    fixed = function(copy_of, lambda ctx, grad: kept)
    for _ in range(2):
        (fixed(x) + fixed(x)).sum().backward()
    assert (x.grad.tolist(), kept.tolist()) == ([20], [5])


def test_missing_methods_and_the_vjp_alias():
    class Aliased(Function):
        forward = staticmethod(copy_of)
        vjp = staticmethod(lambda ctx, grad: grad * 4)

    x = leaf(1.0)
    Aliased.apply(x).backward()
    check(x.grad, 4)
    with pytest.raises(NotImplementedError, match="backward"):
        function(copy_of)(x).backward()
    with pytest.raises(NotImplementedError, match="forward"):
        type("Empty", (Function,), {}).apply(x)


def test_subclass_overrides_backward():
    class Flipped(Cube):
        @staticmethod
        def backward(ctx, grad):
            return -Cube.backward(ctx, grad)

    x = leaf(2.0)
    y = Flipped.apply(x)
    y.backward()
    assert (y.grad_fn.name(), x.grad.item()) == ("FlippedBackward", -12)


def test_error_in_forward_restores_the_mode():
    with pytest.raises(ZeroDivisionError):
        function(lambda ctx, x: 1 // 0)(leaf(1.0))
    assert torch.is_grad_enabled()


def test_saved_tensors_are_checked_and_released():
    x = leaf(2.0) + 0
    y = Cube.apply(x)
    assert y.grad_fn.saved_tensors[0] is x
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.grad_fn.saved_tensors
    y = Exp.apply(leaf(1.0))
    y.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.backward()
    with pytest.raises(TypeError, match="save_for_backward"):
        function(lambda ctx, x: ctx.save_for_backward(3) or x + 1)(leaf(1.0))


def test_saved_output_makes_no_cycle():
    with no_collector():
        x, memory = watched(1.0)
        y = Exp.apply(x.requires_grad_())
        assert y.grad_fn.saved_tensors[0].grad_fn is y.grad_fn
        del x, y
        assert memory() is None


def test_once_differentiable():
    square = function(
        lambda ctx, x: ctx.save_for_backward(x) or x * x,
        once_differentiable(lambda ctx, grad: 2 * grad * ctx.saved_tensors[0]),
    )
    x = leaf(3.0)
    (slope,) = torch.autograd.grad(square(x), x, leaf(1.0), create_graph=True)
    check(slope, 6)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.backward()


def test_output_returned_twice_gets_both_gradients():
    x = leaf(1.0)
    a, b = function(lambda ctx, x: (x + 0,) * 2, lambda ctx, a, b: a + b)(x)
    (a + 10 * b).backward()
    check(x.grad, 11)
    assert (a is b, a.output_nr) == (True, 1)


def test_input_returned_twice_is_one_tensor_only_if_it_is_dirty():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2), x

    x = leaf(1.0)
    written = x + 0
    a, b = function(forward, lambda ctx, a, b: 2 * (a + b))(written)
    assert a is b is written
    (a + 10 * b).backward()
    check(x.grad, 22)
    a, b = function(lambda ctx, x: (x, x))(x)
    assert (a.output_nr, b.output_nr) == (0, 1)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_view_returned_while_nothing_is_recorded_follows_the_rules_of_such_views(mode):
    x = leaf([1.0, 2.0])
    with mode():
        view = function(lambda ctx, x: x[:])(x)
    assert (view.requires_grad, view._base is x, view.grad_fn) == (True, True, None)
    with pytest.raises(RuntimeError, match="A view was created in"):
        view.zero_()
    check(x, [1, 2])


@pytest.mark.beyond_torch
def test_captured_result_keeps_its_history_and_is_not_overwritten():
    captured = leaf([1.0]) * 2
    y = function(lambda ctx, x: captured)(leaf([1.0]))
    assert captured.grad_fn.name() == "MulBackward0"
    with pytest.raises(RuntimeError, match="custom Function"):
        y.mul_(2)


def test_only_the_arguments_that_were_passed_are_inputs():
    scaled = function(lambda ctx, x, a=2, b=3, *, c=5: x * a * b * c, lambda ctx, g: (g, None))
    x = leaf(1.0)
    y = scaled(x, a=7)
    y.backward()
    assert (y.item(), x.grad.item()) == (105, 1)


def test_anything_may_be_saved_while_nothing_is_recorded():
    check(function(lambda ctx, x: ctx.save_for_backward(3) or x + 1)(const(1.0)), 2)


def test_saved_tensors_can_be_cleared_on_access():
    class Once(Cube):
        clear_saved_tensors_on_access = True

    x = leaf(2.0)
    y = Once.apply(x)
    assert y.grad_fn.saved_tensors[0] is x
    with pytest.raises(RuntimeError, match="accessed once"):
        y.backward()
    x = leaf(2.0)
    Once.apply(x).backward()
    check(x.grad, 12)


@pytest.mark.parametrize("retain_graph", [False, True])
def test_backward_may_free_the_saved_tensors_early(retain_graph):
    def backward(ctx, grad):
        ctx.maybe_clear_saved_tensors()
        assert (memory() is not None) == retain_graph
        return grad

    kept, memory = watched(1.0)
    x = leaf(1.0)
    y = function(lambda ctx, x: ctx.save_for_backward(pile.pop()) or x + 0, backward)
    pile = [kept]
    del kept
    y(x).backward(retain_graph=retain_graph)
    check(x.grad, 1)


def test_boxed_gradients_can_be_freed_by_backward():
    memories = []

    class Boxed(Function):
        boxed_grads_call = True

        @staticmethod
        def forward(ctx, x):
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, grads):
            total = 2 * grads[0] + 3 * grads[1]
            grads.clear()
            assert memories[0]() is None
            return total

    def fresh_gradient(ctx, grad):
        gradient, memory = watched(5.0)
        memories.append(memory)
        return gradient

    x = leaf(1.0)
    function(copy_of, fresh_gradient)(Boxed.apply(x)[0]).backward()
    check(x.grad, 10)


def test_zeros_for_constant_outputs_can_be_declined():
    def forward(ctx, x):
        constant = x * 3
        ctx.mark_non_differentiable(constant)
        ctx._materialize_non_diff_grads = False
        return x * 1, x * 2, constant

    seen = []
    function(forward, lambda ctx, *grads: seen.extend(grads))(leaf(1.0))[0].backward()
    assert [each is None for each in seen] == [False, False, True]


def test_non_differentiable_input_that_is_returned_is_detached():
    x = leaf(1.0)
    y = function(lambda ctx, x: ctx.mark_non_differentiable(x) or x)(x)
    assert (y.requires_grad, x.requires_grad, y.data_ptr()) == (False, True, x.data_ptr())


def test_dirty_input_is_returned_itself_with_a_new_version():
    def forward(ctx, x):
        x.detach().numpy()[...] *= 2
        ctx.mark_dirty(x)
        return x

    x = leaf([1.0]) + 0
    earlier = x.sin()
    assert function(forward)(x) is x
    assert (x._version, x.grad_fn.name()) == (1, "CustomBackward")
    with pytest.raises(RuntimeError, match="inplace operation"):
        earlier.sum().backward()


def test_misuse_of_mark_dirty():
    with pytest.raises(RuntimeError, match="leaf"):
        Double.apply(leaf([1.0]))
    with pytest.raises(RuntimeError, match="dirty"):
        function(lambda ctx, x: ctx.mark_dirty(x) or x + 1)(leaf([1.0]) + 0)
    with pytest.raises(RuntimeError, match="view"):
        function(lambda ctx, x: ctx.mark_dirty(x) or (x, x + 1))((leaf([1.0, 2.0]) + 0)[:1])


@pytest.mark.parametrize(
    "forward", cases({"input": lambda ctx, x: x, "view": lambda ctx, x: x[:1]})
)
def test_view_made_by_a_function_cannot_be_written_to(forward):
    base = leaf([1.0, 2.0]) + 0
    view = function(forward)(base)
    assert view._base is base
    with pytest.raises(RuntimeError, match="custom Function"):
        view.mul_(2)
    base.mul_(2)
    with pytest.raises(RuntimeError, match="custom Function"):
        view.sum()


def test_backward_may_run_a_graph_recorded_in_forward():
    def forward(ctx, x):
        with torch.enable_grad():
            ctx.inner = x.detach().requires_grad_()
            ctx.result = ctx.inner**3
        return ctx.result.detach()

    def backward(ctx, grad):
        return torch.autograd.grad(ctx.result, ctx.inner, grad)

    x = leaf(2.0)
    (function(forward, backward)(x) * 2 + x).backward()
    check(x.grad, 25)


def test_long_chain_of_functions_is_freed():
    identity = function(copy_of, lambda ctx, grad: grad)
    y, memory = watched(1.0)
    y.requires_grad_()
    for _ in range(3000):
        y = identity(y)
    y.backward()
    del y
    assert memory() is None


def test_marked_output_is_not_differentiable():
    class Pair(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            outputs = a.clone(), b.clone()
            needs = ctx.needs_input_grad
            ctx.mark_non_differentiable(*(o for o, n in zip(outputs, needs, strict=True) if not n))
            return outputs

        @staticmethod
        def backward(ctx, grad_a, grad_b):
            assert grad_b.tolist() == [0]
            return grad_a, None

    x = leaf([1.0])
    a, b = Pair.apply(x, const([5.0]))
    assert (a.requires_grad, b.requires_grad) == (True, False)
    (a * b).sum().backward()
    assert x.grad.tolist() == [5]


def test_returned_input_gets_its_own_place_in_the_graph():
    class PassAndScale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            return a, a * 10 + b

        @staticmethod
        def backward(ctx, grad_same, grad_sum):
            return grad_same + 10 * grad_sum, grad_sum

    x, y = leaf([1.0]), leaf([1.0])
    same, total = PassAndScale.apply(x, y)
    seen = []
    same.register_hook(lambda grad: seen.append(grad.tolist()))
    (2 * same + total + 100 * x).sum().backward()
    assert same is not x
    assert x.is_leaf
    assert (seen, x.grad.tolist(), y.grad.tolist()) == ([[2]], [112], [1])
    version = same._version
    with torch.no_grad():
        x.add_(1)
    assert same._version == version + 1


def test_dirty_constant_joins_the_graph():
    contexts = []

    class AddInto(torch.autograd.Function):
        @staticmethod
        def forward(ctx, target, amount):
            contexts.append(ctx)
            ctx.mark_dirty(target)
            return target.add_(amount), amount * 3

        @staticmethod
        def backward(ctx, grad_target, grad_tripled):
            return grad_target, grad_target + 3 * grad_tripled

    x, y = const([1.0, 1.0]), leaf([2.0, 3.0])
    out, _ = AddInto.apply(x, y)
    assert out is x
    assert x.requires_grad
    assert x.grad_fn is contexts[0]
    out.sum().backward()
    assert y.grad.tolist() == [1, 1]


def test_none_can_be_saved_and_surplus_none_gradients_are_ignored():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(None, x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            nothing, x = ctx.saved_tensors
            assert nothing is None
            return 3 * x * x * grad, None, None

    x = leaf([2.0])
    Cube.apply(x).sum().backward()
    assert x.grad.tolist() == [12]


def test_exception_from_a_custom_backward_arrives_unchanged():
    problem = LookupError("no such table")

    class Failing(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x + 1

        @staticmethod
        def backward(ctx, grad):
            raise problem

    with pytest.raises(LookupError) as caught:
        Failing.apply(leaf(1)).backward()
    assert caught.value is problem
    assert "raise problem" in str(caught.traceback[-1].statement)


@pytest.mark.parametrize("count", range(1, 11))
def test_a_function_with_any_number_of_arguments(count):
    class Total(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *args):
            return sum(args)

        @staticmethod
        def backward(ctx, grad):
            return tuple(grad * i if on else None for i, on in enumerate(ctx.needs_input_grad, 1))

    args = [2.0 if i % 3 == 1 else torch.ones((), requires_grad=i % 3 == 0) for i in range(count)]
    total = Total.apply(*args)
    assert total.grad_fn.needs_input_grad == tuple(i % 3 == 0 for i in range(count))
    total.backward()
    assert [each.grad.item() for each in args[::3]] == list(range(1, count + 1, 3))


def test_a_function_is_read_anew_at_each_call():
    class Scale(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: grad * 2)

    x = torch.ones((), requires_grad=True)
    Scale.apply(x).backward()
    Scale.forward = classmethod(lambda cls, ctx, x: x * 5)
    Scale.backward = staticmethod(lambda ctx, grad: grad * 5)
    y = Scale.apply(x)
    y.backward()
    assert (y.item(), x.grad.item()) == (5, 7)
