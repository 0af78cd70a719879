"""Signal processing."""

from cygrad.signal import windows

__all__ = ["windows"]
