"""`particle_chain` under `jax.jit`, with a `lax.scan` of checkpointed scans."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

CHAIN = runpy.run_path(str(Path(__file__).parents[1] / "particle_chain.py"))


def build(jax: Any) -> Callable[[], float]:
    jnp = jax.numpy
    start, count, dt = jnp.asarray(CHAIN["START"]), CHAIN["COUNT"], CHAIN["DT"]
    params = [jnp.full((count - 1, 1), 20.0, jnp.float64), jnp.zeros((count, 2))]
    drag = jax.custom_vjp(lambda velocity: -0.1 * velocity * jnp.abs(velocity))
    drag.defvjp(lambda v: (drag(v), v), lambda v, grad: (-0.2 * jnp.abs(v) * grad,))

    def misfit(params: Any) -> Any:
        stiffness, push = params

        def advance(state: Any, _: None) -> Any:
            position, velocity = state
            link = position[1:] - position[:-1]
            length = jnp.linalg.norm(link, axis=1, keepdims=True)
            pull = stiffness * (length - 1) * link / length
            force = drag(velocity).at[:-1].add(pull).at[1:].add(-pull)
            velocity = velocity + dt * force.at[:, 1].add(-1.0).at[0].set(0)
            return (position + dt * velocity, velocity), None

        segment = jax.checkpoint(lambda x, _: jax.lax.scan(advance, x, length=CHAIN["STEPS"]))
        (position, _), _ = jax.lax.scan(segment, (start, push), length=CHAIN["SEGMENTS"])
        return jnp.mean((position - start) ** 2)

    def update(params: Any) -> Any:
        loss, grads = jax.value_and_grad(misfit)(params)
        return loss, [p - 0.1 * g for p, g in zip(params, grads, strict=True)]

    compiled = jax.jit(update)

    def step() -> float:
        loss, params[:] = compiled(params)
        return float(loss)

    return step
