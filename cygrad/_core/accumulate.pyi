from cygrad._core.node import Node
from cygrad._core.tensor import Tensor

class AccumulateGrad(Node):
    @property
    def variable(self) -> Tensor: ...
