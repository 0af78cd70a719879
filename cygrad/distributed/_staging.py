"""Between users' tensors, of any layout and device, and the flat ones that are sent."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cygrad
from cygrad import Tensor

_WORTH_LENDING = 1 << 16  # In bytes.


def check_tensor(name: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a Tensor, not {type(value).__name__}")


def describe(tensor: Tensor) -> str:
    return f"{tensor.numel()} {str(tensor.dtype).rpartition('.')[2]}"


def slots(flat: Tensor, tensors: Sequence[Tensor]) -> Iterator[Tensor]:
    """Consecutive views of `flat`, shaped like the tensors."""
    parts = flat.split([each.numel() for each in tensors])
    return (part.view(each.shape) for part, each in zip(parts, tensors, strict=True))


def room(tensors: Sequence[Tensor], dtype: cygrad.dtype, device: cygrad.device) -> Tensor:
    return cygrad.empty(sum(each.numel() for each in tensors), dtype=dtype, device=device)


def pack(tensors: Sequence[Tensor], dtype: cygrad.dtype, device: cygrad.device) -> Tensor:
    flat = room(tensors, dtype, device)
    for slot, each in zip(slots(flat, tensors), tensors, strict=True):
        slot.copy_(each.detach())
    return flat


def lend(tensor: Tensor, dtype: cygrad.dtype, device: cygrad.device) -> Tensor:
    """As `pack`, but a large tensor that is laid out right gives its own memory to be written."""
    if tensor.nbytes >= _WORTH_LENDING and tensor.dtype is dtype and tensor.device == device:
        own = tensor.detach()
        if type(own) is Tensor and own.is_cpu and own.is_contiguous() and not own._is_batched():
            flat = own.view(-1)
            # A real write, which raises the version and refuses read-only memory.
            overwrite(flat[:1], flat[:1].clone())
            return flat
    return pack([tensor], dtype, device)


def overwrite(target: Tensor, values: Tensor) -> None:
    """A write that raises the version and records nothing, in whatever mode the caller is."""
    with cygrad.inference_mode(target.is_inference()), cygrad.no_grad():
        target.detach().copy_(values)


def unpack(flat: Tensor, tensors: Sequence[Tensor]) -> None:
    for slot, each in zip(slots(flat, tensors), tensors, strict=True):
        if (slot.data_ptr(), slot.device) != (each.data_ptr(), each.device):  # Or it was lent.
            overwrite(each, slot)


def delivery(
    result: Callable[[], Tensor], outputs: Sequence[Tensor], adds: bool = False
) -> Callable[[], None]:
    """What writes a result to the outputs. With `adds`, their old values are a term of it."""
    watched = outputs if cygrad.is_grad_enabled() else ()

    def deliver() -> None:
        unpack(result(), outputs)
        for tensor in watched:
            # A node of its own, so that uses of the old value keep their gradients. Some views
            # cannot be given one, and those refuse a backward pass after any write.
            with cygrad.enable_grad(), contextlib.suppress(RuntimeError):
                if tensor.grad_fn is not None:
                    tensor.mul_(1).register_hook(functools.partial(_meet_gradient, adds))

    return deliver


def _meet_gradient(adds: bool, _: Tensor) -> None:
    if not adds:
        raise RuntimeError(
            "a gradient has reached a tensor that cygrad.distributed overwrote, so its history is "
            "that of other values: detach() it, or communicate inside an autograd.Function"
        )
    warnings.warn(
        "a gradient passes through a sum or a mean over ranks to this rank's term alone",
        stacklevel=2,
    )
