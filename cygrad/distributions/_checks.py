"""Checks of values whose errors quote the data, but which read nothing when they pass."""

from cygrad import Tensor
from cygrad._core.dispatch.host import require


def fails(condition: Tensor) -> bool:
    """Whether the condition is false anywhere. If so, the caller must raise.

    This is one launch. Run again on values that fail it, that raises a plainer error itself.
    """
    holds = condition.bool()
    try:
        require(holds, ValueError, "a distribution got invalid values", waits=True)
    except ValueError:
        return True
    return False
