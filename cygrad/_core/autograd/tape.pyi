from typing import final

from cygrad._core.autograd.node import Node

class Tape(Node): ...

@final
class Gate(Node): ...
