"""Each rank also computes every rank's gradient on a plain copy, and compares with their mean."""

import contextlib
import copy
import gc
import pickle
import threading
import time
import types

import numpy as np
from harness import TIMEOUT, digest, raises, run_checks, same

import cygrad as torch
import cygrad.distributed as dist
from cygrad import nn
from cygrad.distributed._work import traffic
from cygrad.nn.parallel import DistributedDataParallel as DDP
from cygrad.utils.checkpoint import checkpoint
from cygrad.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group(timeout=TIMEOUT)
torch.set_default_dtype(torch.float64)
RANK, SIZE = dist.get_rank(), dist.get_world_size()
torch.manual_seed(RANK)


def batch(rank, step=0):
    return torch.tensor(np.random.default_rng([rank, step]).normal(size=(5, 4)))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))

    def forward(self, x, path=(0, 1, 2), reentrant=None, wrap=None):
        for index in path:
            layer = self.layers[index]
            x = layer(x) if reentrant is None else checkpoint(layer, x, use_reentrant=reentrant)
            x = x.tanh()
        return x if wrap is None else wrap(x)


def loss(model, rank, step=0, **options):
    return model(batch(rank, step).requires_grad_(), **options).square().sum()


def no_sync(model):
    return model.no_sync() if isinstance(model, DDP) else contextlib.nullcontext()


def inner(model):
    return model.module if isinstance(model, DDP) else model


def averaged(*steps, make=Net, tolerance=1e-12, **options):
    """Run each `step(model, rank)` in turn, with a bucket for each parameter and with one."""
    digests = []
    for settings in {"bucket_cap_mb": 0}, {}, {"bucket_cap_mb": 0, "gradient_as_bucket_view": True}:
        model = DDP(make(), **settings, **options)
        copies = [copy.deepcopy(model.module) for _ in range(SIZE)]
        for step in steps * 2:
            for rank, each in [(RANK, model), *enumerate(copies)]:
                each.zero_grad()
                step(each, rank)
            for own, *all_ in zip(*(each.parameters() for each in [model, *copies]), strict=True):
                grads = [each.grad.detach().cdouble() for each in all_ if each.grad is not None]
                assert (own.grad is None) == (not grads)
                if grads:
                    assert (own.grad.detach() - sum(grads) / SIZE).abs().max() < tolerance
            digests.append(digest(each.grad for each in model.parameters()))
    return digests


def plain(model, rank):
    loss(model, rank).backward()


def along(paths, **options):
    return lambda model, rank: loss(model, rank, path=paths[rank], **options).backward()


