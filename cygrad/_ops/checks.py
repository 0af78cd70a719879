"""Checks on the values of arguments, which see every member of a batch."""

from cygrad._core.tensor import Tensor
from cygrad._ops.reductions import some_element_is


def anywhere(condition: Tensor) -> bool:
    """Whether the condition holds for some element, of any member of a batch."""
    return some_element_is(condition, True)


def everywhere(condition: Tensor) -> bool:
    return not some_element_is(condition, False)


def require(holds: Tensor, error: type[Exception], message: str) -> None:
    """Raise unless a condition holds everywhere. Only the host looks, as a device would stall."""
    if holds.device.type == "cpu" and not everywhere(holds):
        raise error(message)


def divisor(dividend: Tensor | complex, other: Tensor | complex) -> None:
    # On another device, looking would mean waiting for it; the quotient there is zero.
    if isinstance(other, Tensor):
        if other.device.type == "cpu" and not other.all():
            raise RuntimeError("ZeroDivisionError")
    elif other == 0:
        raise RuntimeError("ZeroDivisionError")


def exponent(base: Tensor, power: complex) -> None:
    if power.real < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")


def unsupported_rounding(mode: str) -> Tensor:
    raise RuntimeError(
        f"div expected rounding_mode to be one of None, 'trunc', or 'floor' but found {mode!r}"
    )
