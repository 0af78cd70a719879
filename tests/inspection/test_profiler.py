"""What the profiler records. Times are held only to their own arithmetic."""

import gc
import os
import threading
from collections import Counter

import numpy as np
import pytest

import cygrad as torch
from cygrad import nn
from cygrad.profiler import profile, record_function


def leaf(*shape):
    return torch.ones(*shape, requires_grad=True)


def outermost(profiler):
    return [event.name for event in profiler.events() if event.cpu_parent is None]


def by_key(profiler):
    return {row.key: row for row in profiler.key_averages()}


def check_times(events):
    for event in events:
        inside = sum(child.cpu_time_total for child in event.cpu_children)
        assert event.self_cpu_time_total >= 0
        assert event.self_cpu_time_total + inside == pytest.approx(event.cpu_time_total)
        assert event.time_range.elapsed_us() == pytest.approx(event.cpu_time_total, abs=1e-4)
        for child in event.cpu_children:
            assert child.cpu_parent is event and child.thread == event.thread
            assert event.time_range.start <= child.time_range.start
            assert child.time_range.end <= event.time_range.end


def test_forward_and_backward_in_order():
    x = leaf(3)
    x.cos()
    with profile() as profiler:
        (x * 2).sin().sum().backward()
    x.cos()
    assert outermost(profiler) == [
        "aten::mul", "aten::sin", "aten::sum", "SumBackward0", "SinBackward0", "MulBackward0",
        "torch::autograd::AccumulateGrad",
    ]  # fmt: skip
    check_times(profiler.events())


def assign(x, key, value):
    x[key] = value


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("neg", lambda x: -x),
        ("matmul", lambda x: x @ x),
        ("add_", lambda x: x.__iadd__(1)),
        ("add", lambda x: torch.add(x, 1, out=x)),
        ("copy_", lambda x: x.copy_(x)),
        ("t_", lambda x: x.t_()),
        ("select", lambda x: x[0]),
        ("slice", lambda x: x[:, 1:]),
        ("index", lambda x: x[[0, 1]]),
        ("fill_", lambda x: assign(x, 0, 1.0)),
        ("index_put_", lambda x: assign(x, [0], 1.0)),
        ("linear", lambda x: nn.functional.linear(x, x)),
        ("layer_norm", lambda x: nn.functional.layer_norm(x, (2,))),
        ("conv1d", lambda x: nn.functional.conv1d(x[None], x[..., None])),
        ("zeros", lambda x: torch.zeros(2)),
        ("ones_like", torch.ones_like),
        ("new_zeros", lambda x: x.new_zeros(2)),
        ("arange", lambda x: torch.arange(2)),
        ("tensor", lambda x: torch.tensor([1.0])),
        ("randn", lambda x: torch.randn(2)),
        ("item", lambda x: x[0, 0].item()),
        ("item", lambda x: float(x[0, 0])),
        ("tolist", lambda x: x.tolist()),
        ("sin", torch.vmap(torch.sin)),
    ],
)
def test_each_way_to_an_operator_gives_one_event(name, call):
    x = torch.ones(2, 2)
    with profile() as profiler:
        call(x)
    assert outermost(profiler).count(f"aten::{name}") == 1
    if name == "copy_":
        assert len(profiler.events()) == 1


def test_training_shows_every_node_and_computes_the_same():
    def train():
        torch.manual_seed(0)
        front = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.MaxPool1d(2), nn.Dropout())
        model = nn.ModuleList([front, nn.LSTM(4, 4), nn.TransformerEncoderLayer(4, 2, 8)])
        optimizer = torch.optim.Adam(model.parameters())
        scores = model[2](model[1](front(torch.randn(3, 2, 10)))[0])
        loss = nn.functional.cross_entropy(scores[:, 0], torch.tensor([0, 1, 2]))
        nodes, pending = set(), [loss.grad_fn]
        while pending:
            if (node := pending.pop()) is not None and node not in nodes:
                nodes.add(node)
                pending += [source for source, _ in node.next_functions]
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return Counter(node.name() for node in nodes), list(model.parameters())

    with profile(record_shapes=True, profile_memory=True) as profiler:
        nodes, parameters = train()
    counts = Counter(outermost(profiler))
    assert {name: counts[name] for name in nodes} == nodes
    assert counts["Optimizer.step#Adam.step"] == counts["Optimizer.zero_grad#Adam.zero_grad"] == 1
    assert all(map(torch.equal, parameters, train()[1]))
    check_times(profiler.events())


def test_custom_functions_and_hooks_hold_their_operators():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, label):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0], None

    x = leaf(2)
    with profile(record_shapes=True) as profiler:
        y = Cube.apply(x, ("a", "b"))
        y.register_hook(torch.cos)
        torch.autograd.grad(y.sum(), x)
    events = {event.name: event for event in profiler.events()}
    assert [child.name for child in events["Cube"].cpu_children] == ["aten::pow"]
    assert [each.name for each in events["CubeBackward"].cpu_children] == ["aten::cos", "aten::mul"]
    assert events["Cube"].input_shapes == [[2], []] and events["CubeBackward"].input_shapes == [[2]]
    assert "torch::autograd::AccumulateGrad" not in events


def test_an_error_ends_its_events_even_while_the_traceback_lives():
    y = leaf(2).exp()
    y.register_hook(lambda grad: 1 / 0)
    x = torch.ones(2, 3)
    with profile() as profiler:
        with pytest.raises(RuntimeError) as first, record_function("block"):
            x @ x
        with pytest.raises(ZeroDivisionError) as second:
            y.backward(y)
        x.sin()
    assert first.traceback and second.traceback
    assert outermost(profiler) == ["block", "ExpBackward0", "aten::sin"]