def check_training_matches_one_process():
    dataset = TensorDataset(torch.cat([batch(9, n) for n in range(12)]))
    model = DDP(Net())
    alone = copy.deepcopy(model.module)
    sampler, whole = DistributedSampler(dataset), DistributedSampler(dataset, 1, 0)
    for each, order, size in (model, sampler, 12 // SIZE), (alone, whole, 12):
        optimizer = torch.optim.Adam(each.parameters(), 0.01)
        for epoch in range(3):
            order.set_epoch(epoch)
            for (x,) in DataLoader(dataset, size, sampler=order):
                optimizer.zero_grad()
                (each(x) - x).square().mean().backward()
                optimizer.step()
    for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
        assert (ours - theirs).abs().max() < 1e-10
    return digest(model.parameters())


def check_unused_parameters_and_other_orders():
    paths = [(0,), (0, 1), (0,)], [(0, 1, 2), (2, 1, 0), (1, 2, 1)], [(2,), (), (1,)]
    return averaged(plain, *map(along, paths))


def check_a_rank_that_records_nothing():
    def step(model, rank):
        output = model(batch(rank), path=[0] * rank)
        if output.requires_grad:
            output.sum().backward()

    return averaged(step, find_unused_parameters=True)


def check_accumulation():
    def held_back(model, rank):
        with no_sync(model):
            for n in range(rank + 1):
                loss(model, rank, n, path=(2,)).backward()
        loss(model, rank, 7, path=(0,)).backward()

    def each_time(model, rank):
        for n in range(3):
            loss(model, rank, n, path=(n,)).backward()

    def interleaved(model, rank):
        first = loss(model, rank)
        with no_sync(model):
            loss(model, rank, 1).backward()
        first.backward()

    return averaged(held_back, each_time, interleaved)


def check_several_forwards_and_backwards():
    def forwards(model, rank):
        sum(loss(model, rank, n) for n in range(rank + 2)).backward()

    def twice(model, rank):
        first, second = loss(model, rank), loss(model, rank, 1)
        first.backward(retain_graph=True)
        second.backward()
        first.backward()
        (inner(model).layers[0].bias.sum() * rank).backward()

    def with_inputs(model, rank):
        layer = inner(model).layers[0]
        loss(model, rank, path=(rank % 2,)).backward(inputs=[layer.weight])

    return averaged(forwards, twice, with_inputs)


def check_grad_stays_local():
    def penalty(model, rank):
        x = batch(rank).requires_grad_()
        output = model(x).sum()
        if rank == 0:
            torch.autograd.grad(output, list(model.parameters()), retain_graph=True)
            output.backward(inputs=[x], retain_graph=True)
        torch.autograd.grad(output, x, create_graph=True)[0].square().sum().backward()

    def second_order(model, rank):
        loss(model, rank).backward(create_graph=True)
        total = sum(each.grad.sum() for each in model.parameters())
        model.zero_grad()
        total.backward()

    return averaged(penalty, second_order)


def check_checkpoints():
    paths = [(0, 1, 2, 2), (2, 1, 0), (1, 1, 1)]

    def hidden(model, rank):
        x = batch(rank).requires_grad_()
        found = model(x, paths[rank], True, lambda y: types.SimpleNamespace(y=y))
        found.y.sum().backward()

    def around(reentrant):
        def step(model, rank):
            x = batch(rank).requires_grad_()
            checkpoint(model, x, use_reentrant=reentrant).sum().backward()

        return step

    inside = [along(paths, reentrant=each) for each in (True, False)]
    return averaged(plain, *inside, hidden, around(True), around(False))


def check_tied_weights_and_mixed_dtypes():
    def make():
        net = Net()
        net.layers[2].weight = net.layers[0].weight
        dtypes = torch.float16, torch.complex64, torch.float32
        net.extra = nn.ParameterList(torch.ones(2, 3, dtype=each).t() for each in dtypes)
        net.scalar, net.empty = nn.Parameter(torch.ones(())), nn.Parameter(torch.ones(0, 2))
        return net

    def step(model, rank):
        extra = sum((each * (rank + 1)).abs().double().sum() for each in inner(model).extra)
        (loss(model, rank) * inner(model).scalar + extra).backward()

    return averaged(step, make=make, tolerance=1e-6)


def check_later_changes():
    def toggled(trained):
        def step(model, rank):
            inner(model).layers[1].requires_grad_(trained)
            plain(model, rank)

        return step

    def cast(model, rank):
        model.float()(batch(rank).float()).sum().backward()

    def replaced(model, rank):
        inner(model.double()).layers[0].bias = nn.Parameter(torch.ones(4))
        plain(model, rank)

    def make():
        net = Net()
        net.layers[1].requires_grad_(False)
        return net

    return averaged(toggled(True), toggled(False), cast, replaced, make=make, tolerance=1e-5)


def check_a_hook_that_edits_a_gradient_already_sent():
    def step(model, rank):
        layers = inner(model).layers

        def edit(_):
            layers[2].bias.grad.mul_(rank)

        with layers[0].weight.register_post_accumulate_grad_hook(edit):
            plain(model, rank)

    return averaged(step)


def check_two_models_in_either_order():
    models = [DDP(Net(), bucket_cap_mb=0) for _ in range(2)]
    copies = [copy.deepcopy(each.module) for each in models]
    for pair, ranks in (models, [RANK]), (copies, range(SIZE)):
        for rank in ranks:
            first, second = pair[:: 1 if rank % 2 else -1]
            (second(first(batch(rank))).sum() / len(ranks)).backward()
    for model, alone in zip(models, copies, strict=True):
        for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
            assert (ours.grad - theirs.grad).abs().max() < 1e-12


def check_an_exception_in_backward_reaches_every_rank():
    def fail(_):
        raise KeyError("planted")

    def failing(where):
        def step(model, rank):
            if isinstance(model, DDP):
                mine = where[rank] is not None
                hook = model.module.layers[where[rank] or 0].weight.register_hook
                expected = (KeyError, "planted") if mine else (RuntimeError, "pass that raised")
                with hook(fail if mine else torch.clone), raises(*expected):
                    plain(model, rank)
                dist.barrier()
                model.zero_grad()
            plain(model, rank)

        return step

    return averaged(*[failing([None, 1, None]), failing([2, 0, 1])] * 3)


def check_misuse_is_refused():
    model = DDP(Net())
    weight = model.module.layers[0].weight
    taken = weight.register_post_accumulate_grad_hook(lambda each: setattr(each, "grad", None))
    with taken, raises(RuntimeError, "layers.0.weight"):
        plain(model, RANK)
    stepped = weight.register_post_accumulate_grad_hook(lambda _: torch.optim.SGD([weight]).step())
    with stepped, raises(RuntimeError, "layers.0.weight.*drift apart"):
        plain(model, RANK)
    weight.requires_grad_(RANK == 0)
    with raises(RuntimeError, "6 trained parameters.*5 trained parameters"):
        plain(model, RANK)


def check_buckets_travel_during_backward():
    model = DDP(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), bucket_cap_mb=0)
    chain = x = batch(RANK).requires_grad_()
    for _ in range(400):
        chain = chain * 1
        chain.register_hook(lambda _: time.sleep(0.1 * bool(traffic.pending)))
    pending = []
    x.register_hook(lambda _: pending.append((len(sent), len(traffic.pending))))
    sent, add = [], traffic.add
    traffic.add = lambda transfer: (sent.append(transfer), add(transfer))
    model(chain).sum().backward()
    del traffic.add
    # All four buckets had arrived before the last node ran, though no hook called MPI meanwhile.
    assert pending == [(4, 0)], pending


