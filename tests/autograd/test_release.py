"""What a backward pass frees, and what a second one then finds."""

import gc
import weakref

import numpy as np
import pytest

import cygrad as torch
from tests.autograd.helpers import check, const, leaf, watched_leaf
from tests.isolation import isolated, megabytes


def scatter_by_list(source):
    target = torch.zeros(4, dtype=torch.float64)
    target[[0, 3]] = source[[2, 2]]
    return target


def test_second_backward_through_a_released_list_is_refused():
    x = leaf([1.0, 2.0, 3.0])
    total = scatter_by_list(x).sum()
    total.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        total.backward()
    assert x.grad.tolist() == [0, 0, 2]


def test_retain_graph_keeps_a_saved_list():
    x = leaf([1.0, 2.0, 3.0])
    total = scatter_by_list(x).sum()
    total.backward(retain_graph=True)
    total.backward()
    assert x.grad.tolist() == [0, 0, 4]


def test_nodes_that_saved_nothing_run_any_number_of_times():
    x = leaf([1.0, 2.0])
    total = torch.cat([x + 1, -x[:1]]).sum()
    for _ in range(3):
        total.backward()
    assert x.grad.tolist() == [0, 3]


def test_backward_frees_a_saved_list_while_the_output_lives():
    array = np.array([0, 0, 1])
    alive = weakref.ref(array)
    total = leaf([1.0, 2.0])[torch.from_numpy(array)].sum()
    del array
    gc.collect()
    assert alive() is not None
    total.backward()
    assert alive() is None
    assert total.item() == 4


@pytest.mark.beyond_torch
def test_generated_node_reports_its_release():
    picked = leaf([1.0, 2.0])[torch.tensor([1, 1])]
    node = picked.grad_fn
    picked.sum().backward(retain_graph=True)
    assert node.variables_were_released_ is False
    assert [index.tolist() for index in node._saved_indices] == [[1, 1]]
    picked.sum().backward()
    assert node.variables_were_released_ is True
    with pytest.raises(RuntimeError, match="retain_graph"):
        _ = node._saved_indices


def test_second_backward_through_indexing_asks_for_retain_graph():
    x = leaf([1, 2, 3])
    buffer = const([0, 0, 0, 0])
    buffer[[3, 0]] = x[[2, 2]]
    buffer.sum().backward(retain_graph=True)
    buffer.sum().backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        buffer.sum().backward()
    check(x.grad, [0, 0, 4])


@isolated
def test_training_memory_is_flat_without_the_garbage_collector():
    nn = torch.nn
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    inputs, labels = torch.randn(16, 8), torch.arange(16) % 4

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(inputs), labels)
            loss.backward()
            optimizer.step()
        return loss.item()

    gc.disable()
    train(1_000)
    before = megabytes()
    assert train(20_000) < 0.01
    growth = megabytes() - before
    assert growth < 1, f"grew by {growth:.1f} MB"


@isolated
def test_backward_frees_activations_while_the_loss_is_held():
    x, losses = torch.ones(1 << 20, requires_grad=True), []

    def passes(count):  # Each saves ten activations of 4 MB.
        for _ in range(count):
            y = x
            for _ in range(10):
                y = y.tanh()
            losses.append(y.sum())
            losses[-1].backward()

    gc.disable()
    passes(3)
    before = megabytes()
    passes(40)
    growth = megabytes() - before
    assert growth < 100, f"grew by {growth:.0f} MB"


@pytest.mark.beyond_torch
@isolated
def test_cycle_through_a_hook_is_collected():
    x, memory = watched_leaf()
    y = x * x
    y.register_hook(lambda grad, owner=y: grad * owner)
    assert memory() is not None
    del x, y
    gc.collect()
    assert memory() is None


@isolated
def test_cycle_through_a_function_context_is_collected():
    class KeepsOutput(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.source, ctx.result = x, x * 2
            return ctx.result

    x, memory = watched_leaf()
    y = KeepsOutput.apply(x)
    del x
    assert memory() is not None
    del y
    gc.collect()
    assert memory() is None


@pytest.mark.beyond_torch
@isolated
def test_cycle_through_a_differentiable_grad_is_collected():
    x, memory = watched_leaf()
    (x * x * x).sum().backward(create_graph=True)
    assert x.grad.requires_grad and memory() is not None
    del x
    gc.collect()
    assert memory() is None
