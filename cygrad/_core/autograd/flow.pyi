from typing import Any

from cygrad._core.autograd.node import Node

def call_node(self: Node, *grads: Any) -> Any: ...
