"""Switches for anomaly mode, which ties an error in backward to its forward call."""

import warnings

from cygrad._core.dispatch.modes import (
    is_anomaly_check_nan_enabled,
    is_anomaly_enabled,
    set_anomaly_enabled,
)

__all__ = ["detect_anomaly", "set_detect_anomaly"]


def _swap(enabled: bool, check_nan: bool) -> tuple[bool, bool]:
    for name, value in (("mode", enabled), ("check_nan", check_nan)):
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be a bool, not {type(value).__name__}")
    before = is_anomaly_enabled(), is_anomaly_check_nan_enabled()
    set_anomaly_enabled(enabled, check_nan)
    return before


class detect_anomaly:
    """A block, for all threads, in which errors in backward show the forward call's traceback.

    With `check_nan`, a node that returns a NaN gradient is an error too, and the one in which
    an infinite gradient arises warns.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = check_nan
        self._outer: list[tuple[bool, bool]] = []
        warnings.warn(
            "Anomaly Detection is on: every operator records a traceback, which is slow",
            UserWarning,
            stacklevel=2,
        )

    def __enter__(self) -> None:
        self._outer.append(_swap(True, self.check_nan))

    def __exit__(self, *exc_info: object) -> None:
        _swap(*self._outer.pop())


class set_detect_anomaly:
    """Switch anomaly mode on or off: for good as a plain call, or for a block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._settings = mode, check_nan
        self._outer = _swap(mode, check_nan)

    def __enter__(self) -> None:
        _swap(*self._settings)

    def __exit__(self, *exc_info: object) -> None:
        _swap(*self._outer)
