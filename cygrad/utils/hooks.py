"""What registering a hook returns."""

from cygrad._core.autograd.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
