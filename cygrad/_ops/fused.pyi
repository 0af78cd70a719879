from collections.abc import Sequence
from typing import Any, Self, final

from cygrad._core.tensor.tensor import Tensor

_Ints = tuple[int, ...]
_Steps = tuple[_Ints, _Ints, _Ints]

def is_recording() -> bool: ...
def is_plain() -> bool: ...
def takes(first: Tensor, *others: Tensor | None) -> bool: ...
def takes_indexed(values: Tensor, indices: Tensor, other: Tensor | None) -> bool: ...
def convolve(
    image: Tensor, weight: Tensor, bias: Tensor | None, size: _Ints, steps: _Steps, groups: int
) -> Tensor: ...
def convolve_to_input(
    output: Tensor, weight: Tensor, size: _Ints, steps: _Steps, groups: int
) -> Tensor: ...
def convolve_to_weight(
    output: Tensor, image: Tensor, kernel: _Ints, steps: _Steps, groups: int
) -> Tensor: ...
def window_maxima(
    image: Tensor, size: _Ints, kernel: _Ints, stride: _Ints, padding: _Ints, dilation: _Ints
) -> tuple[Tensor, Tensor]: ...
def maxima_backward(grad: Tensor, indices: Tensor, shape: _Ints, count: int) -> Tensor: ...

@final
class Resampler:
    def __new__(cls, maps: list[Any]) -> Self: ...
    def apply(self, input: Tensor) -> Tensor: ...

def normalise(
    inputs: Sequence[Tensor], layout: _Ints, eps: float, pooled: bool, centred: bool
) -> tuple[Tensor, Tensor, Tensor]: ...
def normalise_backward(
    grad: Tensor,
    inputs: Sequence[Tensor],
    mean: Tensor,
    var: Tensor,
    layout: _Ints,
    eps: float,
    pooled: bool,
    centred: bool,
) -> list[Tensor]: ...
def picked_loss(
    scores: Tensor,
    targets: Tensor,
    weight: Tensor | None,
    reduction: str,
    ignored: int,
    logits: bool,
) -> Tensor: ...
def picked_loss_backward(
    grad: Tensor,
    logits: Tensor | None,
    classes: int,
    targets: Tensor,
    weight: Tensor | None,
    reduction: str,
    ignored: int,
) -> Tensor: ...
def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool, scale: float
) -> Tensor: ...
def attend_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]: ...
