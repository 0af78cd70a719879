"""Calling several modules at once, each in a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from cygrad import Tensor
from cygrad._core import trees
from cygrad._core.tensor.devices import device as Device
from cygrad.nn.parallel import _surroundings
from cygrad.nn.parallel._devices import DeviceLike, live

__all__ = ["parallel_apply"]


def parallel_apply(
    modules: Sequence[Callable[..., Any]],
    inputs: Sequence[Any],
    kwargs_tup: Sequence[dict[str, Any]] | None = None,
    devices: Sequence[DeviceLike | None] | None = None,
) -> list[Any]:
    """Call `modules[i](*inputs[i], **kwargs_tup[i])` for every `i`, and list the results.

    An input that is no tuple or list is the only argument. A device that is not given is that of
    the call's first tensor. If calls raise, all are waited for and the first one's error is raised.
    """
    count = len(modules)
    kwargs = [{}] * count if kwargs_tup is None else kwargs_tup
    devices = [None] * count if devices is None else devices
    for name, given in ("inputs", inputs), ("kwargs_tup", kwargs), ("devices", devices):
        if len(given) != count:
            raise AssertionError(f"got {count} modules, but {name} has length {len(given)}")
    args = [each if isinstance(each, tuple | list) else (each,) for each in inputs]
    places = [
        _device_in((args[i], kwargs[i])) if each is None else live(each)
        for i, each in enumerate(devices)
    ]

    def call(number: int) -> Any:
        try:
            with _surroundings.on_device(places[number]):
                return modules[number](*args[number], **kwargs[number])
        except Exception as error:
            where = "" if places[number] is None else f" on device {places[number]}"
            error.add_note(f"Caught {type(error).__name__} in replica {number}{where}.")
            raise

    if count < 2:
        return [call(number) for number in range(count)]
    streams = _surroundings.RandomStreams(places)

    def call_with_own_stream(number: int) -> Any:
        with streams.of_replica(number):
            return call(number)

    if _surroundings.needs_one_thread():
        results = [call_with_own_stream(number) for number in range(count)]
    else:
        on_host = sum(each is None or each.type == "cpu" for each in places)
        with _surroundings.cores.taken(max(on_host - 1, 0)):
            results = _in_threads(call_with_own_stream, count)
    streams.advance_parents()
    return results


def _device_in(values: Any) -> Device | None:
    return next((x.device for x in trees.leaves(values) if isinstance(x, Tensor)), None)


def _in_threads(call: Callable[[int], Any], count: int) -> list[Any]:
    caller = _surroundings.CallerModes()
    results: list[Any] = [None] * count
    errors: dict[int, BaseException] = {}

    def work(number: int) -> None:
        try:
            results[number] = caller.run(call, number)
        except BaseException as error:
            errors[number] = error

    started = []
    try:
        for number in range(count):
            thread = threading.Thread(target=work, args=(number,), name=f"replica {number}")
            thread.start()
            started.append(thread)
    finally:
        for thread in started:
            thread.join()
    if not errors:
        return results
    try:
        raise errors[min(errors)]
    finally:
        errors.clear()  # Their tracebacks lead here, and the cycle would keep the graphs alive.
