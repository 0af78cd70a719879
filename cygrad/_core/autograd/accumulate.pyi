from typing import final

from cygrad._core.autograd.node import Node
from cygrad._core.tensor.tensor import Tensor

@final
class AccumulateGrad(Node):
    @property
    def variable(self) -> Tensor: ...

def after_fork() -> None: ...
