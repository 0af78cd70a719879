import io

import pytest

import cygrad as torch
from cygrad.optim import lr_scheduler as s

SCHEDULES = [
    (lambda o: s.LambdaLR(o, lambda e: 1 / (1 + e)), [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5]),
    (lambda o: s.MultiplicativeLR(o, lambda e: e), [1, 1, 2, 6, 24]),
    (lambda o: s.StepLR(o, 2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
    (lambda o: s.MultiStepLR(o, [1, 3, 3], 0.5), [1, 0.5, 0.5, 0.125, 0.125]),
    (lambda o: s.ExponentialLR(o, 2), [1, 2, 4, 8, 16]),
    (lambda o: s.ConstantLR(o, 0.5, 3), [0.5, 0.5, 0.5, 1, 1]),
    (lambda o: s.LinearLR(o, 0.25, 1, 3), [0.25, 0.5, 0.75, 1, 1]),
    (lambda o: s.PolynomialLR(o, 3, 2), [1, 4 / 9, 1 / 9, 0, 0]),
    (lambda o: s.CosineAnnealingLR(o, 3), [1, 0.75, 0.25, 0, 0.25]),
    (lambda o: s.CosineAnnealingWarmRestarts(o, 1, 3), [1, 1, 0.75, 0.25, 1]),
    (lambda o: s.CyclicLR(o, 1, 3, 1, mode="triangular2"), [1, 3, 1, 2, 1]),
    (lambda o: s.OneCycleLR(o, 4, 5, None, None, 0.4, div_factor=2, final_div_factor=2),
     [2, 4, 3.25, 1.75, 1]),
    (lambda o: s.SequentialLR(o, [s.ConstantLR(o, 0.5), s.ExponentialLR(o, 3)], [3]),
     [0.5, 0.5, 0.5, 1, 3]),
    (lambda o: s.ChainedScheduler([s.ConstantLR(o, 0.5, 2), s.ExponentialLR(o, 3)]),
     [0.5, 1.5, 9, 27, 81]),
    (lambda o: torch.optim.swa_utils.SWALR(o, 3, 2, "linear"), [1, 2, 3, 3, 3]),
]  # fmt: skip


def sgd(lr=1.0):
    return torch.optim.SGD([torch.zeros(1)], lr=lr)


def rates(scheduler, count):
    seen = []
    for _ in range(count):
        seen.append(float(scheduler.optimizer.param_groups[0]["lr"]))
        assert scheduler.get_last_lr() == seen[-1:]
        scheduler.optimizer.step()
        scheduler.step()
    return seen


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_rates_across_a_checkpoint(make, expected):
    first, second, file = make(sgd()), make(sgd()), io.BytesIO()
    seen = rates(first, 2)
    torch.save([first.state_dict(), first.optimizer.state_dict()], file)
    states = torch.load(io.BytesIO(file.getvalue()))
    for part, state in zip([second, second.optimizer], states, strict=True):
        part.load_state_dict(state)
    assert seen + rates(second, 3) == pytest.approx(expected)


def test_a_rate_that_is_a_tensor_is_updated_in_place():
    rate = torch.tensor(1.0)
    assert rates(s.LambdaLR(sgd(rate), lambda e: 0.5**e), 3) == [1, 0.5, 0.25]
    assert rate.item() == 0.125


def test_plateau_waits_cools_down_and_stops_at_its_floor():
    scheduler = s.ReduceLROnPlateau(sgd(), factor=0.5, patience=1, cooldown=1, min_lr=0.3)
    seen = []
    for metric in [3, 2, 2, 2, 2, 2, 2]:
        scheduler.step(torch.tensor(metric))
        seen += scheduler.get_last_lr()
    assert seen == [1, 1, 1, 0.5, 0.5, 0.5, 0.3]


def test_stepping_before_the_optimizer_warns():
    with pytest.warns(UserWarning, match="before `optimizer.step"):
        s.StepLR(sgd(), 1).step()


def test_resuming_needs_the_optimizers_state():
    with pytest.raises(KeyError, match="initial_lr"):
        s.StepLR(sgd(), 1, last_epoch=3)


def test_averaged_model_holds_the_mean():
    model = torch.nn.Linear(1, 1, bias=False)
    average = torch.optim.swa_utils.AveragedModel(model)
    for value in (1, 2, 6):
        model.weight.data.fill_(value)
        average.update_parameters(model)
    assert average(torch.ones(1)).item() == 3
