"""One copy of a model in each process, kept equal by averaging their gradients."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad._core.autograd import engine
from cygrad._core.trees import map_tensors
from cygrad.distributed._groups import GroupMember, ProcessGroup, member_of
from cygrad.nn.modules.module import Module
from cygrad.nn.parallel import _agreement
from cygrad.nn.parallel._reducer import Reducer
from cygrad.nn.parameter import is_lazy

__all__ = ["DistributedDataParallel"]

_Device = int | str | cygrad.device


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(each)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from _tensors_in([getattr(value, f.name, None) for f in dataclasses.fields(value)])


def _input_device(module: Module, device_ids: Sequence[_Device] | None) -> cygrad.device | None:
    if not device_ids:
        return None
    if len(device_ids) > 1:
        raise ValueError("device_ids takes one device: start a process for each")
    device = cygrad.device(device_ids[0])
    for name, each in module.named_parameters():
        if (each.device.type, each.device.index or 0) != (device.type, device.index or 0):
            raise ValueError(f"device_ids names {device}, but {name!r} is on {each.device}")
    return device


class DistributedDataParallel(Module):
    """Wraps a module so that `backward` leaves in each `.grad` its mean over the ranks.

    Every rank starts from the first rank's state, unless `init_sync` is false. Buffers are copied
    from there again before each forward that follows a training step, unless `broadcast_buffers` or
    `forward_sync_buffers` is false. Inputs move to `device_ids[0]`, and outputs to `output_device`.

    Gradients leave in buckets of `bucket_cap_mb`, and with `gradient_as_bucket_view` they stay
    there. Unused parameters and changing graphs always work, so `static_graph` promises nothing
    that is needed. `find_unused_parameters` also covers a forward that uses no parameter at all.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[_Device] | None = None,
        output_device: _Device | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"module must be an nn.Module, not {type(module).__name__}")
        if dim != 0:
            raise NotImplementedError("each rank is given its own batch, so no dim is split")
        if check_reduction:
            warnings.warn(
                "check_reduction is deprecated: ranks are always checked", FutureWarning, 2
            )
        if bucket_cap_mb is not None and not bucket_cap_mb >= 0:
            raise ValueError(f"bucket_cap_mb must not be negative, but is {bucket_cap_mb}")
        group = member_of(process_group)
        for name, each in (*module.named_parameters(), *module.named_buffers()):
            if is_lazy(each):
                raise RuntimeError(f"{name!r} is uninitialized: run a forward before wrapping")
        self.module, self.dim, self.static_graph = module, dim, static_graph
        self._device = _input_device(module, device_ids)
        self.device_ids = list(device_ids) if device_ids else None
        self.output_device = None if output_device is None else cygrad.device(output_device)
        choices = forward_sync_buffers, broadcast_buffers, True
        self.broadcast_buffers = next(each for each in choices if each is not None)
        self.find_unused_parameters = find_unused_parameters
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.require_forward_param_sync = True
        self._group = None if group is GroupMember.WORLD else group
        self._reducer: Reducer | None = None
        self._syncs = True
        if group.size() > 1:
            _agreement.refuse_differences(module, group)
        if not any(each.requires_grad for each in module.parameters()):
            raise RuntimeError("the module has no parameter that requires grad")
        if group.size() > 1 and init_sync:
            state = _agreement.shared(module, (*module.named_parameters(), *module.named_buffers()))
            _agreement.copy_from_first([each for _, each in state], group, "the model's state")
            _agreement.copy_extra_state(module, group)
        self._connect()

    @property
    def process_group(self) -> ProcessGroup:
        """The ranks that hold copies of the module."""
        return member_of(self._group)

    @property
    def require_backward_grad_sync(self) -> bool:
        """False inside `no_sync`. Setting it does what that block does."""
        return self._syncs

    @require_backward_grad_sync.setter
    def require_backward_grad_sync(self, value: bool) -> None:
        self._syncs = bool(value)
        if self._reducer is not None:
            self._reducer.is_enabled = self._syncs

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """A block whose forwards lead to no averaging. The next pass that averages covers them."""
        outer, self.require_backward_grad_sync = self._syncs, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = outer

    def _connect(self) -> None:
        if self._reducer is None and (group := self.process_group).size() > 1:
            views = self.gradient_as_bucket_view
            self._reducer = Reducer(self.module, group, self.bucket_bytes_cap, views)
            self._reducer.is_enabled = self._syncs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the module."""
        records = cygrad.is_grad_enabled()
        if records:
            self._connect()  # A copy has no reducer until it is trained.
        if engine.current_task_id() == -1:  # Or else a checkpoint is repeating an earlier call.
            self._broadcast_buffers()
            self.require_forward_param_sync = records and self._syncs
        if self._device is not None:
            args, kwargs = map_tensors(lambda each: each.to(self._device), (args, kwargs))
        output = self.module(*args, **kwargs)
        if self.output_device is not None:
            output = map_tensors(lambda each: each.to(self.output_device), output)
        if records and self._reducer is not None:
            found = list(_tensors_in(output))
            if not any(each.grad_fn for each in found) and any(map(self._needs_node, found)):
                output = map_tensors(self._with_node, output)
            self._reducer.after_forward([t for t in _tensors_in(output) if t.grad_fn is not None])
        return output

    def _broadcast_buffers(self) -> None:
        if self.broadcast_buffers and self.require_forward_param_sync and self._reducer is not None:
            buffers = _agreement.shared(self.module, self.module.named_buffers())
            tensors = [each for _, each in buffers]
            _agreement.copy_from_first(tensors, self.process_group, "buffers before a forward")

    def _needs_node(self, output: Tensor) -> bool:
        is_inexact = output.is_floating_point() or output.is_complex()
        return output.requires_grad or (self.find_unused_parameters and is_inexact)

    def _with_node(self, output: Tensor) -> Tensor:
        """The output with a history, by which this rank will notice the backward pass."""
        if not self._needs_node(output):
            return output
        return output * output.new_ones(()).requires_grad_()

    def __getstate__(self) -> dict[str, Any]:
        if self._group is not None:
            raise RuntimeError("only a wrapper of the default group can be pickled or copied")
        return {**vars(self), "_reducer": None}
