from typing import final

from cygrad._core.node import Node
from cygrad._core.tensor import Tensor

@final
class AccumulateGrad(Node):
    @property
    def variable(self) -> Tensor: ...

def after_fork() -> None: ...
