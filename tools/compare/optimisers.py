"""Holds each optimiser and scheduler equal to PyTorch's over several steps.

Half-way, each run also resumes from the state that PyTorch's run saved with `torch.save`.
"""

import functools
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import cygrad

STEPS = 14
DECAY = {"weight_decay": 0.1}
OPTIMISERS: dict[str, list[dict[str, Any]]] = {
    "SGD": [
        DECAY,
        {"momentum": 0.9, "dampening": 0.3},
        {"momentum": 0.8, "nesterov": True, **DECAY},
    ],
    "Adam": [{"amsgrad": True, "betas": (0.5, 0.6), **DECAY}, {"eps": 0.1}],
    "AdamW": [{"amsgrad": True, "betas": (0.5, 0.6), **DECAY}],
    "Adamax": [{"eps": 0.1, **DECAY}],
    "NAdam": [DECAY, {"decoupled_weight_decay": True, "momentum_decay": 0.5, **DECAY}],
    "RAdam": [{"eps": 0.1, **DECAY}, {"decoupled_weight_decay": True, **DECAY}],
    "Adagrad": [{"lr_decay": 0.1, "initial_accumulator_value": 0.5, **DECAY}],
    "RMSprop": [{"centered": True, "eps": 0.1}, {"centered": True, "momentum": 0.5, **DECAY}],
    "Adadelta": [{"rho": 0.5, "eps": 0.1, **DECAY}],
    "ASGD": [{"t0": 3, "lambd": 0.1, **DECAY}],
    "Rprop": [{"lr": 0.3, "step_sizes": (0.05, 0.5)}],
    "Adafactor": [{"lr": 0.4, "d": 1.1, **DECAY}],
}
SEARCH = {"line_search_fn": "strong_wolfe"}
LBFGS: list[dict[str, Any]] = [
    {"lr": 0.1, "max_iter": 3},
    {"lr": 0.2, "max_iter": 4, "max_eval": 10, "history_size": 2},
    {"max_iter": 3, "max_eval": 30, **SEARCH},
    {"lr": 50, "max_iter": 3, "max_eval": 30, **SEARCH},
    {"lr": 1e-3, "max_iter": 3, "max_eval": 30, **SEARCH},
    {"lr": 20, "max_iter": 4, **SEARCH},
]
# Each gets `lr_scheduler`, an optimiser, and `last_epoch` where that is given.
SCHEDULES: dict[str, Callable[..., Any]] = {
    "LambdaLR": lambda s, o, **k: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: 0.9**e], **k),
    "MultiplicativeLR": lambda s, o, **k: s.MultiplicativeLR(o, lambda e: 1 - e / 50, **k),
    "StepLR": lambda s, o, **k: s.StepLR(o, 4, 0.5, **k),
    "MultiStepLR": lambda s, o, **k: s.MultiStepLR(o, [2, 5, 5, 9], 0.5, **k),
    "ConstantLR": lambda s, o, **k: s.ConstantLR(o, 0.25, 9, **k),
    "LinearLR": lambda s, o, **k: s.LinearLR(o, 0.2, 0.9, 10, **k),
    "ExponentialLR": lambda s, o, **k: s.ExponentialLR(o, 0.8, **k),
    "PolynomialLR": lambda s, o, **k: s.PolynomialLR(o, 11, 1.5, **k),
    "CosineAnnealingLR": lambda s, o, **k: s.CosineAnnealingLR(o, 5, 0.001, **k),
    "CosineAnnealingWarmRestarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 9, **k),
    "CosineAnnealingWarmRestarts, growing": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2),
    "CyclicLR": lambda s, o, **k: s.CyclicLR(o, 0.01, [0.1, 0.2], 2, 3, "triangular2", **k),
    "CyclicLR, exponential": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 3, None, "exp_range", 0.9),
    "CyclicLR, own scale": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda c: 1 / c),
    "OneCycleLR": lambda s, o, **k: s.OneCycleLR(o, [0.1, 0.2], 20, **k),
    "OneCycleLR, three phases": lambda s, o: s.OneCycleLR(
        o, 0.1, None, 4, 4, anneal_strategy="linear", three_phase=True
    ),
    "SequentialLR": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1, 1, 3), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 6)], [3, 9]
    ),
    "SequentialLR, restarts": lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 3)], [4]
    ),
    "ChainedScheduler": lambda s, o: s.ChainedScheduler(
        [s.ConstantLR(o), s.StepLR(o, 3), s.CosineAnnealingLR(o, 20)]
    ),
    "ReduceLROnPlateau": lambda s, o: s.ReduceLROnPlateau(o, "min", 0.5, 1, 0.1, "rel", 1, 0.01),
    "ReduceLROnPlateau, max": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.1, 0, 0.3, "abs"),
}


def numbers(value: Any) -> list[Any]:
    """Every number in nested containers, with the keys of dicts in between."""
    if isinstance(value, dict):
        return [each for key in sorted(value) for each in (str(key), *numbers(value[key]))]
    if isinstance(value, (list, tuple)):
        return [each for part in value for each in numbers(part)]
    if hasattr(value, "detach"):
        return [value.detach().numpy().copy()]
    return [str(value) if value is None else value]


class Relay:
    """Carries the state of PyTorch's run, which comes first, into both runs."""

    def __init__(self) -> None:
        self.saved = io.BytesIO()

    def resume(self, library: Any, *parts: Any) -> None:
        if library is torch:
            torch.save([part.state_dict() for part in parts], self.saved)
        states = library.load(io.BytesIO(self.saved.getvalue()))
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)


