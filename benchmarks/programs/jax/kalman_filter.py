"""`kalman_filter` under `jax.jit`, with its time loop as a `lax.scan`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

MODEL = runpy.run_path(str(Path(__file__).parents[1] / "kalman_filter.py"))


def build(jax: Any) -> Callable[[], float]:
    jnp = jax.numpy
    motion, sensor, track = (jnp.asarray(MODEL[name]) for name in ("MOTION", "SENSOR", "TRACK"))
    params = [jnp.full(4, -2.0, jnp.float64), jnp.full(2, -1.0, jnp.float64)]

    def misfit(params: Any) -> Any:
        process, noise = (jnp.diag(jnp.exp(each)) for each in params)

        def advance(state: Any, seen: Any) -> Any:
            mean, covariance = motion @ state[0], motion @ state[1] @ motion.T + process
            surprise = seen - sensor @ mean
            spread = sensor @ covariance @ sensor.T + noise
            gain = jnp.linalg.solve(spread, sensor @ covariance).T
            loss = surprise @ jnp.linalg.solve(spread, surprise) + jnp.linalg.slogdet(spread)[1]
            return (mean + gain @ surprise, covariance - gain @ spread @ gain.T), loss

        return jax.lax.scan(advance, (jnp.zeros(4), jnp.eye(4)), track)[1].mean()

    def update(params: Any) -> Any:
        loss, grads = jax.value_and_grad(misfit)(params)
        return loss, [p - 0.05 * g for p, g in zip(params, grads, strict=True)]

    compiled = jax.jit(update)

    def step() -> float:
        loss, params[:] = compiled(params)
        return float(loss)

    return step
