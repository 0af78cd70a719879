"""Many like models as one batch."""

from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.nn.modules.module import Module


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, stacked as new leaves for `vmap`."""
    if len(models) == 0:
        raise RuntimeError("stack_module_state: Expected at least one model, got 0.")
    if len({(type(each), each.training) for each in models}) > 1:
        raise RuntimeError(
            "stack_module_state: Expected all models to be of the same class, and in the same "
            "training/eval mode."
        )

    def stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
        result = {}
        for name, first in states[0].items():
            if any(name not in s or s[name].requires_grad != first.requires_grad for s in states):
                raise RuntimeError(
                    f"Expected every model to have {name}, with the same .requires_grad"
                )
            values = cygrad.stack([each[name].detach() for each in states])
            result[name] = values.requires_grad_(first.requires_grad)
        return result

    return (
        stacked([dict(each.named_parameters()) for each in models]),
        stacked([dict(each.named_buffers()) for each in models]),
    )
