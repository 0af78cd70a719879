"""Time `op_chain` beside PyTorch and `jax.jit`, which pays for its speed by compiling first."""

import importlib
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .operators import seconds_per_step
from .programs import op_chain

ROUNDS, STEPS = 9, 30


def build_with_jax() -> Callable[[], float]:
    jax.config.update("jax_enable_x64", True)
    values = np.linspace(-1, 1, 8)
    start, scale, shift = (jax.numpy.asarray(x) for x in (values, values, values / 2 + 0.1))

    def chain(y: Any, scale: Any, shift: Any) -> Any:
        for _ in range(100):
            y = jax.numpy.tanh(y * scale + shift)
        return y.sum()

    compiled = jax.jit(lambda *inputs: jax.numpy.add(*jax.grad(chain, (1, 2))(*inputs)).sum())
    return lambda: float(compiled(start, scale, shift))


def main() -> None:
    steps = {name: op_chain.build(importlib.import_module(name)) for name in ("torch", "cygrad")}
    steps["jax.jit"] = build_with_jax()
    first_ms, losses = {}, []
    for name, step in steps.items():
        start = time.perf_counter()
        losses.append(step())
        first_ms[name] = 1e3 * (time.perf_counter() - start)
    if not all(math.isclose(loss, losses[0], rel_tol=1e-8) for loss in losses):
        raise ArithmeticError(f"the losses disagree: {losses}")
    rounds = [[seconds_per_step(step, STEPS) for step in steps.values()] for _ in range(ROUNDS)]
    step_ms = [1e3 * statistics.median(side) for side in zip(*rounds, strict=True)]
    print("| op_chain | First step, ms | Later steps, ms | Speed-up |\n| --- | --- | --- | --- |")
    for name, ms in zip(steps, step_ms, strict=True):
        print(f"| {name} | {first_ms[name]:.1f} | {ms:.3f} | {step_ms[0] / ms:.1f}x |")


if __name__ == "__main__":
    main()
