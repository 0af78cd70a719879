"""How a file is refused."""

import pickle


class CheckpointError(RuntimeError, pickle.UnpicklingError):
    """A file is truncated or corrupt, or holds something that cygrad does not load."""

    __module__ = "cygrad.serialization"


def require(condition: object, fault: str) -> None:
    if not condition:
        raise CheckpointError(fault)
