"""What the differentiating transforms share: choosing arguments, and laying out a Jacobian."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

from cygrad._core.registry import ops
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
        return func(*[replaced.get(i, each) for i, each in enumerate(args)], **kwargs)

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


def standard_basis(
    tensors: Sequence[Tensor], start: int = 0, stop: int | None = None
) -> list[Tensor]:
    """Rows of the identity over all the tensors' elements, cut into a batch for each tensor."""
    stop = sum(tensor.numel() for tensor in tensors) if stop is None else stop
    basis, offset = [], 0
    for tensor in tensors:
        block = ops.zeros(stop - start, tensor.numel(), dtype=tensor.dtype, device=tensor.device)
        block.diagonal(start - offset).fill_(1)
        basis.append(block.view(stop - start, *tensor.shape))
        offset += tensor.numel()
    return basis


def column_blocks(columns: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    """One result's Jacobian for each input, from its tangents along their standard basis."""
    blocks, start = [], 0
    for each in inputs:
        part = columns[start : start + each.numel()].movedim(0, -1)
        blocks.append(part.reshape(columns.shape[1:] + each.shape))
        start += each.numel()
    return blocks
