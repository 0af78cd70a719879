"""Hold single elements of a parameter still."""

import functools
import operator
import weakref
from typing import Any, Self

import cygrad
from cygrad import Tensor


class FreezeHandle:
    """Thaws the elements of one `freeze`, when `remove()` is called or its `with` block ends."""

    def __init__(self, parameter: Any, mask: Tensor) -> None:
        self._parameter = weakref.ref(parameter)
        self._mask = mask
        # Only a tensor that requires grad takes a hook, but this one may be trained later.
        trained = parameter.requires_grad
        self._hook = parameter.requires_grad_().register_hook(self._zero_frozen)
        parameter.requires_grad_(trained)
        _set_handles(parameter, [*getattr(parameter, "_frozen_by", ()), self])

    def _zero_frozen(self, grad: Tensor | None) -> Tensor | None:
        if grad is None:
            return None
        self._mask = self._mask.to(grad.device)
        return grad.masked_fill(self._mask, 0)

    def remove(self) -> None:
        """Thaw the elements that no other handle holds. A second call does nothing."""
        self._hook.remove()
        parameter = self._parameter()
        if parameter is not None:
            held = getattr(parameter, "_frozen_by", ())
            _set_handles(parameter, [each for each in held if each is not self])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()


def _set_handles(parameter: Any, handles: list[FreezeHandle]) -> None:
    """Keep `_frozen`, which optimisers read, the union of the handles' masks."""
    if handles:
        masks = (each._mask.to(parameter.device) for each in handles)
        vars(parameter).update(_frozen=functools.reduce(operator.or_, masks), _frozen_by=handles)
    else:
        vars(parameter).pop("_frozen", None)
        vars(parameter).pop("_frozen_by", None)


def freeze(parameter: Tensor, mask: Tensor) -> FreezeHandle:
    """Hold the elements where `mask` is true still, until the returned handle is removed.

    Their gradients are zero, and no optimiser moves them, whatever its momentum or weight decay.
    The mask is copied, and broadcast to the parameter's shape.
    """
    if not (isinstance(parameter, Tensor) and parameter.is_leaf):
        raise TypeError("freeze() takes a parameter or another leaf tensor")
    mask = cygrad.as_tensor(mask, device=parameter.device)
    if mask.dtype is not cygrad.bool:
        raise TypeError(f"freeze() takes a mask of bools, not of {mask.dtype}")
    mask = mask.expand(parameter.shape).clone(memory_format=cygrad.contiguous_format)
    handle = FreezeHandle(parameter, mask)
    parameter.grad = handle._zero_frozen(parameter.grad)
    return handle
