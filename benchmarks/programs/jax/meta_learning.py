"""`meta_learning` under `jax.jit`, with a `lax.scan` over the tasks and over the inner steps."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

META = runpy.run_path(str(Path(__file__).parents[1] / "meta_learning.py"))


def build(jax: Any) -> Callable[[], float]:
    jnp = jax.numpy
    rng = np.random.default_rng(11)
    params = list(map(jnp.asarray, META["first_weights"]()))

    def misfit(w: Any, x: Any, y: Any) -> Any:
        hidden = jnp.tanh(jnp.tanh(x @ w[0] + w[1]) @ w[2] + w[3])
        return jnp.mean((hidden @ w[4] + w[5] - y) ** 2)

    def descend(w: Any, slopes: Any) -> Any:
        return [each - 0.01 * slope for each, slope in zip(w, slopes, strict=True)]

    def after_learning(weights: Any, task: Any) -> Any:
        x, y = task

        def learn(w: Any, _: None) -> Any:
            return descend(w, jax.grad(misfit)(w, x[0], y[0])), None

        fast, _ = jax.lax.scan(learn, weights, length=META["INNER_STEPS"])
        return weights, misfit(fast, x[1], y[1])

    def update(weights: Any, tasks: Any) -> Any:
        mean = lambda w: jax.lax.scan(after_learning, w, tasks)[1].mean()  # noqa: E731
        loss, slopes = jax.value_and_grad(mean)(weights)
        return loss, descend(weights, slopes)

    compiled = jax.jit(update)

    def step() -> float:
        loss, params[:] = compiled(params, META["draw_tasks"](rng))
        return float(loss)

    return step