def run_optimiser(name: str, options: Any, dtype: str, library: Any, relay: Relay) -> Any:
    random = np.random.default_rng(0)

    def draw(*shape: int) -> Any:
        real, imaginary = random.standard_normal((2, *shape))
        return library.tensor(np.asarray(real + 1j * imaginary if "x" in dtype else real, dtype))

    params = [draw(30, 23), draw(), draw(3, 4).t(), draw(12)[::2], draw(5)]
    groups = [{"params": params[:3]}, {"params": params[3:], "lr": 0.03}]
    optimizer = getattr(library.optim, name)(groups, **options)
    for step in range(STEPS):
        for number, param in enumerate(params):
            param.grad = None if (step + number) % 5 == 0 else draw(*param.shape)
        optimizer.step()
        yield params, optimizer.state_dict()
        if step == STEPS // 2 and (dtype == "float32" or name not in ("NAdam", "ASGD")):
            relay.resume(library, optimizer)  # PyTorch widens these two's counters as it loads.


def run_lbfgs(options: Any, library: Any, relay: Relay) -> Any:
    x = library.tensor(np.linspace(-1.2, 1.5, 9), requires_grad=True)
    unused = library.tensor(np.ones(2), requires_grad=True)
    optimizer = library.optim.LBFGS([x, unused], **options)

    def rosenbrock() -> Any:
        optimizer.zero_grad()
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    for step in range(6):
        yield optimizer.step(rosenbrock), x, optimizer.state[x]["func_evals"]
        if step == 2:
            relay.resume(library, optimizer)


def run_schedule(make: Any, kind: str, way: str, library: Any, relay: Relay) -> Any:
    groups = [{"params": [library.zeros(1)]}, {"params": [library.zeros(1)], "lr": 0.5}]
    optimizer = getattr(library.optim, kind)(groups, lr=0.1)
    module = library.optim.lr_scheduler
    scheduler = make(module, optimizer) if way != "swa" else make(library, optimizer)
    for step in range(STEPS):
        yield scheduler.get_last_lr(), optimizer.state_dict()["param_groups"]
        optimizer.step()
        if isinstance(scheduler, module.ReduceLROnPlateau):
            scheduler.step(1 + abs(step - 4) // 3 / 4)
        else:
            scheduler.step(*[step * 5 % 13] * (way == "jumping"))
        if step == STEPS // 2 - 1 and way == "by last_epoch":
            scheduler = make(module, optimizer, last_epoch=step)
        elif step == STEPS // 2:
            relay.resume(library, optimizer, scheduler)


def run_average(exponential: bool, library: Any, relay: Relay) -> Any:
    random, swa = np.random.default_rng(0), library.optim.swa_utils
    model = library.nn.BatchNorm1d(3)
    options = {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7)} if exponential else {}
    average = swa.AveragedModel(model, **options)
    batches = library.tensor(random.standard_normal((5, 4, 3), "float32"))
    for batch in batches:
        model.weight.data += model(batch)[0].detach()
        average.update_parameters(model)
        yield dict(average.state_dict())
    swa.update_bn(batches, average)
    yield dict(average.state_dict())


def cases() -> Iterator[tuple[str, Callable[..., Any], float]]:
    for name, variants in OPTIMISERS.items():
        for options in ({}, {"maximize": True}, {"maximize": True, **variants[0]}, *variants):
            for dtype in ("float64", "float32", "complex128")[: 2 if name == "Adafactor" else 3]:
                run = functools.partial(run_optimiser, name, options, dtype)
                yield f"{name} {options} {dtype}", run, 2e-5 if dtype == "float32" else 1e-10
    for options in LBFGS:
        yield f"LBFGS {options}", functools.partial(run_lbfgs, options), 1e-7
    for name, make in SCHEDULES.items():
        resumes = make.__code__.co_varnames[-1] == "k"
        for way in ("in order", "by last_epoch", "jumping")[: 3 if resumes else 1]:
            for kind in ("SGD", "Adam"):
                run = functools.partial(run_schedule, make, kind, way)
                yield f"{name}, {way}, on {kind}", run, 1e-12
    for epochs, strategy in (0, "cos"), (9, "cos"), (4, "linear"):

        def swa(library: Any, optimizer: Any, rest: Any = (0.02, epochs, strategy)) -> Any:
            return library.optim.swa_utils.SWALR(optimizer, *rest)

        yield f"SWALR {epochs}", functools.partial(run_schedule, swa, "SGD", "swa"), 1e-12
    for exponential in (False, True):
        yield f"AveragedModel {exponential=}", functools.partial(run_average, exponential), 1e-5


def difference(run: Callable[..., Any], tolerance: float) -> str | None:
    relay = Relay()
    expected, found = ([numbers(x) for x in run(library, relay)] for library in (torch, cygrad))
    for step, (theirs, ours) in enumerate(zip(expected, found, strict=True)):
        if len(theirs) != len(ours):
            return f"step {step}: {len(ours)} values, where PyTorch has {len(theirs)}"
        for a, b in zip(theirs, ours, strict=True):
            if isinstance(a, str) or isinstance(b, str):
                same = isinstance(a, str) and isinstance(b, str) and a == b
            else:
                same = np.shape(a) == np.shape(b) and np.allclose(a, b, tolerance, tolerance)
            if not same:
                return f"step {step}: {np.ravel(b)[:3]}, where PyTorch has {np.ravel(a)[:3]}"
    return None


def main() -> int:
    """Print each difference, and return 1 if there is any."""
    total = failures = 0
    with warnings.catch_warnings(action="ignore"):
        for name, run, tolerance in cases():
            try:
                fault = difference(run, tolerance)
            except Exception as error:
                fault = repr(error)
            total += 1
            if fault is not None:
                failures += 1
                print(f"{name}: {fault}")
    print(f"optimisers and schedulers: {total - failures} of {total} cases agree with PyTorch")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
