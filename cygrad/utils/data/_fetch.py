"""Makes batches, in the loader's process or in a worker."""

from collections.abc import Callable, Iterator
from typing import Any

import cygrad
from cygrad.utils.data._collate import default_collate
from cygrad.utils.data._shared import batches_of, samples_at
from cygrad.utils.data.dataset import IterableDataset, Subset, TensorDataset


class Exhausted(Exception):
    """A stream has no more batches."""


class Fetcher:
    def __init__(self, loader: Any) -> None:
        self.dataset = loader.dataset
        self._collate: Callable[[Any], Any] = loader.collate_fn
        self._is_batched = loader.batch_sampler is not None
        self._batch_size, self._drop_last = loader.batch_size, loader.drop_last
        self._is_stream = isinstance(self.dataset, IterableDataset)
        self._stream: Iterator[Any] | None = None

    def restart(self) -> None:
        self._stream = None

    def fetch(self, keys: Any) -> Any:
        """The batch for a list of keys, or the sample for one. A stream ignores them."""
        if self._is_stream:
            samples = self._next_of_stream()
        try:
            if self._is_stream:
                return self._collate(samples)
            if not self._is_batched:
                return self._collate(self.dataset[keys])
            if self._collate is default_collate and (rows := _rows(self.dataset, keys)) is not None:
                return rows
            return self._collate(samples_at(self.dataset, keys))
        except StopIteration as error:  # It would end the epoch without a word.
            raise RuntimeError("the dataset or collate_fn raised StopIteration") from error

    def _next_of_stream(self) -> Any:
        if self._stream is None:
            self._stream = iter(self.dataset)
            if self._is_batched:
                self._stream = batches_of(self._stream, self._batch_size, self._drop_last)
        try:
            return next(self._stream)
        except StopIteration:
            raise Exhausted from None


def _rows(dataset: Any, keys: Any) -> list[Any] | None:
    """A batch of a plain `TensorDataset`, by one lookup in each tensor."""
    inner = dataset
    while type(inner) is Subset:
        inner = inner.dataset
    if type(inner) is not TensorDataset or type(keys) is not list:
        return None
    while dataset is not inner:
        dataset, keys = dataset.dataset, [dataset.indices[key] for key in keys]
    if set(map(type, keys)) != {int} or {type(t) for t in inner.tensors} != {cygrad.Tensor}:
        return None
    index = cygrad.tensor(keys, device="cpu")
    return [tensor[index].contiguous() for tensor in inner.tensors]