def check_frozen_parameters_are_not_sent():
    net = Net()
    net.layers[:2].requires_grad_(False)
    model = DDP(net)
    route = type(dist.group.WORLD._host_route())
    sizes, original = [], route.all_reduce
    route.all_reduce = lambda *args: (sizes.append(args[2].numel()), original(*args))[1]
    plain(model, RANK)
    route.all_reduce = original
    assert sizes == [20, 3], sizes  # The last layer; then two parameters' and a bucket's flags.


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.norm = nn.Linear(4, 4).requires_grad_(False), nn.BatchNorm1d(4)
        self.register_buffer("scale", torch.rand(4), persistent=False)
        self.register_buffer("mask", torch.arange(4) > RANK)
        self.note = RANK

    def get_extra_state(self):
        return self.note

    def set_extra_state(self, state):
        self.note = state

    def forward(self, x):
        return self.norm(self.frozen(x)) * self.scale


def check_state_and_buffers():
    net = Stateful()
    before = [digest([*net.parameters(), *net.buffers()])]
    dist.broadcast_object_list(before)
    model = DDP(net)
    assert [digest([*net.parameters(), *net.buffers()])] == before and net.note == 0
    (loss(model, RANK) + loss(model, RANK, 1)).backward()
    with torch.no_grad():
        model.eval()(batch(0))
        if RANK == 0:
            model(batch(0))
    own = DDP(Stateful(), broadcast_buffers=False)
    plain(own, RANK)
    plain(own, RANK)
    means = [None] * SIZE
    dist.all_gather_object(means, digest([own.module.norm.running_mean]))
    assert len(set(means)) == SIZE
    return digest(net.buffers())


def check_models_that_differ_are_refused():
    changes = {
        r"'layers.1.weight' is of shape \[4, 4\].*\[5, 4\]": lambda net: net.layers.__setitem__(
            1, nn.Linear(4, 5)
        ),
        "'layers.2.weight'.*float32": lambda net: net.layers[2].float(),
        "'layers.0.bias'.*frozen": lambda net: net.layers[0].bias.requires_grad_(False),
        "buffer 'more' is missing on rank 0": lambda net: net.register_buffer(
            "more", torch.ones(1)
        ),
        "'layers.1.bias'.*tied": lambda net: setattr(net.layers[1], "bias", net.layers[0].bias),
        "'layers.0.bias'.*mask": lambda net: nn.utils.freeze(
            net.layers[0].bias, torch.tensor(True)
        ),
    }
    for pattern, change in changes.items():
        net = Net()
        if RANK == SIZE - 1:
            change(net)
        with raises(RuntimeError, pattern):
            DDP(net)


def check_drawing_and_profiling():
    def step(model, rank):
        with torch.profiler.profile(profile_memory=True) as profile:
            total = loss(model, rank)
            drawing = torch.autograd.graph.draw(total, model)
            total.backward()
        assert "layers.2.weight" in drawing.source
        assert any("TanhBackward" in each.key for each in profile.key_averages())

    return averaged(step)


def check_two_models_in_two_threads():
    slow, quick = DDP(Net()), DDP(Net())
    seen = []

    def train_the_other():
        plain(quick, RANK)
        seen.append(digest(each.grad for each in quick.parameters()))

    def in_the_midst_of_backward(_):
        thread = threading.Thread(target=train_the_other)
        thread.start()
        thread.join()

    slow.module.layers[0].weight.register_hook(in_the_midst_of_backward)
    plain(slow, RANK)
    assert seen == [digest(each.grad for each in quick.parameters())]
    return seen, digest(each.grad for each in slow.parameters())


def check_copies():
    model = DDP(Net())
    assert list(model.state_dict()) == [f"module.{name}" for name in model.module.state_dict()]
    if RANK == 0:
        copy.deepcopy(model)
    plain(model, RANK)
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        other.zero_grad()
        plain(other, RANK)
        for ours, theirs in zip(model.parameters(), other.parameters(), strict=True):
            same(ours.grad, theirs.grad.numpy())
    net = model.module
    del model
    gc.collect()
    if RANK == 0:
        plain(net, 0)  # It would wait for the others if the hooks had stayed.


def check_a_smaller_group():
    members = [0, SIZE - 1]
    group = dist.new_group(members)
    if RANK in members:
        model = DDP(nn.Linear(1, 1), process_group=group)
        model(torch.tensor([float(RANK)])).sum().backward()
        same(model.module.weight.grad, sum(members) / 2)


run_checks(globals())
