"""Schedules at the edges of their settings, against their closed forms."""

import math

import pytest

import cygrad as torch
from cygrad.optim import lr_scheduler as s
from cygrad.optim.swa_utils import SWALR

from .test_schedulers import SCHEDULES, rates, sgd


def halving(o):
    return s.ExponentialLR(o, 0.5)


def held(o, factor=0.01):
    return s.ConstantLR(o, factor, 99)


def in_turn(o, milestones, *makers, **options):
    return s.SequentialLR(o, [make(o) for make in makers], milestones, **options)


def nested(o):
    return in_turn(o, [1], held, halving)


def chain(o):
    return s.ChainedScheduler([s.ConstantLR(o, 0.1, 1), halving(o)])


def twice(o, make):
    return s.SequentialLR(o, [make(o)] * 2, [3])


HALVES = [1, 0.5, 0.25, 0.125, 0.0625]
EDGES = [
    (lambda o: in_turn(o, [0], held, halving), HALVES),
    (lambda o: in_turn(o, [0, 0], held, held, halving), HALVES),
    (lambda o: in_turn(o, [], halving), HALVES),
    (lambda o: in_turn(o, [0], lambda o: s.LinearLR(o, 0.01, 1, 0), halving), HALVES),
    (lambda o: in_turn(o, [0], held, lambda o: s.MultiplicativeLR(o, lambda _: 0.5)), HALVES),
    (lambda o: in_turn(o, [0], held, lambda o: SWALR(o, 3, 2, "linear")), [1, 2, 3, 3, 3]),
    (lambda o: in_turn(o, [0], held, lambda o: s.CyclicLR(o, 2, 4, 1)), [2, 4, 2, 4, 2]),
    (lambda o: in_turn(o, [1, 1], held, lambda o: s.CosineAnnealingLR(o, 0), halving),
     [0.01, *HALVES[:4]]),
    (lambda o: in_turn(o, [1.5], held, halving), [0.01, 0.01, *HALVES[:3]]),
    (lambda o: in_turn(o, [0], held, nested), [0.01, *HALVES[:4]]),
    (lambda o: in_turn(o, [1], halving, nested), [1, 0.01, *HALVES[:3]]),
    (lambda o: in_turn(o, [1], held, lambda o: in_turn(o, [0], held, halving)),
     [0.01, *HALVES[:4]]),
    (lambda o: in_turn(o, [2], held, chain), [0.01, 0.01, 0.1, 0.5, 0.25]),
    (lambda o: twice(o, nested), [0.01, 1, 0.5, 0.01, 1]),
    (lambda o: twice(o, chain), [0.1, 0.5, 0.25, 0.1, 0.5]),
    (lambda o: s.ConstantLR(o, 0.5, 0), [1] * 5),
    (lambda o: s.ConstantLR(o, 0, 2), [0, 0, 1, 1, 1]),
    (lambda o: s.ConstantLR(o, 0.5, 1.5), [0.5, 0.5, 1, 1, 1]),
    (lambda o: s.LinearLR(o, 0.5, 0.25, 0), [0.25] * 5),
    (lambda o: s.LinearLR(o, 1, 0, 1), [1, 0, 0, 0, 0]),
    (lambda o: s.LinearLR(o, 0.5, 1, 2.5), [0.5, 0.7, 0.9, 1, 1]),
    (lambda o: s.PolynomialLR(o, 1), [1, 0, 0, 0, 0]),
    (lambda o: s.PolynomialLR(o, 2, 0), [1] * 5),
    (lambda o: s.PolynomialLR(o, 2.5), [1, 0.6, 0.2, 0, 0]),
    (lambda o: s.StepLR(o, 1, 0), [1, 0, 0, 0, 0]),
    (lambda o: s.StepLR(o, 1.5, 0.5), [1, 1, 0.5, 0.25, 0.25]),
    (lambda o: s.MultiStepLR(o, [], 0.5), [1] * 5),
    (lambda o: s.MultiStepLR(o, [2.5, 0, 0], 0.5), [0.25, 0.25, 0.25, 0.125, 0.125]),
    (lambda o: s.ExponentialLR(o, 0), [1, 0, 0, 0, 0]),
    (lambda o: s.CosineAnnealingLR(o, 1, 0.5), [1, 0.5, 1, 0.5, 1]),
    (lambda o: s.CosineAnnealingLR(o, 2, 1), [1] * 5),
    (lambda o: s.CosineAnnealingWarmRestarts(o, 1), [1] * 5),
    (lambda o: s.CyclicLR(o, 1, 3, 0, 2), [3, 2, 3, 2, 3]),
    (lambda o: s.CyclicLR(o, 1, 3, 2, 0), [1, 2, 1, 2, 1]),
    (lambda o: s.OneCycleLR(o, 4, 5, None, None, 0.2, "linear", final_div_factor=math.inf),
     [4, 3, 2, 1, 0]),
    (lambda o: SWALR(o, 3, 0), [3] * 5),
    (lambda o: SWALR(o, 3, 1), [1, 3, 3, 3, 3]),
]  # fmt: skip


@pytest.mark.parametrize(("make", "expected"), EDGES)
@pytest.mark.parametrize("kind", [float, torch.tensor])
def test_edges(make, expected, kind):
    scheduler = make(sgd(kind(1.0)))
    assert rates(scheduler, 5) == pytest.approx(expected, abs=1e-6)
    assert scheduler.get_last_lr()[0] >= 0


