"""An update for a sparse gradient runs on copies of the rows that it has, which are put back."""

import importlib

from cygrad import Tensor, no_grad
from cygrad._core.registry import ops


class Rows:
    """From a parameter, its gradient and its buffers. A sparse parameter keeps to its own entries.

    With `everywhere`, a dense parameter is updated as a whole, in place.
    """

    def __init__(self, tensors: list[Tensor], everywhere: bool = False) -> None:
        stored = importlib.import_module("cygrad._ops.sparse.stored")
        param, grad, *buffers = (each.detach() for each in tensors)
        self._pairs = []
        if everywhere and not param._is_sparse():
            self.tensors = [param, grad.to_dense(), *buffers]
            return
        _, self._pattern, self._layout = stored.parts(param if param._is_sparse() else grad)
        self.tensors = [
            stored.entries_at(each, self._pattern, self._layout) for each in (param, grad, *buffers)
        ]
        for whole, rows in zip((param, *buffers), self.tensors[:1] + self.tensors[2:], strict=True):
            self._pairs.append((whole, rows))

    def put_back(self) -> None:
        with no_grad():
            for whole, rows in self._pairs:
                if whole._is_sparse():
                    whole.copy_(ops._sparse(rows, self._pattern, self._layout))
                else:
                    whole.index_put_(self._pattern.coordinates, rows)
