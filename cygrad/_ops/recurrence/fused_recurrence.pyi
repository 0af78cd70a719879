from collections.abc import Sequence

from cygrad._core.tensor.tensor import Tensor

def suits(first: Tensor, *others: Tensor) -> bool: ...
def recur(
    inputs: Sequence[Tensor], mode: str, sizes: Sequence[int], reverse: bool
) -> tuple[Tensor, Tensor]: ...
def recur_backward(
    grad: Tensor,
    inputs: Sequence[Tensor],
    states: Tensor,
    gates: Tensor,
    mode: str,
    sizes: Sequence[int],
    reverse: bool,
) -> tuple[Tensor, Tensor, list[Tensor]]: ...
