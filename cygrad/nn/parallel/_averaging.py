"""Averaging `.grad` over the ranks, in buckets that leave while backward is still running.

Only the end of a pass decides what is right. Until then buckets leave on a guess that their
gradients are final, and `.grad` is not written. Then the ranks agree which gradients exist anywhere
and which buckets left too early, and send those again. Buckets leave in one fixed order, so the
order in which a rank's gradients arrive changes only the overlap.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import cygrad
from cygrad import Tensor
from cygrad.distributed._channel import Collective
from cygrad.distributed._groups import ProcessGroup
from cygrad.distributed._reductions import working_dtype
from cygrad.distributed._routes import NcclRoute
from cygrad.distributed._staging import room, slots
from cygrad.distributed._work import Work

_FIRST_BUCKET_BYTES = 1 << 20  # Small, so that sending starts early.


class Layout:
    """The trained parameters in buckets of one dtype and device, last registered first."""

    def __init__(self, parameters: Sequence[tuple[str, Tensor]], bucket_bytes: int) -> None:
        self.form = self.form_of(parameters)
        self.buckets: list[list[int]] = []
        filling: dict[Any, tuple[list[int], int]] = {}
        for index, (_, each) in reversed(list(enumerate(parameters))):
            members, size = filling.pop((each.dtype, each.device), ([], 0))
            members.append(index)
            limit = bucket_bytes if self.buckets else min(bucket_bytes, _FIRST_BUCKET_BYTES)
            if size + each.nbytes >= limit:
                self.buckets.append(members)
            else:
                filling[each.dtype, each.device] = members, size + each.nbytes
        self.buckets += [members for members, _ in filling.values()]
        self.bucket_of = {i: n for n, members in enumerate(self.buckets) for i in members}
        outline = [(name, tuple(shape), str(dtype)) for name, shape, dtype, _ in self.form]
        digest = zlib.crc32(repr((outline, self.buckets)).encode())
        self.label = f"{len(parameters)} trained parameters ({digest:08x})"

    @staticmethod
    def form_of(parameters: Sequence[tuple[str, Tensor]]) -> list[tuple[Any, ...]]:
        return [(name, each.shape, each.dtype, each.device) for name, each in parameters]


class Averaging:
    """One backward pass of one model. It makes a collective for each bucket, and one more."""

    def __init__(
        self,
        group: ProcessGroup,
        layout: Layout,
        parameters: dict[str, Tensor],
        expected: list[int],
        occasion: str,
    ) -> None:
        self._group, self._layout = group, layout
        self._what = f"{occasion} over {layout.label}"
        self._names, self._parameters = list(parameters), list(parameters.values())
        self._index = {name: index for index, name in enumerate(parameters)}
        self._expected, self._arrivals = expected, [0] * len(parameters)
        self._waiting = [sum(expected[i] > 0 for i in members) for members in layout.buckets]
        self._sent: dict[int, tuple[Tensor, Work]] = {}
        self._copied: dict[int, tuple[Tensor | None, int]] = {}  # Each gradient, and its version.
        self._stale: set[int] = set()
        self._consumed: list[str] = []
        self._versions = [each._write_count() for each in self._parameters]
        self._is_closed = False

    def arrivals(self) -> dict[str, int]:
        return dict(zip(self._names, self._arrivals, strict=True))

    def arrive(self, name: str, has_gradient: bool) -> None:
        """A parameter's node has run. Under re-entrant checkpoints it may run several times."""
        if (index := self._index.get(name)) is None:
            return
        bucket, parameter = self._layout.bucket_of[index], self._parameters[index]
        if has_gradient and parameter.grad is None:
            self._consumed.append(name)
        if bucket in self._sent:
            self._stale.add(bucket)
        self._arrivals[index] += 1
        self._waiting[bucket] -= self._arrivals[index] == self._expected[index]
        while (ready := len(self._sent)) < len(self._waiting) and not self._waiting[ready]:
            # NCCL shares the stream of the kernels, so an early start would hide nothing.
            if isinstance(self._route(ready), NcclRoute):
                break
            self._send(ready)

    def _members(self, bucket: int) -> list[Tensor]:
        return [self._parameters[index] for index in self._layout.buckets[bucket]]

    def _route(self, bucket: int) -> Any:
        return self._group._route(self._parameters[self._layout.buckets[bucket][0]], "SUM")

    def _send(self, bucket: int) -> None:
        members, route = self._members(bucket), self._route(bucket)
        flat = room(members, working_dtype(members[0].dtype), route.device)
        for index, slot in zip(self._layout.buckets[bucket], slots(flat, members), strict=True):
            grad = self._parameters[index].grad
            self._copied[index] = grad, 0 if grad is None else grad._write_count()
            if grad is None:
                slot.zero_()
            else:
                slot.copy_(grad.detach())
        transfer = route.all_reduce(f"{self._what}, bucket {bucket}", flat, "SUM")
        self._sent[bucket] = flat, Work(transfer)

    def send_rest(self) -> None:
        """Start all that remains, without waiting for other ranks."""
        for index, (grad, version) in self._copied.items():
            now = self._parameters[index].grad
            if now is not grad or (grad is not None and grad._write_count() != version):
                self._stale.add(self._layout.bucket_of[index])
        if self._consumed:
            raise RuntimeError(
                f"a hook took the gradient of {self._consumed[0]!r} away before it was averaged: "
                "DistributedDataParallel needs the optimiser to step after backward"
            )
        for name, each, version in zip(self._names, self._parameters, self._versions, strict=True):
            if each._write_count() != version:
                raise RuntimeError(
                    f"{name!r} was changed before its gradient was averaged, so the ranks would "
                    "drift apart: DistributedDataParallel needs the step to follow backward"
                )
        buckets = range(len(self._layout.buckets))
        for bucket in buckets[len(self._sent) :]:
            self._send(bucket)
        facts = [each.grad is not None for each in self._parameters]
        facts += [bucket in self._stale for bucket in buckets]
        self._facts = cygrad.tensor(facts, device="cpu")
        transfer = self._group._host_route().all_reduce(self._what, self._facts, "MAX")
        self._closing, self._is_closed = Work(transfer), True

    def finish(self, as_views: bool) -> None:
        for _, work in self._sent.values():
            work.wait()
        self._closing.wait()
        facts = self._facts.tolist()
        exists, stale = facts[: len(self._parameters)], facts[len(self._parameters) :]
        for bucket in [bucket for bucket, is_stale in enumerate(stale) if is_stale]:
            self._send(bucket)
            self._sent[bucket][1].wait()
        self._copied.clear()
        for bucket, indices in enumerate(self._layout.buckets):
            members, (flat, _) = self._members(bucket), self._sent.pop(bucket)
            mean = flat.div_(self._group.size()).to(members[0].device, members[0].dtype)
            for index, slot in zip(indices, slots(mean, members), strict=True):
                if exists[index]:
                    _set_grad(self._parameters[index], slot, as_views)

    def abandon(self) -> None:
        """Answer the collectives that other ranks will make, so that they raise too."""
        channel = self._group._channel
        if channel is not None and channel.job.is_usable and not self._is_closed:
            self._is_closed = True
            for _ in range(len(self._layout.buckets) + 1 - len(self._sent)):
                Collective(channel, "a backward pass that raised an exception")


def _set_grad(parameter: Tensor, mean: Tensor, as_view: bool) -> None:
    grad = parameter.grad
    if grad is not None and grad.requires_grad:
        # The mean, with this rank's history: the pass that differentiates it averages again.
        with cygrad.enable_grad():
            parameter.grad = grad = grad.clone()
        grad.data.copy_(mean)
    elif as_view:
        parameter.grad = mean.detach()
    elif grad is None or 0 in grad.stride():
        parameter.grad = cygrad.empty_like(parameter.detach()).copy_(mean)
    else:
        grad.copy_(mean)
