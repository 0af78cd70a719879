"""The name `bfloat16`, which libraries put in their tables of dtypes. No tensor can have it."""

from typing import Any

from cygrad._core import registry


class _BFloat16:
    """A dtype that can be named, compared and described, but not computed with."""

    is_floating_point = is_signed = True
    is_complex = False
    itemsize = 2

    def __repr__(self) -> str:
        return f"{registry.printed_name}.bfloat16"

    def __reduce__(self) -> str:
        return "bfloat16"


bfloat16: Any = _BFloat16()


def refuse_bfloat16(dtype: object) -> None:
    if dtype is bfloat16:
        raise NotImplementedError("cygrad lacks tensors of bfloat16; use float32 or float16")
