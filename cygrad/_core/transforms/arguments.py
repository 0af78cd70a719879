"""What the differentiating transforms share: choosing arguments, and checking results."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.dispatch.callbacks import call_back
from cygrad._core.tensor.tensor import Tensor

Argnums = int | tuple[int, ...]


def partially_applied(
    func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], argnums: Argnums
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """`func` as a function of the chosen arguments alone, and those arguments."""
    if not isinstance(argnums, (int, tuple)) or argnums == ():
        raise RuntimeError(
            f"argnums must be int or a non-empty Tuple[int, ...], got: {reprlib.repr(argnums)}"
        )
    positions = []
    for number in (argnums,) if isinstance(argnums, int) else argnums:
        if not isinstance(number, int):
            raise RuntimeError(f"argnum must be int, got: {type(number).__name__}")
        if not -len(args) <= number < len(args):
            raise RuntimeError(f"Got argnum={number}, but only {len(args)} positional inputs")
        positions.append(number % len(args))
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")

    def of_chosen(*chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen, strict=True))
        return call_back(func, [replaced.get(i, each) for i, each in enumerate(args)], kwargs)

    return of_chosen, tuple(args[position] for position in positions)


def split_aux(returned: Any, has_aux: bool, transform: str) -> tuple[Any, Any]:
    if not has_aux:
        return returned, None
    if not (isinstance(returned, tuple) and len(returned) == 2):
        raise RuntimeError(
            f"{transform}: output of function f should be a tuple: (output, aux) if has_aux is True"
        )
    return returned


def refuse_complex(tensors: Sequence[Tensor], transform: str, what: str) -> None:
    for tensor in tensors:
        if tensor.is_complex():
            raise RuntimeError(f"{transform}: Expected all {what} to be real, got {tensor.dtype}")
