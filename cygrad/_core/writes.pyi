from typing import final

from cygrad._core.node import Node

@final
class CopySlices(Node): ...
