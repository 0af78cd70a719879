"""`autograd.grad` for a batch of weights at once."""

from typing import Any

from cygrad._core.backward import grad
from cygrad._core.tensor import Tensor
from cygrad.func._trees import leaves, map_tensors
from cygrad.func._vmap import vmap


def batched_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any,
    retain_graph: bool | None,
    create_graph: bool,
    allow_unused: bool | None,
    materialize_grads: bool,
) -> Any:
    weights = [grad_outputs] if isinstance(grad_outputs, Tensor) else list(grad_outputs or ())
    if not weights or not all(isinstance(each, Tensor) and each.ndim for each in weights):
        raise RuntimeError("is_grads_batched needs a tensor with a batch dim for each output")
    found: list[Any] = []

    def for_one(*weights: Tensor) -> list[Tensor]:
        found.append(
            grad(
                outputs, inputs, weights, retain_graph, create_graph,
                allow_unused=allow_unused, materialize_grads=materialize_grads,
            )
        )  # fmt: skip
        return [each for each in leaves(found[0]) if each is not None]

    batches = iter(vmap(for_one)(*weights))
    return map_tensors(lambda _: next(batches), found[0])
