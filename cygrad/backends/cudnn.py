"""cygrad does not use cuDNN. These flags govern only cuDNN, as they do in a PyTorch without it."""

enabled = True
benchmark = False
deterministic = False
allow_tf32 = True


def is_available() -> bool:
    """False."""
    return False


def version() -> None:
    """None, since there is no cuDNN."""
