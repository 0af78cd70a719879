"""Time the value and gradient of small NumPy programs beside HIPS autograd.

Each program is written once, against the `np` that it is given: `autograd.numpy` on one side, and
on the other both NumPy itself and `cygrad.numpy`. None writes in place, which autograd refuses.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import autograd
import autograd.numpy
import numpy

import cygrad.numpy

from . import results
from .operators import seconds_per_step

ROUNDS, SECONDS = 9, 0.05
RANDOM = numpy.random.default_rng(0)
POINTS, LABELS = RANDOM.normal(size=(50, 8)), RANDOM.integers(2, size=50).astype(float)
TIMES = numpy.linspace(0, 1, 20)


def rosenbrock(np: Any, x: Any) -> Any:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def logistic_regression(np: Any, w: Any) -> Any:
    p = 1 / (1 + np.exp(-np.dot(POINTS, w)))
    return -np.mean(LABELS * np.log(p) + (1 - LABELS) * np.log(1 - p)) + 0.1 * np.dot(w, w)


def small_network(np: Any, layers: Any) -> Any:
    hidden = POINTS
    for weights, bias in layers:
        hidden = np.tanh(hidden @ weights + bias)
    return np.mean((hidden[:, 0] - LABELS) ** 2)


def pendulum(np: Any, p: Any) -> Any:
    angle, speed = p[0], p[1]
    for _ in range(100):
        speed = speed - 0.01 * (p[2] * np.sin(angle) + p[3] * speed)
        angle = angle + 0.01 * speed
    return angle**2 + speed**2


def lorenz(np: Any, p: Any) -> Any:
    def slope(u: Any) -> Any:
        x, y, z = u[0], u[1], u[2]
        return np.stack([p[3] * (y - x), x * (p[4] - z) - y, x * y - p[5] * z])

    u = p[:3]
    for _ in range(25):
        u = u + 0.01 * slope(u + 0.005 * slope(u))
    return np.sum(u * u)


def burgers(np: Any, u: Any) -> Any:
    for _ in range(30):
        left, right = np.roll(u, 1), np.roll(u, -1)
        u = u + 0.1 * (left - 2 * u + right) - 0.05 * u * (right - left)
    return np.sum(u**2)


def springs(np: Any, x: Any) -> Any:
    places, energy = x.reshape(6, 2), 0.0
    for i in range(6):
        for j in range(i):
            energy = energy + (np.linalg.norm(places[i] - places[j]) - 1) ** 2
    return energy


def gaussian_process(np: Any, p: Any) -> Any:
    gaps = TIMES[:, None] - TIMES
    kernel = np.exp(p[0] - gaps**2 / np.exp(p[1])) + np.exp(p[2]) * numpy.eye(len(TIMES))
    values = numpy.sin(6 * TIMES)
    return np.dot(values, np.linalg.solve(kernel, values)) + np.linalg.slogdet(kernel)[1]


PROGRAMS: dict[Callable[..., Any], Any] = {
    rosenbrock: RANDOM.normal(size=10),
    logistic_regression: RANDOM.normal(size=8) / 4,
    small_network: [(RANDOM.normal(size=(8, n)) / 3, numpy.zeros(n)) for n in (8, 8, 1)],
    pendulum: numpy.array([1.0, 0.0, 9.8, 0.1]),
    lorenz: numpy.array([1.0, 1.0, 1.0, 10.0, 28.0, 2.7]),
    burgers: numpy.sin(numpy.linspace(0, 6, 32)),
    springs: RANDOM.normal(size=12),
    gaussian_process: numpy.array([0.0, -1.0, -2.0]),
}


def flat(tree: Any) -> Any:
    is_nest = isinstance(tree, (list, tuple))
    return numpy.concatenate([flat(each) for each in tree]) if is_nest else numpy.ravel(tree)


def microseconds(program: Callable[..., Any]) -> list[float]:
    """For autograd, and for cygrad with NumPy's functions and with its own names for them."""
    sides = ((autograd, autograd.numpy), (cygrad.numpy, numpy), (cygrad.numpy, cygrad.numpy))
    steps = [
        partial(library.value_and_grad(partial(program, np)), PROGRAMS[program])
        for library, np in sides
    ]
    for step in steps[1:]:
        numpy.testing.assert_allclose(flat(step()), flat(steps[0]()), 1e-8, 1e-12)
    counts = [max(1, int(SECONDS / seconds_per_step(step, 3))) for step in steps]
    rounds = [list(map(seconds_per_step, steps, counts)) for _ in range(ROUNDS)]
    return [1e6 * statistics.median(side) for side in zip(*rounds, strict=True)]


def main() -> None:
    by_name = {each.__name__: each for each in PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(by_name))
    names = parser.parse_args().names
    if unknown := set(names) - by_name.keys():
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    print("| Program | autograd, µs | With `numpy`, µs | With `cygrad.numpy`, µs | Speed-up |")
    print("| --- | --- | --- | --- | --- |")
    speedups = {}
    for name in names or by_name:
        theirs, plain, own = microseconds(by_name[name])
        speedups[name] = theirs / max(plain, own)
        print(f"| `{name}` | {theirs:.0f} | {plain:.0f} | {own:.0f} | {speedups[name]:.1f}x |")
    results.report("NumPy programs, over HIPS autograd", speedups, not names)


if __name__ == "__main__":
    main()
