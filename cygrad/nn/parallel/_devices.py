"""Reading the lists of devices that this package takes."""

from collections.abc import Iterable
from typing import TypeAlias

from cygrad._core.tensor.devices import device as Device
from cygrad._core.tensor.devices import resolve_device

DeviceLike: TypeAlias = Device | str | int


def named(spec: DeviceLike) -> Device:
    """The device, which is not started. An index means a GPU, except -1, which means the host."""
    return Device("cpu" if isinstance(spec, int) and spec == -1 else spec)


def all_named(specs: Iterable[DeviceLike]) -> list[Device]:
    if isinstance(specs, Device | str | int):
        raise TypeError(f"expected a list of devices, but got the single device {specs!r}")
    return [named(each) for each in specs]


def live(spec: DeviceLike) -> Device:
    """The device as `Tensor.device` gives it."""
    return resolve_device(named(spec))


def all_live(specs: Iterable[DeviceLike]) -> list[Device]:
    devices = [resolve_device(each) for each in all_named(specs)]
    if not devices:
        raise ValueError("the list of devices is empty")
    return devices
