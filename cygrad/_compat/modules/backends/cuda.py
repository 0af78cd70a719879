"""The CUDA back end. `cygrad.cuda.is_available()` says whether it can run here."""

from types import SimpleNamespace

__all__ = ["is_built", "matmul"]
__dir__ = __all__.copy

# A permission that cygrad never uses: its products keep full precision.
matmul = SimpleNamespace(allow_tf32=False)


def is_built() -> bool:
    """Whether the CUDA back end is included. It always is, since it compiles on first use."""
    return True
