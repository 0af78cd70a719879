"""`garch` under `jax.jit`, with its time loop as a `lax.scan`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

RETURNS = runpy.run_path(str(Path(__file__).parents[1] / "garch.py"))["RETURNS"]


def build(jax: Any) -> Callable[[], float]:
    jnp = jax.numpy
    returns, params = jnp.asarray(RETURNS), [jnp.array([-2.0, -2.0, 1.5])]

    def misfit(raw: Any) -> Any:
        omega, alpha, beta = jnp.exp(raw[0]), jax.nn.sigmoid(raw[1]), jax.nn.sigmoid(raw[2])

        def advance(variance: Any, value: Any) -> Any:
            loss = 0.5 * (jnp.log(variance) + value**2 / variance)
            return omega + alpha * value**2 + beta * variance, loss

        return jax.lax.scan(advance, returns.var(ddof=1), returns)[1].mean()

    def update(params: Any) -> Any:
        loss, slope = jax.value_and_grad(misfit)(params[0])
        return loss, [params[0] - 0.5 * slope]

    compiled = jax.jit(update)

    def step() -> float:
        loss, params[:] = compiled(params)
        return float(loss)

    return step
