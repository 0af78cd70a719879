"""Streams and events. A GPU has one queue, and each of its streams is a name for that."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Self

from cygrad._backends import cuda as _cuda
from cygrad._core.dispatch.host import run_queue
from cygrad._core.tensor import devices as _devices
from cygrad.cuda._devices import Device, backend_of, index_of, set_device

if TYPE_CHECKING:
    from cygrad._backends.cuda.streams import Marker


class _Chosen(threading.local):
    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}
        self.outer: list[tuple[int, Stream]] = []  # What each open block will put back.


_chosen = _Chosen()
_defaults: dict[int, Stream] = {}


class Stream:
    """A stream of a GPU. Work on all of them runs in the order of the calls, and never overlaps."""

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        if priority != 0:
            raise NotImplementedError("a GPU's work runs in order, so priority must be 0")
        self._index, self._backend = index_of(device), backend_of(device)

    @property
    def device(self) -> _devices.device:
        """Its GPU."""
        return _devices.device("cuda", self._index)

    @property
    def cuda_stream(self) -> int:
        """The driver's handle, for other libraries to queue work on or to capture."""
        return self.__cuda_stream__()[1]

    def __cuda_stream__(self) -> tuple[int, int]:
        from cygrad._compile.queueing import queue_everywhere  # noqa: PLC0415

        # Its holder may begin or end a capture at any line, so no work can be left waiting.
        queue_everywhere(False)
        run_queue()
        return self._backend.context.__cuda_stream__()

    def query(self) -> bool:
        """Whether all queued work is done."""
        run_queue()
        return self._backend.is_idle()

    def synchronize(self) -> None:
        """Wait for the work queued on its GPU."""
        run_queue()
        self._backend.synchronize()

    def record_event(self, event: Event | None = None) -> Event:
        """Record the event, or a new one, and return it."""
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Make later work wait for the event."""
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Make later work wait for all that another stream has been given."""
        if _checked(stream)._backend is not self._backend:
            self.wait_event(stream.record_event())

    def __enter__(self) -> Self:
        _chosen.outer.append((index_of(None), current_stream(self._index)))
        set_stream(self)
        return self

    def __exit__(self, *error: object) -> None:
        _devices.current.gpu, _chosen.streams[self._index] = _chosen.outer.pop()

    def __repr__(self) -> str:
        handle = self._backend.context.__cuda_stream__()[1]
        return f"<cygrad.cuda.Stream device={self.device} cuda_stream={handle:#x}>"


def _checked(stream: Stream | None) -> Stream:
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"expected a cygrad.cuda.Stream, but got {type(stream).__name__}")
    return current_stream() if stream is None else stream


def default_stream(device: Device = None) -> Stream:
    """The stream that is current at first."""
    index = index_of(device)
    return _defaults.get(index) or _defaults.setdefault(index, Stream(index))


def current_stream(device: Device = None) -> Stream:
    """The stream that this thread has chosen for a GPU."""
    return _chosen.streams.get(index_of(device)) or default_stream(device)


def set_stream(stream: Stream | None) -> None:
    """Make a stream, and its GPU, current in this thread. None changes nothing."""
    if stream is not None:
        set_device(_checked(stream)._index)
        _chosen.streams[stream._index] = stream


def stream(stream: Stream | None) -> AbstractContextManager[object]:
    """`set_stream` for the length of a `with` block."""
    return nullcontext() if stream is None else _checked(stream)


def is_current_stream_capturing() -> bool:
    """Whether another library is capturing the current stream into a CUDA graph."""
    backend = _cuda.started().get(index_of(None))
    return backend is not None and backend.is_capturing()


class Event:
    """A place in a GPU's queue, to wait for or to time. It joins a GPU when first recorded.

    With `blocking`, `synchronize` sleeps instead of spinning.
    """

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("cygrad cannot share an event between processes")
        self._is_timed, self._sleeps = enable_timing, blocking
        self._marker: Marker | None = None
        self._device: _devices.device | None = None

    @property
    def device(self) -> _devices.device | None:
        """Its GPU, or None before it has been recorded."""
        return self._device

    def record(self, stream: Stream | None = None) -> None:
        """Move it to the end of the work queued so far."""
        stream = _checked(stream)
        if self._marker is None:
            self._marker = stream._backend.marker(self._is_timed, self._sleeps)
            self._device = stream.device
        if self._device != stream.device:
            raise RuntimeError(f"an event of {self._device} cannot be recorded on {stream.device}")
        run_queue()
        self._marker.record()

    def wait(self, stream: Stream | None = None) -> None:
        """Make the stream's later work wait for it."""
        if self._marker is not None:
            self._marker.hold_back(_checked(stream)._backend.context)

    def query(self) -> bool:
        """Whether the work before it is done."""
        return self._marker is None or self._marker.is_reached()

    def synchronize(self) -> None:
        """Wait for the work before it."""
        if self._marker is not None:
            self._marker.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from it to another event of its GPU. Both must have been reached."""
        if not isinstance(end_event, Event):
            raise TypeError(f"expected a cygrad.cuda.Event, but got {type(end_event).__name__}")
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("both events must be made with enable_timing=True")
        if self._marker is None or end_event._marker is None or self.device != end_event.device:
            raise ValueError("both events must be recorded first, and on one GPU")
        if not (self.query() and end_event.query()):
            raise RuntimeError("both events must be completed first: call synchronize()")
        return self._marker.milliseconds_to(end_event._marker)
