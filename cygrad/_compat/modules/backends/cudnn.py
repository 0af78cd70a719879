"""cygrad does not use cuDNN. These flags govern only cuDNN, as they do in a PyTorch without it."""

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available", "version"]

enabled = True
benchmark = False
deterministic = False
allow_tf32 = True


def is_available() -> bool:
    """False."""
    return False


def version() -> None:
    """None, since there is no cuDNN."""
