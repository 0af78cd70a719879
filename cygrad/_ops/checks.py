"""Checks on the values of arguments, which see every member of a batch."""

from cygrad._core.dispatch.host import require as require
from cygrad._core.tensor.tensor import Tensor
from cygrad._core.transforms.levels import levels_in, lower


def anywhere(condition: Tensor) -> bool:
    """Whether the condition holds for some element, of any member of a batch.

    This reads a value. To raise on it, `require` is better.
    """
    return bool(lower(condition, levels_in(condition)).any())


def everywhere(condition: Tensor) -> bool:
    return bool(lower(condition, levels_in(condition)).all())


def divisor(dividend: Tensor | complex, other: Tensor | complex) -> None:
    # On another device, looking would mean waiting for it; the quotient there is zero.
    if isinstance(other, Tensor):
        if other.is_cpu:
            require(other != 0, RuntimeError, "ZeroDivisionError")
    elif other == 0:
        raise RuntimeError("ZeroDivisionError")


def exponent(base: Tensor, power: complex) -> None:
    if power.real < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")


def unsupported_rounding(mode: str) -> Tensor:
    raise RuntimeError(
        f"div expected rounding_mode to be one of None, 'trunc', or 'floor' but found {mode!r}"
    )