@pytest.mark.parametrize(("make", "expected"), SCHEDULES + EDGES)
@pytest.mark.parametrize("steps", [0, 1, 3])
def test_resuming_with_a_scheduler_made_after_the_optimizer_was_loaded(make, expected, steps):
    first, optimizer = make(sgd()), sgd()
    seen = rates(first, steps)
    optimizer.load_state_dict(first.optimizer.state_dict())
    second = make(optimizer)
    second.load_state_dict(first.state_dict())
    assert seen + rates(second, 5 - steps) == pytest.approx(expected)


RESUMABLE = [
    lambda o, **k: s.StepLR(o, 2, 0.5, **k),
    lambda o, **k: s.MultiStepLR(o, [1, 3], 0.5, **k),
    lambda o, **k: s.ExponentialLR(o, 0.5, **k),
    lambda o, **k: s.ConstantLR(o, 0.5, 3, **k),
    lambda o, **k: s.LinearLR(o, 0.25, 1, 3, **k),
    lambda o, **k: s.PolynomialLR(o, 5, 2, **k),
    lambda o, **k: s.CosineAnnealingLR(o, 3, 0.1, **k),
    lambda o, **k: s.CosineAnnealingWarmRestarts(o, 1, 2, **k),
    lambda o, **k: s.LambdaLR(o, lambda e: 1 / (1 + e), **k),
    lambda o, **k: in_turn(o, [2], lambda o: s.LinearLR(o, 0.5), chain, **k),
]


@pytest.mark.parametrize("make", RESUMABLE)
@pytest.mark.parametrize("epoch", range(4))
@pytest.mark.parametrize("saved", ["before its step", "after its step", "never"])
def test_resuming_by_last_epoch(make, epoch, saved):
    expected, optimizer = rates(make(sgd()), 7), sgd()
    rate = {"before its step": expected[epoch], "after its step": expected[epoch + 1], "never": 1.0}
    optimizer.param_groups[0].update(initial_lr=1.0, lr=rate[saved])
    assert rates(make(optimizer, last_epoch=epoch), 6 - epoch) == pytest.approx(
        expected[epoch + 1 :]
    )


def test_swa_resumes_its_annealing():
    first = SWALR(sgd(), 5, 4, "linear")
    rates(first, 2)
    assert rates(SWALR(first.optimizer, 5, 4, "linear", 1), 4) == pytest.approx([3, 4, 5, 5])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda o: in_turn(o, [3, 1], held, held, held), "ascend"),
        (lambda o: in_turn(o, [-1], held, held), "ascend"),
        (lambda o: in_turn(o, [1], held, held, last_epoch=2**62), "load_state_dict"),
        (lambda o: s.StepLR(o, 0), "step_size"),
        (lambda o: s.StepLR(o, 1, last_epoch=-2), "last_epoch"),
        (lambda o: s.ExponentialLR(o, -1), "gamma"),
        (lambda o: s.LinearLR(o, total_iters=-1), "total_iters"),
        (lambda o: s.PolynomialLR(o, 0), "total_iters is 0"),
        (lambda o: s.CosineAnnealingLR(o, 0), "T_max is 0"),
        (lambda o: s.CyclicLR(o, 1, 2, 0), "both be 0"),
        (lambda o: s.CyclicLR(o, 1, 2, scale_fn=abs, scale_mode="step"), "scale_mode"),
        (lambda o: s.OneCycleLR(o, 1, 9, div_factor=0), "div_factor"),
        (lambda o: s.OneCycleLR(o, 1, 1), "total_steps is 1"),
        (lambda o: s.ReduceLROnPlateau(o, factor=-1), "factor"),
    ],
)
def test_what_has_no_meaning_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        rates(make(sgd()), 3)


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_a_group_that_is_added_later_is_scheduled_or_refused(make, expected):
    scheduler = make(sgd())
    scheduler.optimizer.add_param_group({"params": [torch.zeros(1)]})
    scheduler.optimizer.step()
    if isinstance(scheduler, (s.CyclicLR, s.OneCycleLR, SWALR)):
        with pytest.raises(ValueError, match="needs its own"):
            scheduler.step()
        return
    seen = []
    for _ in range(4):
        scheduler.step()
        seen.append(scheduler.get_last_lr())
    own, added = zip(*seen, strict=True)
    assert own == pytest.approx(expected[1:])
    assert len(set(added)) > 1


def test_groups_that_share_a_tensor_can_come_to_differ():
    groups = [{"params": [torch.zeros(1)]} for _ in range(2)]
    optimizer = torch.optim.SGD(groups, torch.tensor(1.0))
    scheduler = s.LambdaLR(optimizer, [lambda _: 2, lambda _: 3])
    assert scheduler.get_last_lr() == [2, 3]
    with pytest.raises(TypeError, match="floating"):
        halving(sgd(torch.tensor(1)))


def test_a_float32_rate_follows_changes_below_its_precision():
    seen = rates(s.ExponentialLR(sgd(torch.tensor(1.0)), 1 - 1e-8), 301)
    assert seen[-1] == pytest.approx(1 - 3e-6, abs=1e-7)


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("metric", [-1.0, 0.0, 1.0])
def test_a_flat_metric_of_any_sign_is_a_plateau(mode, metric):
    scheduler = s.ReduceLROnPlateau(sgd(), mode, 0.5, 0)
    for _ in range(3):
        scheduler.step(metric)
    assert scheduler.get_last_lr() == [0.25]
