"""Memory that moves to where other processes can use it."""

import copy
import gc
import multiprocessing
import os
import pickle
import resource
import signal
import threading
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest

import cygrad as torch


def in_a_fork(action):
    process = multiprocessing.get_context("fork").Process(target=action)
    process.start()
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("size", [4, 4000])
@pytest.mark.parametrize("through", [lambda x: x, lambda x: x.data, lambda x: x[1::2][::-1]])
def test_every_alias_follows(size, through):
    x = torch.arange(float(size))
    aliases = [x[2:], x.data[2:], x.detach()[2:], torch.nn.Parameter(x)[2:]]
    through(x).share_memory_()
    in_a_fork(lambda: x.add_(10))
    assert [(each.is_shared(), each[0].item()) for each in aliases] == [(True, 12)] * 4


def test_memory_that_an_array_sees_does_not_move():
    array, x = np.zeros(3), torch.zeros(100)
    exported = x.numpy()
    for tensor, seen in ((torch.from_numpy(array), array), (x, exported)):
        with pytest.raises(RuntimeError, match="left behind"):
            tensor.share_memory_()
        tensor.add_(1)
        assert seen.all()
        received = pickle.loads(ForkingPickler.dumps(tensor))
        assert received.tolist() == seen.tolist()
        with pytest.raises(RuntimeError, match="read-only"):
            received.add_(1)


@pytest.mark.parametrize("kind", ["SimpleQueue", "Queue"])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: torch.nn.Parameter(x[:], False)])
def test_a_write_to_a_tensor_from_a_queue_arrives(kind, wrap):
    context = multiprocessing.get_context("fork")
    x, queue = torch.zeros(2), getattr(context, kind)()
    worker = context.Process(target=lambda: queue.get().add_(1))
    worker.start()
    queue.put(wrap(x))
    worker.join()
    assert x.tolist() == [1, 1]


def test_a_tensor_outlives_its_sender():
    queue = multiprocessing.get_context("fork").SimpleQueue()
    in_a_fork(lambda: queue.put(torch.arange(3)[1:]))
    assert queue.get().add_(1).tolist() == [2, 3]


def test_more_tensors_travel_than_there_were_descriptors():
    def send():
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (128, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        )
        kept = [pickle.loads(ForkingPickler.dumps(torch.ones(1))) for _ in range(200)]
        assert all(each.is_shared() for each in kept)

    in_a_fork(send)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_draw_can_draw():
    generator, stop = torch.Generator(), threading.Event()

    def draw():
        while not stop.is_set():
            torch.rand(1_000_000, generator=generator)

    def draw_in_time():
        signal.alarm(20)
        torch.rand(3, generator=generator)

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        for _ in range(10):
            in_a_fork(draw_in_time)
    finally:
        stop.set()
        thread.join()


def test_history_and_versions_survive_the_move():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    view, loss = x.detach()[:1], (x * x).sum()
    assert x.share_memory_() is x
    loss.backward(retain_graph=True)
    assert x.grad.tolist() == [2, 4]
    view.add_(1)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_an_optimiser_in_another_process_trains_the_shared_model():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    model.share_memory()
    in_a_fork(lambda: (model(torch.eye(2)).sum().backward(), optimizer.step()))
    assert model[1].bias.tolist() == [-2, -2]
    assert model[1].num_batches_tracked == 1
    assert model[1].bias.grad is None


def test_only_the_pickler_of_multiprocessing_sends_references():
    x = torch.zeros(4, dtype=torch.int16).share_memory_()
    whole, part = pickle.loads(ForkingPickler.dumps([x, x[2:]]))
    copies = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x), x.clone()]
    part.fill_(5)
    assert x.tolist() == whole.tolist() == [0, 0, 5, 5]
    assert whole._version == part._version > 0
    assert not any(each.any() or each.is_shared() for each in copies)
    with pytest.raises(RuntimeError, match="history"):
        ForkingPickler.dumps((torch.ones(1, requires_grad=True) * 2).share_memory_())


def test_empty_and_read_only_tensors():
    assert torch.empty(0, 3).share_memory_().is_shared()
    fixed = torch.from_numpy(np.broadcast_to(np.ones(1), (3,))).share_memory_()
    assert fixed.tolist() == [1, 1, 1]
    with pytest.raises(RuntimeError):
        fixed[:1].add_(1)


@pytest.mark.skipif(not os.access("/proc/self/fd", os.R_OK), reason="needs /proc")
def test_a_model_takes_two_descriptors_and_gives_them_back():
    def count():
        gc.collect()
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    before = count()
    model = torch.nn.Sequential(*[torch.nn.Linear(1, 1) for _ in range(20)]).share_memory()
    assert count() <= before + 2
    del model
    assert count() <= before


def test_sending_many_aliases_searches_the_heap_once(monkeypatch):
    model = torch.nn.Sequential(*[torch.nn.Linear(1, 1) for _ in range(20)])
    array, searches, search = np.zeros((30, 2)), [], gc.get_objects
    monkeypatch.setattr(gc, "get_objects", lambda: searches.append(1) or search())
    sent = model.state_dict(), list(torch.from_numpy(array))
    pickle.loads(ForkingPickler.dumps(sent))
    assert len(searches) <= 2
    assert all(each.is_shared() for each in model.parameters())
