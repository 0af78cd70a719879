"""The questions that `cygrad.cuda` answers, for code that serves any device."""

from cygrad._core.tensor.devices import device as _Device

__all__ = ["current_device", "device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """True."""
    return True


def device_count() -> int:
    """1, however many cores there are."""
    return 1


def current_device() -> str:
    """The name "cpu"."""
    return "cpu"


def synchronize(device: _Device | str | None = None) -> None:
    """Returns at once, since an operator on the CPU has finished when it returns."""
