from typing import Any

from cygrad._core.node import Node

class OperatorNode(Node):
    def __getattr__(self, name: str) -> Any: ...
