from collections.abc import Callable
from typing import Any

from cygrad._core.autograd.node import Node
from cygrad._core.tensor.tensor import Tensor

class FunctionNode(Node):
    needs_input_grad: tuple[bool, ...]
    to_save: Any
    saved_for_forward: Any
    dirty_tensors: Any
    non_differentiable: Any
    materialize_grads: bool
    _materialize_non_diff_grads: bool
    @property
    def saved_tensors(self) -> tuple[Any, ...]: ...
    def _release(self) -> None: ...
    def _check_dirty(self, tensor: Tensor) -> None: ...
    def _input_stand_ins(self) -> list[Tensor]: ...

def run_function(
    node: FunctionNode,
    forward: Callable[..., Any],
    setup_context: Callable[..., Any] | None,
    args: tuple[Any, ...],
) -> Any: ...
