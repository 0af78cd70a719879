from typing import Any

from cygrad._core.autograd.node import Node

class OperatorNode(Node):
    def __getattr__(self, name: str) -> Any: ...
