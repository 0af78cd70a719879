"""The profiler and the drawing of a graph, with tensors on a GPU."""

import pytest

import cygrad as torch

pytestmark = pytest.mark.usefixtures("gpu")


def test_the_profiler_counts_device_memory_and_says_what_its_times_mean():
    x = torch.ones(128, dtype=torch.float64, device="cuda")
    with torch.profiler.profile(profile_memory=True) as profiler:
        kept = [x + x, x.cumsum(0), x.cpu()]
    outermost = [event for event in profiler.events() if event.cpu_parent is None]
    memory = [(event.cpu_memory_usage, event.device_memory_usage) for event in outermost]
    assert memory == [(0, kept[0].nbytes), (0, kept[1].nbytes), (kept[2].nbytes, 0)]
    table = profiler.key_averages().table(sort_by="self_cuda_memory_usage")
    assert "Self CUDA Mem" in table and "how long it took to queue the work" in table


def test_a_drawing_marks_the_rarer_device():
    x = torch.ones(3, requires_grad=True)
    source = torch.autograd.graph.draw(x.cuda() * 2).source
    assert "[3] cpu" in source and "float32 on cuda:0 unless marked" in source