def test_shapes_group_events():
    a, b = torch.ones(2, 3), torch.ones(5)
    with profile(record_shapes=True) as profiler:
        a * a, b * 2, a * a, torch.cat([b, b])
    rows = profiler.key_averages(group_by_input_shape=True)
    assert [(row.key, row.count, row.input_shapes) for row in rows][:3] == [
        ("aten::mul", 2, [[2, 3], [2, 3]]),
        ("aten::mul", 1, [[5], []]),
        ("aten::cat", 1, [[[5], [5]], []]),
    ]
    assert by_key(profiler)["aten::mul"].count == 3


def test_memory_is_charged_where_it_is_allocated_and_freed():
    x, old = leaf(256), torch.ones(999)
    with profile(profile_memory=True) as profiler:
        with record_function("forward"):
            kept = x.exp().sin()
            x.cos()
        kept.view(16, 16)
        del old
        kept.backward(kept)
        del kept
    rows = by_key(profiler)
    memory = {key: (row.cpu_memory_usage, row.self_cpu_memory_usage) for key, row in rows.items()}
    assert memory["aten::exp"] == memory["aten::cos"] == (1024, 1024)
    assert memory["forward"] == (2048, -1024)
    assert memory["aten::view"] == (0, 0)
    assert memory["SinBackward0"] == (1024, 1024) and memory["ExpBackward0"] == (-1024, -1024)
    assert memory["[memory]"] == (-1024, -1024)
    assert profiler.events().total_average().self_cpu_memory_usage == 1024  # `x.grad`
    assert "Peak memory on cpu: 3.0 KiB" in profiler.key_averages().table()


def test_arrays_count_when_a_kernel_made_them():
    array = np.ones(100)
    with profile(profile_memory=True) as profiler:
        x = torch.from_numpy(array)
        with record_function("borrowing"):
            kept = [torch.from_numpy(array), x.data]
        kept.append(x.cumsum(0))
        kept.append(kept[-1].data)
    assert by_key(profiler)["borrowing"].cpu_memory_usage == 0
    assert by_key(profiler)["aten::cumsum"].cpu_memory_usage == 800
    assert profiler.events().total_average().cpu_memory_usage == 800


def test_no_tensor_is_kept_alive():
    with profile(record_shapes=True, profile_memory=True) as profiler:
        leaf(50, 50).exp().sum().backward()
        gc.collect()
    assert by_key(profiler)["aten::exp"].cpu_memory_usage == 10_000
    assert profiler.events().total_average().cpu_memory_usage == 0


def test_threads_have_their_own_nesting():
    shared, together = record_function("work"), threading.Barrier(3)

    def work():
        with shared:
            together.wait()
            for _ in range(20):
                leaf(300, 300).exp().sum().backward()

    threads = [threading.Thread(target=work) for _ in range(3)]
    with profile(profile_memory=True) as profiler:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    blocks = [event for event in profiler.events() if event.cpu_parent is None]
    assert sorted(event.thread for event in blocks) == sorted(each.native_id for each in threads)
    for block in blocks:
        assert [child.name for child in block.cpu_children].count("ExpBackward0") == 20
    check_times(profiler.events())


def test_starting_and_stopping_while_another_thread_works():
    stop, asked, answered = threading.Event(), threading.Event(), threading.Event()

    def work():
        while not stop.is_set():
            if was_asked := asked.is_set():
                asked.clear()
            leaf(300, 300).exp().sum().backward()
            if was_asked:
                answered.set()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(20):
            with profile(profile_memory=True) as profiler:
                answered.clear()
                asked.set()
                assert answered.wait(300)
            assert "ExpBackward0" in by_key(profiler)
            check_times(profiler.events())
    finally:
        stop.set()
        thread.join()


def test_recursion_is_counted_once_in_totals():
    @record_function("descend")
    def descend(depth):
        """Go down."""
        return torch.ones(4) if depth == 0 else descend(depth - 1)

    with profile(profile_memory=True) as profiler:
        kept = descend(3)
    row = by_key(profiler)["descend"]
    assert (row.count, row.cpu_memory_usage) == (4, kept.nbytes)
    assert row.cpu_time_total == profiler.events()[0].cpu_time_total
    assert descend.__doc__ == "Go down."


def test_blocks_that_overlap_or_outlast_the_profile():
    before, first, second = (record_function(name) for name in ("before", "first", "second"))
    before.__enter__()
    with profile() as profiler:
        first.__enter__()
        second.__enter__()
        first.__exit__()
        before.__exit__()
        torch.ones(1)
    second.__exit__()
    one, two, ones = profiler.events()
    assert (one.name, two.name, ones.cpu_parent) == ("first", "second", two)
    assert profiler.events().self_cpu_time_total == pytest.approx(two.time_range.end)


def test_one_profiler_records_at_a_time():
    with profile() as outer:
        with pytest.raises(RuntimeError, match="already recording"), profile():
            pass
        with pytest.raises(RuntimeError, match="already been started"):
            outer.start()
        with pytest.raises(RuntimeError, match="still recording"):
            outer.events()
        torch.ones(1)
    assert outermost(outer) == ["aten::ones"]
    with outer:
        torch.zeros(1)
    assert outermost(outer) == ["aten::zeros"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_free_to_profile_itself():
    with profile():
        if (child := os.fork()) == 0:
            status = 1
            try:
                with profile() as own:
                    torch.ones(1)
                status = int(outermost(own) != ["aten::ones"])
            finally:
                os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
