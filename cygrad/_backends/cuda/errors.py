class OutOfMemoryError(RuntimeError, MemoryError):
    """A GPU has no room for a tensor, even after its caches were emptied."""
