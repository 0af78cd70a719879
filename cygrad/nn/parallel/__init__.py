"""Data parallelism: one model, run on several parts of a batch at once."""

__all__: list[str] = []
