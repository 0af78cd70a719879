"""The masks of frozen elements, which a tensor keeps as plain attributes so that copies have them.

`_frozen_by` has the mask of each handle by its number, and `_frozen`, which optimisers read, is
their union. A hook on the tensor zeroes the gradient there.
"""

import functools
import operator
import weakref
from typing import Any

from cygrad import Tensor
from cygrad._core.autograd.hooks import add_hook, tensor_hooks_of


class _ZeroFrozen:
    def __init__(self, parameter: Tensor) -> None:
        self._parameter = weakref.ref(parameter)

    def __call__(self, grad: Tensor | None) -> Tensor | None:
        mask = getattr(self._parameter(), "_frozen", None)
        return grad if grad is None or mask is None else grad.masked_fill(mask.to(grad.device), 0)


def masks_of(parameter: Tensor) -> dict[int, Tensor]:
    return dict(getattr(parameter, "_frozen_by", {}))


def set_masks(parameter: Any, masks: dict[int, Tensor]) -> None:
    """Replace all masks, and bring them to the parameter's device."""
    hooks = tensor_hooks_of(parameter).on_gradient
    for key in [key for key, hook in hooks.items() if isinstance(hook, _ZeroFrozen)]:
        del hooks[key]
    if masks:
        masks = {key: mask.to(parameter.device) for key, mask in masks.items()}
        union = functools.reduce(operator.or_, masks.values())
        vars(parameter).update(_frozen=union, _frozen_by=masks)
        watch_gradient(parameter)
    else:
        vars(parameter).pop("_frozen", None)
        vars(parameter).pop("_frozen_by", None)


def watch_gradient(parameter: Any) -> None:
    """Give a tensor that has a mask its hook, which no copy brings along."""
    if getattr(parameter, "_frozen", None) is None:
        return
    hooks = tensor_hooks_of(parameter).on_gradient
    if not any(isinstance(hook, _ZeroFrozen) for hook in hooks.values()):
        hook = _ZeroFrozen(parameter)
        parameter.grad = hook(parameter.grad)
        add_hook(hooks, hook)
