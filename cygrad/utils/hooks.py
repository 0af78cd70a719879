"""What registering a hook returns."""

from cygrad._core.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
