"""The batching behind `is_grads_batched`, `vectorize=True` and the batched gradient checks."""

from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.autograd.backward import grad
from cygrad._core.dispatch.modes import batch_levels
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.custom_functions import running
from cygrad._core.trees import leaves, map_tensors
from cygrad.func._vmap import vmap


def map_rows(func: Callable[..., Any], batches: Sequence[Tensor]) -> Any:
    """`vmap(func)(*batches)`, where a result may be None, and a `Function` needs no rule."""
    returned = None

    def for_one(*rows: Tensor) -> list[Tensor]:
        nonlocal returned
        outer = running.needing_no_rule
        running.needing_no_rule = (*outer, batch_levels()[-1])
        try:
            returned = func(*rows)
        finally:
            running.needing_no_rule = outer
        return [each for each in leaves(returned) if isinstance(each, Tensor)]

    results = iter(vmap(for_one)(*batches))
    return map_tensors(lambda _: next(results), returned)


def batched_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any,
    retain_graph: bool | None,
    create_graph: bool,
    allow_unused: bool | None,
    materialize_grads: bool,
) -> Any:
    batches = [grad_outputs] if isinstance(grad_outputs, Tensor) else list(grad_outputs or ())
    if not batches or not all(isinstance(each, Tensor) and each.ndim for each in batches):
        raise RuntimeError("is_grads_batched needs a tensor with a batch dim for each output")

    def for_one(*weights: Tensor) -> Any:
        return grad(
            outputs,
            inputs,
            weights,
            retain_graph,
            create_graph,
            allow_unused=allow_unused,
            materialize_grads=materialize_grads,
        )

    return map_rows(for_one, batches)
