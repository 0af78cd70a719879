"""A module that splits each batch over several devices."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import cygrad
from cygrad._core.tensor.devices import device as Device
from cygrad.nn.modules.module import Module
from cygrad.nn.parallel._assignments import watch_assignments
from cygrad.nn.parallel._devices import DeviceLike, all_live, all_named, live
from cygrad.nn.parallel.parallel_apply import parallel_apply
from cygrad.nn.parallel.replicate import replicate
from cygrad.nn.parallel.scatter_gather import gather, scatter_kwargs

__all__ = ["DataParallel", "data_parallel"]

_M = TypeVar("_M", bound=Module)


def _usable(device_ids: Sequence[DeviceLike] | None) -> list[Device]:
    """Empty if only GPUs are asked for and there is none, so that such programs run anywhere."""
    asked = all_named(range(cygrad.cuda.device_count()) if device_ids is None else device_ids)
    if all(each.type == "cuda" for each in asked) and not cygrad.cuda.is_available():
        return []
    return all_live(asked)


def _id_of(device: Device) -> Device | int:
    return device if device.index is None else device.index


class DataParallel(Module, Generic[_M]):
    """Runs a replica of `module` on each part of a batch, cut along `dim`, and joins the results.

    `device_ids` defaults to all GPUs, may repeat a device, and may name "cpu". The module must be
    on the first, which is also the default `output_device`. Where only GPUs are named and there is
    none, the module is simply called.
    """

    module: _M

    def __init__(
        self,
        module: _M,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DataParallel takes a Module, not {type(module).__name__}")
        devices = _usable(device_ids)
        self.module, self.dim = module, dim
        self.device_ids = [_id_of(each) for each in devices]
        if devices:
            self.src_device_obj = devices[0]
            self.output_device = _id_of(
                devices[0] if output_device is None else live(output_device)
            )
        if len(devices) == 1:
            module.to(devices[0])

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        source = live(self.device_ids[0])
        for name, tensor in (*self.module.named_parameters(), *self.module.named_buffers()):
            if tensor.device != source:
                raise RuntimeError(
                    f"module must have its parameters and buffers on device {source} "
                    f"(device_ids[0]), but '{name}' is on {tensor.device}"
                )
        parts, keywords = self.scatter(inputs, kwargs, self.device_ids)
        if not parts:
            parts, keywords = ((),), ({},)
        if len(self.device_ids) == 1:
            (output,) = self.parallel_apply([self.module], parts, keywords)
            if live(self.output_device) == source:
                return output
            return self.gather([output], self.output_device)
        replicas = self.replicate(self.module, self.device_ids[: len(parts)])
        keep_assignments = watch_assignments(self.module, replicas)
        outputs = self.parallel_apply(replicas, parts, keywords)
        keep_assignments()
        return self.gather(outputs, self.output_device)

    def replicate(self, module: _M, device_ids: Sequence[DeviceLike]) -> list[_M]:
        """Make the replicas for one call. A subclass may override this step and the next three."""
        return replicate(module, device_ids)

    def scatter(
        self,
        inputs: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
        device_ids: Sequence[DeviceLike],
    ) -> Any:
        """Cut the arguments into those of each replica."""
        return scatter_kwargs(inputs, kwargs, device_ids, self.dim)

    def parallel_apply(
        self, replicas: Sequence[_M], inputs: Sequence[Any], kwargs: Any
    ) -> list[Any]:
        """Call the replicas."""
        return parallel_apply(replicas, inputs, kwargs, self.device_ids[: len(replicas)])

    def gather(self, outputs: Any, output_device: DeviceLike) -> Any:
        """Join their results."""
        return gather(outputs, output_device, self.dim)


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[DeviceLike] | None = None,
    output_device: DeviceLike | None = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """One call of `DataParallel`. `inputs` is a tuple of arguments, one argument, or None."""
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    wrapper = DataParallel(module, device_ids, output_device, dim)
    return wrapper.forward(*inputs, **(module_kwargs or {}))
