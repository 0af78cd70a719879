"""The differentiable ways to move tensors between devices.

Every result has its own memory, even on its input's device, so a list that repeats a device behaves
as a list of different ones does.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.autograd import Function
from cygrad.nn.parallel._devices import DeviceLike, all_live, live

__all__ = ["Broadcast", "Gather", "Scatter"]


def _require_tensors(name: str, values: Sequence[Any]) -> None:
    for each in values:
        if not isinstance(each, Tensor):
            raise TypeError(f"{name} takes tensors, but got {type(each).__name__}")


def _copies(tensors: Sequence[Tensor], devices: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple(x.to(device, copy=True) for x, device in zip(tensors, devices, strict=True))


def _joined(tensors: Sequence[Tensor], device: Any, dim: int) -> Tensor:
    return cygrad.cat([x.to(device) if x.ndim else x.to(device)[None] for x in tensors], dim)


class Broadcast(Function):
    """`apply(devices, *inputs)` copies all inputs to the first device, then all to the second...

    A copy requires grad only where its input does.
    """

    generate_vmap_rule = True

    @classmethod
    def apply(cls, target_gpus: Sequence[DeviceLike], *inputs: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        """Copy the inputs, with one node for each that requires grad."""
        _require_tensors("Broadcast", inputs)
        devices, record = all_live(target_gpus), super().apply
        # A shared node would tie each copy to every input, and keep the engine from pruning.
        by_input = [record(devices, each) for each in inputs]
        return tuple(copy for on_device in zip(*by_input, strict=True) for copy in on_device)

    @staticmethod
    def forward(ctx: Any, devices: Sequence[Any], input: Tensor) -> tuple[Tensor, ...]:
        ctx.source, ctx.devices = input.device, devices
        ctx.set_materialize_grads(False)
        return _copies([input] * len(devices), devices)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[None, Tensor | None]:
        total = None
        for grad in grads:
            if grad is not None:
                total = grad.to(ctx.source) if total is None else total + grad.to(ctx.source)
        return None, total

    @staticmethod
    def jvp(ctx: Any, _: None, tangent: Tensor) -> tuple[Tensor, ...]:
        return _copies([tangent] * len(ctx.devices), ctx.devices)


class Scatter(Function):
    """`apply(devices, chunk_sizes, dim, input)` cuts a tensor along `dim`, a part for each device.

    If `chunk_sizes` is None, it cuts as `chunk` does, which can leave the last devices no part.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(
        ctx: Any,
        target_gpus: Sequence[DeviceLike],
        chunk_sizes: Sequence[int] | None,
        dim: int,
        input: Tensor,
    ) -> tuple[Tensor, ...]:
        _require_tensors("Scatter", [input])
        devices = all_live(target_gpus)
        if input.ndim == 0:
            raise RuntimeError("cannot scatter a 0-d tensor: pass it as a number")
        if chunk_sizes is None:
            parts = input.chunk(len(devices), dim)
        elif len(chunk_sizes) == len(devices):
            parts = input.split(list(chunk_sizes), dim)
        else:
            raise RuntimeError(f"got {len(chunk_sizes)} chunk sizes for {len(devices)} devices")
        ctx.source, ctx.devices, ctx.dim = input.device, devices[: len(parts)], dim
        ctx.sizes = [each.shape[dim] for each in parts]
        return _copies(parts, ctx.devices)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, _joined(grads, ctx.source, ctx.dim)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, ...]:
        return _copies(tangents[-1].split(ctx.sizes, ctx.dim), ctx.devices)


class Gather(Function):
    """`apply(device, dim, *inputs)` joins tensors along `dim`. Scalars become a vector."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, target_device: DeviceLike, dim: int, *inputs: Tensor) -> Tensor:
        _require_tensors("Gather", inputs)
        ranks = {each.ndim for each in inputs}
        if len(ranks) != 1:
            shapes = [list(each.shape) for each in inputs]
            raise RuntimeError(f"Gather needs tensors with one number of dims, but got {shapes}")
        ctx.of_scalars = ranks == {0}
        if ctx.of_scalars:
            dim = 0
            warnings.warn(
                "all tensors to gather were scalars, so the result is a vector of them",
                UserWarning,
                stacklevel=3,
            )
        ctx.target, ctx.dim = live(target_device), dim
        ctx.sources = [each.device for each in inputs]
        ctx.sizes = [1 if ctx.of_scalars else each.shape[dim] for each in inputs]
        return _joined(inputs, ctx.target, dim)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        parts = grad.unbind() if ctx.of_scalars else grad.split(ctx.sizes, ctx.dim)
        return None, None, *(x.to(source) for x, source in zip(parts, ctx.sources, strict=True))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        return _joined(tangents[2:], ctx.target, ctx.dim)
