from typing import final

from cygrad._core.autograd.node import Node

@final
class CopySlices(Node): ...
