"""What `compile` costs where the steps never repeat, as a multiple of the eager time."""

import itertools
import random
import sys
import time
from collections.abc import Callable

import cygrad as torch

STEPS, ROUNDS, AIM = 200, 15, 1.2
Step = Callable[[int], object]


def new_shapes(call: int) -> None:
    shape = [1 + call // 8**place % 8 for place in range(4)]
    x = torch.ones(shape, requires_grad=True)
    w = torch.ones(shape)
    ((x * w + 1).tanh().exp() - w).square().sum().backward()


def new_graphs(call: int) -> None:
    choose = random.Random(call).choice
    values = [torch.full((4,), 0.5, requires_grad=True), torch.ones(4)]
    for _ in range(40):
        values.append(choose((torch.add, torch.mul, torch.sub))(values[-1], choose(values)).tanh())
    (values[-1] * values[0]).sum().backward()


def new_bounds(call: int) -> None:
    x = y = torch.full((4,), 0.5, requires_grad=True)
    for place in range(20):
        y = (y * x).clamp(-1 - call - place / 20, 2.0) ** (1 + 1 / (call + place + 2))
    y.sum().backward()


def ratio(step: Step) -> float:
    sides: list[Step] = [step, torch.compile(step)]
    totals, calls = [0.0, 0.0], itertools.count()
    step(0)
    for _ in range(ROUNDS):
        numbers = list(itertools.islice(calls, STEPS))
        for side, function in enumerate(sides):
            start = time.process_time()
            for call in numbers:
                function(call)
            totals[side] += time.process_time() - start
    return totals[1] / totals[0]


def main() -> int:
    print("| In each step | Compiled time over eager (aim) |\n| --- | --- |")
    for step in (new_shapes, new_graphs, new_bounds):
        found = ratio(step)
        name = step.__name__.replace("_", " ").capitalize()
        print(f"| {name} | {found:.2f} ({AIM}{', missed' * (found > AIM)}) |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
