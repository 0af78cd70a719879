"""Hold single elements of a parameter still."""

import itertools
import weakref
from typing import Any, Self

import cygrad
from cygrad import Tensor
from cygrad.nn._frozen import masks_of, set_masks

_numbers = itertools.count()


class FreezeHandle:
    """Thaws the elements of one `freeze`, when `remove()` is called or its `with` block ends."""

    _parameter: Any  # A weak reference, until the handle is removed.

    def __init__(self, parameter: Tensor, number: int) -> None:
        self.__setstate__((parameter, number))

    def remove(self) -> None:
        """Thaw the elements that no other handle holds. A second call does nothing."""
        parameter, self._parameter = self._parameter and self._parameter(), None
        if parameter is not None:
            masks = masks_of(parameter)
            masks.pop(self._number, None)
            set_masks(parameter, masks)

    def __getstate__(self) -> tuple[Any, int]:
        return self._parameter and self._parameter(), self._number

    def __setstate__(self, state: tuple[Any, int]) -> None:
        # A handle that is copied together with its parameter thaws the copy.
        parameter, self._number = state
        self._parameter = None if parameter is None else weakref.ref(parameter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.remove()


def freeze(parameter: Tensor, mask: Tensor) -> FreezeHandle:
    """Hold the elements where `mask` is true still, until the returned handle is removed.

    Their gradients are zero, and no optimiser moves them, whatever its momentum or weight decay.
    The mask is copied, and broadcast to the parameter's shape. Copies of the parameter keep it.
    """
    if not (isinstance(parameter, Tensor) and parameter.is_leaf):
        raise TypeError("freeze() takes a parameter or another leaf tensor")
    mask = cygrad.as_tensor(mask, device=parameter.device)
    if mask.dtype is not cygrad.bool:
        raise TypeError(f"freeze() takes a mask of bools, not of {mask.dtype}")
    mask = mask.expand(parameter.shape).clone(memory_format=cygrad.contiguous_format)
    masks = masks_of(parameter)
    # A parameter that was loaded has numbers from another process.
    number = next(each for each in _numbers if each not in masks)
    set_masks(parameter, {**masks, number: mask})
    return FreezeHandle(parameter, number)


def thaw(parameter: Tensor) -> None:
    """Undo every `freeze` of the parameter. This is for a copy, which has no handles."""
    if not isinstance(parameter, Tensor):
        raise TypeError(f"thaw() takes a tensor, not {type(parameter).__name__}")
    set_masks(parameter, {})
